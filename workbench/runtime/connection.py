"""The parent's end of the child process."""

import os
import pickle
import signal
import socket
import subprocess
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import Any

from workbench.paths import PACKAGE
from workbench.runtime.errors import GpuFault, GpuTimeout

HOUSEKEEPING_TIMEOUT_S = 120.0  # for requests that launch nothing; a driver's first start can take a minute
START = Path(__file__).with_name("start_child.py")
EXIT_TIMEOUT_S = 10.0


class Connection:
    """Calls the methods of `child.Server`. It uses subprocess, since multiprocessing fails inside a Dask worker."""

    def __init__(self) -> None:
        self._socket, theirs = socket.socketpair()
        self._stream = self._socket.makefile("rwb")
        self._log = tempfile.TemporaryFile()  # noqa: SIM115 (lives as long as the process)
        search_path = os.pathsep.join(filter(None, [os.environ.get("PYTHONPATH"), str(PACKAGE.parent)]))
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", START, str(theirs.fileno())],
                pass_fds=[theirs.fileno()],
                stdin=subprocess.PIPE,
                stdout=self._log,
                stderr=self._log,
                env=os.environ | {"PYTHONPATH": search_path, "OPENBLAS_NUM_THREADS": "1"},
                start_new_session=True,  # Ctrl-C is the parent's to handle
            )

    def call(self, method: str, *arguments: object, timeout_s: float = HOUSEKEEPING_TIMEOUT_S) -> Any:
        self._socket.settimeout(timeout_s)
        try:
            pickle.dump((method, arguments), self._stream, protocol=5)
            self._stream.flush()
            reply = pickle.load(self._stream)
        except TimeoutError:
            raise GpuTimeout(f"the GPU did not finish within {timeout_s:.3g} s") from None
        except (EOFError, ConnectionError, pickle.UnpicklingError):
            raise GpuFault(self._cause_of_death()) from None
        if isinstance(reply, Exception):
            raise reply
        return reply

    def kill(self) -> None:
        self._process.kill()

    def close(self) -> None:
        self.kill()
        with suppress(subprocess.TimeoutExpired):  # a driver that is resetting the card holds on to the process
            self._process.communicate(timeout=EXIT_TIMEOUT_S)
        with suppress(OSError):
            self._stream.close()
        self._socket.close()
        self._log.close()

    def _cause_of_death(self) -> str:
        """HIP reports a bad address by printing it and aborting, so the last line printed is the reason."""
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(EXIT_TIMEOUT_S)
        status = self._process.returncode or 0
        ending = signal.strsignal(-status) if status < 0 else f"exit status {status}"
        self._log.seek(0)
        last_line = self._log.read().decode(errors="replace").strip().splitlines()[-1:]
        return ": ".join([f"the GPU process died ({ending})", *last_line])

"""Running a notebook, in this interpreter's environment and never in place."""

import logging
import os
import signal
import subprocess
from collections.abc import Mapping
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import papermill
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import AsyncKernelManager

from workbench import errors
from workbench.reporting.notebooks import Notebook

KERNEL_ARGUMENTS = [
    "--IPKernelApp.capture_fd_output=False",
    "--IPKernelApp.exec_lines=__import__('workbench.progress').progress.bypass_notebook()",
    # ipykernel may stop its loop with its own shutdown still pending, which asyncio would report.
    "--IPKernelApp.exec_lines=__import__('logging').getLogger('asyncio').setLevel('CRITICAL')",
    # As in the command itself. Instructions are millions of small objects, and every thread waits for a collection.
    "--IPKernelApp.exec_lines=__import__('gc').set_threshold(50_000)",
    "--HistoryManager.enabled=False",
]
SECONDS_TO_WIND_UP = 5


class NotebookFailed(errors.WorkbenchError):
    """The notebook did not run to its end."""


def execute(notebook: Notebook, parameters: Mapping[str, Any]) -> Any:
    """The notebook with its outputs. Relative paths in `parameters` start at the current folder."""
    logging.getLogger("papermill").setLevel(logging.CRITICAL)
    # A socket's path must be short, so not in the user's TMPDIR.
    with TemporaryDirectory(prefix="workbench-", dir="/tmp") as sockets, ThreadPoolExecutor(1) as pool:
        run = _Run(notebook, Path(sockets))
        # Ctrl-C is raised in the main thread, so it never lands inside ZMQ's event loop.
        executed = pool.submit(run.cells, parameters)
        try:
            return executed.result()
        finally:
            run.stop(executed)


@dataclass
class _Run:
    notebook: Notebook
    sockets: Path
    kernel: subprocess.Popen | None = None
    begun: list[Any] = field(default_factory=list)
    """The cells reached so far, without the one that papermill adds."""

    def cells(self, parameters: Mapping[str, Any]) -> Any:
        try:
            executed = papermill.execute_notebook(
                self.notebook.content,
                None,
                dict(parameters),
                kernel_name="python3",
                language="python",
                kernel_manager_class=self._manager(),
                extra_arguments=KERNEL_ARGUMENTS,
                on_cell_start=self._note,
                progress_bar=False,
                start_timeout=300,
            )
        except papermill.PapermillExecutionError as error:
            kind = "" if hasattr(errors, error.ename) else f"{error.ename}: "
            raise self._failure(f"{kind}{error.evalue}") from error
        except RuntimeError as error:  # nbclient's DeadKernelError among them
            raise self._failure(self._death() or str(error)) from error
        if executed.metadata.papermill.exception:  # papermill stops at sys.exit(0), and calls that a success
            raise self._failure("sys.exit() ended the notebook, so its page would not be whole")
        return executed

    def stop(self, executed: Future) -> None:
        """Leave no process. A cell that is still running first gets a moment to store its rows."""
        try:
            if self.begun and not executed.done():
                self._signal(signal.SIGINT)
                wait([executed], SECONDS_TO_WIND_UP)
        finally:
            self._signal(signal.SIGKILL)
            while wait([executed], 0.1).not_done:  # the kernel may be yet to start
                self._signal(signal.SIGKILL)

    def _signal(self, number: int) -> None:
        if self.kernel:
            with suppress(ProcessLookupError):
                os.killpg(self.kernel.pid, number)

    def _note(self, cell: Any, cell_index: int) -> None:
        if "injected-parameters" not in cell.metadata.get("tags", ()):
            self.begun.append(cell)

    def _failure(self, cause: str) -> NotebookFailed:
        if not self.begun:
            return NotebookFailed(f"{self.notebook.name} failed before its first cell: {cause}")
        first_line = self.begun[-1].source.strip().partition("\n")[0]
        return NotebookFailed(f"{self.notebook.name} failed in cell {len(self.begun)} (`{first_line}`): {cause}")

    def _death(self) -> str:
        status = self.kernel.poll() if self.kernel else None
        if status is None:
            return ""
        if status == -signal.SIGKILL:
            return "its Python was killed (SIGKILL), as happens when memory runs out"
        return (
            f"its Python died: {signal.strsignal(-status)}" if status < 0 else f"its Python left with status {status}"
        )

    def _manager(self) -> type:
        run = self

        class OwnKernel(AsyncKernelManager):
            """Another `python3` kernel on Jupyter's path would win otherwise, and TCP would be open to other users."""

            def __init__(self, **options: Any) -> None:
                specs = KernelSpecManager(kernel_dirs=[])
                super().__init__(**options, kernel_spec_manager=specs, transport="ipc", ip=str(run.sockets / "kernel"))

            async def start_kernel(self, **options: Any) -> None:
                await super().start_kernel(**options)
                run.kernel = self.provisioner.process

            async def shutdown_kernel(self, now: bool = False, restart: bool = False) -> None:
                """Without the interrupt that Jupyter sends first, of which an idle kernel may complain."""
                await self.request_shutdown()
                await self.finish_shutdown()

        return OwnKernel

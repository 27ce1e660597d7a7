"""Running a notebook, in this interpreter's environment and never in place."""

import logging
from collections.abc import Mapping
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
    "--HistoryManager.enabled=False",
]


class NotebookFailed(errors.WorkbenchError):
    """A cell raised an error."""


def execute(notebook: Notebook, parameters: Mapping[str, Any]) -> Any:
    """The notebook with its outputs. Relative paths in `parameters` start at the current folder."""
    logging.getLogger("papermill").setLevel(logging.ERROR)
    # A socket's path must be short, so not in the user's TMPDIR.
    with TemporaryDirectory(prefix="workbench-", dir="/tmp") as sockets:

        class OwnKernel(AsyncKernelManager):
            """Another `python3` kernel on Jupyter's path would win otherwise, and TCP would be open to other users."""

            def __init__(self, **options: Any) -> None:
                specs = KernelSpecManager(kernel_dirs=[])
                super().__init__(
                    **options, kernel_spec_manager=specs, transport="ipc", ip=str(Path(sockets) / "kernel")
                )

        try:
            return papermill.execute_notebook(
                notebook.content,
                None,
                dict(parameters),
                kernel_name="python3",
                language="python",
                kernel_manager_class=OwnKernel,
                extra_arguments=KERNEL_ARGUMENTS,
                progress_bar=False,
                start_timeout=300,
            )
        except papermill.PapermillExecutionError as error:
            first_line = next((line for line in error.source.split("\n") if line.strip()), "")
            kind = "" if hasattr(errors, error.ename) else f"{error.ename}: "
            place = f"cell {_cell_number(notebook, error.source)} (`{first_line}`)"
            raise NotebookFailed(f"{notebook.name} failed in {place}: {kind}{error.evalue}") from error
        except RuntimeError as error:  # nbclient's DeadKernelError among them
            raise NotebookFailed(f"{notebook.name} failed: {error}") from error


def _cell_number(notebook: Notebook, source: str) -> int:
    """As the user counts, without the cell that papermill adds."""
    return next((number for number, cell in enumerate(notebook.content.cells, 1) if cell.source == source), 0)

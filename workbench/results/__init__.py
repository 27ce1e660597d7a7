"""The row schema, the store, other tools' results, and comparing them.

Every sweep imports this package, so the importers and pandas load on first use.
"""

from typing import Any

__all__ = ["compare", "read_results"]


def __getattr__(name: str) -> Any:
    if name == "read_results":
        from workbench.results.importers import read_results

        return read_results
    if name == "compare":
        from workbench.results.comparison import compare

        return compare
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")

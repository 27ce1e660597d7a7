"""A mistake in someone's declaration as one message, at their line."""

import functools
import traceback
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any

from workbench.errors import DeclarationError, WorkbenchError
from workbench.paths import PACKAGE

OURS_OR_A_LIBRARY = (str(PACKAGE), "site-packages", "<frozen", "<string>", str(Path(traceback.__file__).parent))


def describe_failure(error: Exception) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    theirs = [frame for frame in frames if not any(mark in frame.filename for mark in OURS_OR_A_LIBRARY)]
    place = f"{theirs[-1].filename}:{theirs[-1].lineno}: " if theirs else ""
    kind = "" if isinstance(error, WorkbenchError) else f"{type(error).__name__}: "
    return f"{place}{kind}{error}"


def guarded(given: Any, what: str) -> Callable[..., Any]:
    """A declaration's function, or a constant given in its place, as a function that raises only our own errors."""

    @functools.wraps(given)
    def call(*args: Any, **kwargs: Any) -> Any:
        try:
            return given(*args, **kwargs) if callable(given) else given
        except (WorkbenchError, OSError):
            raise
        except Exception as error:
            raise DeclarationError(f"{describe_failure(error)} (in {what})") from error

    return call


def first_reason(constraints: Callable[[Any], Iterable[str] | None]) -> Callable[[Any], list[str]]:
    """Only the first is asked for, so that a later rule may rely on the earlier ones."""

    def first(point: Any) -> list[str]:
        reasons = constraints(point)
        if isinstance(reasons, str):
            reasons = [reasons]
        if not isinstance(reasons, Iterable | None):
            raise TypeError(f"constraints must give the reasons against a point, as text, not {reasons!r}")
        reason = next((each for each in reasons or () if each not in (None, "")), None)
        if not isinstance(reason, str | None):
            raise TypeError(f"a constraint's reason must be text, not {reason!r}")
        return [reason] if reason else []

    return first

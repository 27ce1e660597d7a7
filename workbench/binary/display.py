"""How code objects and kernels show in Jupyter."""

from collections.abc import Iterable, Sequence
from html import escape

MOST_ROWS_SHOWN = 20


def html_table(caption: str, rows: Sequence[dict[str, object]], total: int) -> str:
    """A plain table of the first rows of `total`, which takes JupyterLab's own styling."""
    head = _row("th", rows[0]) if rows else ""
    body = "".join(_row("td", row.values()) for row in rows)
    rest = f"<p>and {total - len(rows):,} more</p>" if total > len(rows) else ""
    return f"<p><b>{escape(caption)}</b></p><table><thead>{head}</thead><tbody>{body}</tbody></table>{rest}"


def _row(tag: str, cells: Iterable[object]) -> str:
    return "<tr>" + "".join(f"<{tag}>{escape(str(cell))}</{tag}>" for cell in cells) + "</tr>"


def count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"

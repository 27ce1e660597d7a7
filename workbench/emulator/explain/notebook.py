"""How a run shows in Jupyter: its totals and faults, then source lines that open onto their instructions."""

from html import escape
from typing import TYPE_CHECKING, Any

from workbench.emulator.explain import text

if TYPE_CHECKING:
    from workbench.emulator.result import Run

STYLE = """<style>
.wb-run .row { display: grid; grid-template-columns: repeat(5, 7.5em) 11em 1fr; column-gap: 1em; white-space: pre;
  font: 12px/1.6 var(--jp-code-font-family, monospace); }
.wb-run .row > :nth-child(-n+5) { text-align: right; }
.wb-run .row > * { overflow: hidden; text-overflow: ellipsis; }
.wb-run .head { font-weight: bold; border-bottom: 1px solid #8888; }
.wb-run .lines { max-height: 36em; overflow: auto; }
.wb-run summary.row { cursor: pointer; }
.wb-run summary.row:hover, .wb-run details[open] > summary { background: #8882; }
.wb-run div.row:not(.head) { opacity: .75; }
.wb-run .cost, .wb-run .fault { color: var(--jp-error-color1, #d32f2f); }
</style>"""
COSTS = ("lds_conflict_cycles", "wasted_bytes")


def run_html(run: "Run") -> str:
    totals = " · ".join(f"{name} {value}" for name, value in text.totals(run).items())
    faults = "".join(f'<p class="fault">{escape(str(fault))}</p>' for fault in run.faults) or "<p>no faults</p>"
    head = "".join(f"<span>{name}</span>" for name in (*text.HEADINGS.values(), "line", "source (click for the ISA)"))
    lines = []
    for source, instructions in text.lines_with_instructions(run):
        summary = _cells(source, text.place(source.file, source.line), source.source)
        rows = (
            _cells(item, f"{item.address:#x}", item.instruction + text.inlined_from(item, source))
            for item in instructions.itertuples()
        )
        isa = "".join(f'<div class="row">{row}</div>' for row in rows)
        lines.append(f'<details><summary class="row">{summary}</summary>{isa}</details>')
    advice = (
        f"<p><b>{escape(where)}</b> <code>{escape(access.instruction)}</code>: "
        f"{access.cycles} cycles, where {access.least_cycles} would do<br>{'<br>'.join(text.advice(access))}</p>"
        for where, access in run.conflicts()
    )
    return (
        f'<div class="wb-run">{STYLE}<p><b>{escape(text.headline(run))}</b><br>{totals}</p>{faults}'
        f'<div class="row head">{head}</div><div class="lines">{"".join(lines)}</div>{"".join(advice)}</div>'
    )


def _cells(counted: Any, where: str, code: str) -> str:
    numbers = (
        f"<span{' class=cost' * (name in COSTS)}>{text.number(getattr(counted, name, 0))}</span>"
        for name in text.HEADINGS
    )
    return f"{''.join(numbers)}<span>{escape(where)}</span><span>{escape(code)}</span>"

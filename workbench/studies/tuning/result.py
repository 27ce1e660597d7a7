"""What tuning found: the patch with its evidence, and tables of everything that was tried."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from tempfile import TemporaryDirectory
from textwrap import fill, shorten

import pandas as pd

from workbench.errors import InputError, WorkbenchError
from workbench.ggml import patches
from workbench.ggml.checkout import Checkout, git
from workbench.ggml.tuning.knobs import AS_IS
from workbench.presentation import throughput_table
from workbench.presentation.caveats import model_caveats
from workbench.presentation.text import to_markdown
from workbench.results.rows import Row, to_frame
from workbench.studies.tuning.contest import Contest
from workbench.sweeps import throughput
from workbench.sweeps.tuning.contest import time_of

TITLE = "HIP: tune constants for RDNA"
WIDTH = 110


@dataclass(frozen=True, repr=False)
class Tuning:
    checkout: Path
    commit: str
    contests: Sequence[Contest]
    diff: str
    """Empty if nothing gains."""
    notes: Sequence[str]
    """On knobs that were not found, or not reached."""
    layers: Sequence[pd.DataFrame]
    """A model's, without the patch and then with it."""

    @cached_property
    def rows(self) -> pd.DataFrame:
        """A sweep's row for every point, with its `speedup`, whether it is `in_patch`, and why it was `refused`."""
        rows = [row for contest in self.contests for row in _rows(contest)]
        return to_frame(rows).assign(ggml_tree=str(self.checkout), ggml_commit=self.commit)

    @cached_property
    def settings(self) -> pd.DataFrame:
        """A line for each setting of each entry, with its least and greatest speedup."""
        lines = []
        for (generation, _, entry, setting), rows in self._by_setting:
            failed, first = rows[rows["status"] != "ok"], rows.iloc[0]
            outcome = "patched" if first["in_patch"] else first["refused"]
            line = {"generation": generation, "entry": entry, "setting": setting}
            if failed.empty:
                line |= {"worst": rows["speedup"].min(), "best": rows["speedup"].max(), "evidence": _kind(rows)}
            else:
                outcome = f"{failed['status'].iloc[0]}: {failed['reason'].iloc[0]}"
            lines.append(line | {"outcome": shorten(outcome, WIDTH, placeholder=" ...")})
        return pd.DataFrame(lines, columns=["generation", "entry", "setting", "worst", "best", "evidence", "outcome"])

    @property
    def _by_setting(self) -> "pd.api.typing.DataFrameGroupBy | tuple[()]":
        return self.rows.groupby(["generation", "knobs", "entry", "setting"], sort=False) if self.contests else ()

    @cached_property
    def evidence(self) -> pd.DataFrame:
        """For each change and case, whole runs of the sources without it and with it."""
        lines = []
        for contest in self._won:
            assert contest.winner
            for case, before, after in contest.evidence:
                line: Row = {
                    "card": case.device.name,
                    "change": contest.spelled(contest.winner),
                    "case": str(case.problem),
                }
                kind = "measured" if "time_us" in after else "modelled"
                line |= {f"{kind} us before": time_of(before), f"{kind} us after": time_of(after)}
                line |= {name: after.get(name) for name in ("speedup", "verdict", "nmse")}
                for name in ("kernel", "vgprs", "spilled_vgprs"):
                    line[name] = " to ".join(dict.fromkeys(str(row.get(name)) for row in (before, after)))
                lines.append(line)
        return pd.DataFrame(lines)

    @property
    def outcomes(self) -> list[str]:
        """A sentence for each entry."""
        return [f"{each.entry}: {_outcome(each)}" for each in self.contests]

    @cached_property
    def tokens_per_s(self) -> pd.DataFrame:
        """With a model: each card's rates for generation and prompts, without the patch and with it."""
        if not self.layers:
            return pd.DataFrame()
        times = {"modelled": "model_time_us", "measured": "time_us"}
        tables = [
            throughput.compared(self.layers[0], self.layers[-1], time).assign(evidence=kind)
            for kind, time in times.items()
        ]
        columns = ["device", "phase", "evidence", "base_tokens_per_s", "tokens_per_s", "speedup", "gains", "loses"]
        return pd.concat(tables).dropna(subset="speedup")[columns]

    @property
    def caveats(self) -> list[str]:
        found = model_caveats(self.rows) if self.contests else []
        if self.layers:
            found += throughput_table.failures(self.layers[-1]) + throughput_table.caveats(self.layers[-1])
        return found

    @cached_property
    def patch(self) -> str:
        """The evidence, and then the diff. `git apply` takes it as it is."""
        if not self.diff:
            return ""
        compilers = " and ".join(_compilers(self._won))
        checks = sum(contest.checks for contest in self._won)
        method = (
            f"Made by `workbench tune` from commit {self.commit}, with {compilers}. Each case below ran on every "
            f"workgroup of the patched sources and passed, as did {checks} small and ragged ones. Each change is "
            "compared with the sources as the earlier ones left them."
        )
        changes = "\n".join(f"* {each.entry}: {each.spelled(each.winner or {})}" for each in self._won)
        tables = [to_markdown(table).rstrip() for table in (self.evidence, self.tokens_per_s) if len(table)]
        parts = [TITLE, changes, fill(method, WIDTH), *tables, *(fill(each, WIDTH) for each in self.caveats)]
        return "\n\n".join([*parts, self.diff])

    def write(self, path: str | Path | None = None) -> Path:
        """By default into the workbench's data folder, under a name that no other patch has."""
        if not self.diff:
            raise InputError("no setting gains, so there is no patch")
        return patches.save(self.checkout, self.patch, path)

    def command(self, path: Path) -> str:
        """That applies the patch in a file."""
        return patches.command(self.checkout, path)

    @contextmanager
    def applied(self) -> Iterator[Path]:
        """A temporary repository whose one commit is the checkout as it is, and whose files have the patch."""
        with TemporaryDirectory(prefix="workbench-") as scratch:
            Checkout(self.checkout).copy(copy := Path(scratch, "checkout"))
            patch = self.write(Path(scratch, "tuned.patch"))
            author = ("-c", "user.name=workbench", "-c", "user.email=workbench@example.invalid")
            commit = (*author, "commit", "--no-gpg-sign", "--no-verify", "--message", self.commit)
            for step in (("init",), ("add", "--force", "."), commit, ("apply", str(patch))):
                if git(copy, *step) is None:
                    raise WorkbenchError(f"`git {' '.join(step)}` failed in a copy of {self.checkout}")
            yield copy

    @property
    def _won(self) -> list[Contest]:
        return [contest for contest in self.contests if contest.winner]

    def __repr__(self) -> str:
        return "\n".join([*self.outcomes, *self.notes])


def _compilers(contests: Sequence[Contest]) -> list[str]:
    return sorted({after["compiler"] for contest in contests for _, _, after in contest.evidence})


def _rows(contest: Contest) -> Iterator[Row]:
    present = contest.trials.present
    before = {(point.problem, point.device): row for point, row in contest.results if point.settings == present}
    for point, row in contest.results:
        standing = before[point.problem, point.device]
        is_comparable = row["status"] == standing["status"] == "ok" and ("time_us" in row) == ("time_us" in standing)
        yield {name: value for name, value in row.items() if name != "verdict"} | {
            **{name: None for name, value in point.settings.items() if value == AS_IS},
            "op": point.problem.op,
            "generation": contest.entry.generation,
            "knobs": ", ".join(present),
            "entry": contest.entry.scope,
            "setting": contest.spelled(point.settings),
            "speedup": time_of(standing) / time_of(row) if is_comparable else None,
            "in_patch": point.settings == contest.winner,
            "refused": contest.refusals.get(tuple(point.settings.values()), ""),
        }


def _kind(rows: pd.DataFrame) -> str:
    measured = rows["time_us"].notna()
    return "measured" if measured.all() else "mixed" if measured.any() else "modelled"


def _outcome(contest: Contest) -> str:
    if contest.winner:
        speedups = sorted({f"{after['speedup']:.2f}x" for *_, after in contest.evidence if "speedup" in after})
        return f"{contest.spelled(contest.winner)}, {' to '.join(dict.fromkeys([speedups[0], speedups[-1]]))}"
    knobs = ", ".join(contest.trials.present)
    for values, reason in contest.refusals.items():
        return f"kept. {contest.spelled(dict(zip(contest.trials.present, values, strict=True)))} gains, but {reason}"  # type: ignore[arg-type]
    for point, row in contest.results:
        if point.settings == contest.trials.present and row["status"] != "ok":
            return f"kept. As it is, {point.problem} is {row['status']}: {row['reason']}"
    rivals = [row for point, row in contest.results if point.settings != contest.trials.present]
    tried = {tuple(point.settings.values()) for point, _ in contest.results}
    if contest.budget and len(tried) >= contest.budget:
        return (
            f"kept. None of the {len(tried)} settings that --budget allowed gains clearly: a larger one may try others"
        )
    if not any(row["status"] == "ok" for row in rivals):
        return f"kept. No other value of {knobs} {'passes' if rivals else 'was given'}"
    distinct = {
        (point.problem, point.device, row.get("instructions"), row.get("model_time_us"))
        for point, row in contest.results
    }
    if len(distinct) == len(contest.cases):
        return f"kept. No value of {knobs} changes these problems: --type, -n or --case choose others"
    return f"kept. No value of {knobs} gains clearly without a loss"

"""Does `workbench review` show what llama.cpp's history showed?

    python benchmarks/review_history.py TREE [PROOF ..]

TREE is a whole llama.cpp, such as .peers/ggml/llama.cpp. Each proof edits a copy of it, prints the review and its cost,
and says whether the expected finding is there. The exit status is 1 if one is not. The first builds the tree.
"""

import os
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import pandas as pd

from workbench.review import Review, review, tables

Findings = Iterator[tuple[str, bool]]


class Copy:
    def __init__(self, tree: Path, folder: Path) -> None:
        self.root = shutil.copytree(tree, folder / "llama.cpp", ignore=shutil.ignore_patterns(".git"))
        self._git("init")
        self.commit()

    def commit(self) -> None:
        self._git("add", "--all", "--force")
        self._git("-c", "user.name=benchmark", "-c", "user.email=benchmark@example.invalid", "commit", "-m", "Base")

    def edit(self, file: str, old: str, new: str, after: str = "") -> None:
        """The first `old` that follows `after`."""
        text = (path := self.root / "ggml/src/ggml-cuda" / file).read_text()
        at = text.index(old, text.index(after))
        path.write_text(text[:at] + new + text[at + len(old) :])

    def review(self, targets: str | None = None, **options: Any) -> Review:
        start, cpu = time.monotonic(), sum(os.times()[:4])
        result = review(self.root, targets=targets, **options)
        print(tables.plain(result))
        print(f"{sum(os.times()[:4]) - cpu:.0f} CPU seconds, in {time.monotonic() - start:.0f} s\n", flush=True)
        return result

    def _git(self, *words: str) -> None:
        # With fixed dates, equal files are an equal commit, whose build is found again.
        dates = dict.fromkeys(("GIT_AUTHOR_DATE", "GIT_COMMITTER_DATE"), "2026-01-01T00:00:00Z")
        subprocess.run(["git", *words], cwd=self.root, env=os.environ | dates, check=True, capture_output=True)


def on(result: Review, target: str, source: str | None = None) -> pd.DataFrame:
    rows = result.rows[result.rows["target"] == target]
    return rows[rows["source"] == source] if source else rows


def one_type(copy: Copy) -> Findings:
    """The usual edit, for its cost: one type's dot product, on four generations, with no option given."""
    copy.edit("vecdotq.cuh", "d8[i] * (dot2 * m[i])", "(d8[i] * m[i]) * dot2", after="vec_dot_q4_K_q8_1_impl_vmmq")
    result = copy.review()
    yield "it reaches q4_K alone", result.types == ("q4_k",)
    for card in result.cards:
        statuses = {source: set(on(result, card.target.name, source)["status"]) for source in ("test", "shape")}
        yield f"tests and shapes are right on {card.target}", statuses == {"test": {"ok"}, "shape": {"ok"}}


def dot4(copy: Copy) -> Findings:
    """Before pull request 8629, gfx1030 was the only RDNA2 chip that had the dot4 path."""
    copy.edit("common.cuh", "defined(RDNA2)", "defined(__gfx1030__)", after="int ggml_cuda_dp4a(")
    result = copy.review("gfx1030,gfx1031", ops=["MUL_MAT"], types=["q4_0"])
    yield "gfx1031 is slower, and right", "slower" in set(on(result, "gfx1031")["verdict"]) and result.breaks.empty
    yield "gfx1030 is unchanged", set(on(result, "gfx1030")["verdict"]) == {"unchanged"}


def wmma_layout(copy: Copy) -> Findings:
    """Both generations get RDNA4's layout of the accumulators, newly written, so that both have to run it."""
    for old in ("2 * l + (threadIdx.x / 16)", "ne * (threadIdx.x / 16) + l"):
        copy.edit("mma.cuh", old, "l + threadIdx.x / 16 * 8", after="// matrix C\n")
    result = copy.review("gfx1100,gfx1201", ops=["MUL_MAT"], types=["q4_0"])
    yield "gfx1100 is wrong", "wrong" in set(on(result, "gfx1100", "test")["status"])
    is_right = set(on(result, "gfx1201", "test")["status"]) == {"ok"}
    yield "gfx1201 is right", is_right and set(result.breaks["target"]) == {"gfx1100"}


def threshold(copy: Copy) -> Findings:
    """RDNA4 hands f16 from mmvf to mmf after 2 columns, and not 5."""
    copy.edit("mmvf.cu", "ne11 <= 5", "ne11 <= 2", after="GGML_CUDA_CC_IS_RDNA4(cc)")
    shapes = on(copy.review("gfx1201"), "gfx1201", "shape")
    moved = shapes["base_kernel"].str.startswith("mul_mat_vec_f<") & shapes["kernel"].str.startswith("mul_mat_f<")
    yield "n = 3, 4 and 5 go from mmvf to mmf", moved.all() and shapes["n"].tolist() == [3, 4, 5]


def eight_warps(copy: Copy) -> Findings:
    """Pull request 19478 gave RDNA4's mmvq eight warps, and 20831 found that narrow experts lose by them."""
    table, entry = "table_id == MMVQ_PARAMETERS_RDNA4", "case GGML_TYPE_Q4_K:"
    copy.edit("mmvq.cu", entry, "// one warp", after=table)
    copy.commit()
    copy.edit("mmvq.cu", "// one warp", entry)
    dense, experts = (copy.review("gfx1201", model=model) for model in ("llama-3-8b", "qwen3-30b-a3b"))
    yield "a dense model generates faster", dense.rates["speedup"][0] > 1.03  # half of the published gain
    yield "narrow experts lose", "ffn_down_exps" in experts.rates["loses"][0]
    yield "their model generates slower", experts.rates["verdict"][0] == "slower"


PROOFS: dict[str, Callable[[Copy], Findings]] = {
    proof.__name__: proof for proof in (one_type, dot4, wmma_layout, threshold, eight_warps)
}


def main() -> None:
    if len(sys.argv) < 2 or not set(sys.argv[2:]) <= set(PROOFS):
        sys.exit(f"{__doc__}\nProofs: {', '.join(PROOFS)}")
    findings: dict[str, bool] = {}
    for name in sys.argv[2:] or PROOFS:
        print(f"# {name}: {PROOFS[name].__doc__}\n", flush=True)
        with TemporaryDirectory() as scratch:
            findings |= {
                f"{name}: {claim}": holds for claim, holds in PROOFS[name](Copy(Path(sys.argv[1]), Path(scratch)))
            }
    print("\n".join(f"{'shown' if holds else 'NOT SHOWN'}  {claim}" for claim, holds in findings.items()))
    sys.exit(not all(findings.values()))


if __name__ == "__main__":
    main()

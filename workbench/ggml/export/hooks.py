"""The edits to ggml's own files. Its quantized products first ask ours, so its routes to BLAS and its fusions stand."""

import re
from collections.abc import Iterator

from workbench.errors import InputError
from workbench.ggml.export.instances import MARK
from workbench.ggml.sources import bare, closing, functions, spliced
from workbench.progress import warn

FEW_ROWS = "mmq-few.cu"  # not in every version
PRODUCTS = {"mmvq.cu": "ggml_cuda_mul_mat_vec_q", "mmq.cu": "ggml_cuda_mul_mat_q", FEW_ROWS: "ggml_cuda_mul_mat_q_few"}
PARAMETERS = ("ctx", "src0", "src1", "ids", "dst")
HOOK, INCLUDE = "ggml_workbench_mul_mat", '#include "workbench.cuh"\n'
FUSION = "ggml_cuda_mm_fusion_args_host"
COMPUTED = {"x_bias", "gate", "gate_bias", "glu_op"}
# The first only bounds a gate that we decline. The second can only allow less precision than int8.
HARMLESS = {"glu_limit", "prec_src1"}


def with_hook(file: str, text: str) -> str:
    if HOOK in text:
        return text
    name = PRODUCTS[file]
    found = functions(text, name)
    if not found or any(each.parameters not in (PARAMETERS, (*PARAMETERS, "fusion")) for each in found):
        raise InputError(
            f"this version's {file} has no {name}({', '.join(PARAMETERS)}[, fusion]), which is where the kernels go in"
        )
    for function in reversed(found):
        arguments = ", ".join((*function.parameters, "nullptr")[: len(PARAMETERS) + 1])
        call = f"\n    if ({HOOK}({arguments})) {{\n        return;\n    }}\n"
        text = spliced(text, function.opening + 1, function.opening + 1, call)
    first = re.search(r"^#include.*\n", text.replace("\ufeff", "\n", 1), re.MULTILINE)
    return spliced(text, first.end(), first.end(), INCLUDE) if first else INCLUDE + text


def with_build(cmake: str) -> str:
    line = "include(${CMAKE_CURRENT_SOURCE_DIR}/../ggml-cuda/workbench/build.cmake)\n"
    return cmake if line in cmake else cmake + "\n" * (1 + (not cmake.endswith("\n"))) + line


def fusion_header(common: str) -> str:
    """What this version of ggml can fuse with a product, beyond what the kernels compute."""
    members = dict(_members(common))
    others = [name for name in members if name not in COMPUTED | HARMLESS]
    # Only a pointer shows whether it is in use.
    if unclear := [name or "a member" for name in others if not (name and members[name])]:
        warn(f"every fused product stays with ggml, since {unclear[0]} of its {FUSION} is unknown")
    if unclear or not members.keys() >= COMPUTED:
        return f"{MARK} Fused products stay with ggml.\n#define WB_GGML_FUSES 0\n"
    test = " || ".join(f"fusion.{name}" for name in others) or "false"
    return (
        f"{MARK} Export again if {FUSION} changes.\n#define WB_GGML_FUSES 1\n\n"
        f"static bool fuses_more([[maybe_unused]] const {FUSION}& fusion) {{\n"
        f"    [[maybe_unused]] const auto& [{', '.join(members)}] = fusion;  // a new member stops the build\n"
        f"    return {test};\n}}\n"
    )


def _members(common: str) -> Iterator[tuple[str, bool]]:
    """Each with whether it is one plain pointer."""
    code = bare(common)
    if struct := re.search(rf"struct {FUSION}\s*{{", code):
        for member in code[struct.end() : closing(code, struct.end() - 1)].split(";")[:-1]:
            declared = re.split(r"[={]", member)[0]
            yield re.findall(r"\w*\s*$", declared)[0].strip(), "*" in declared and "," not in member

"""Which of its kernels ggml's HIP back end gives a product to.

These are the rules of ggml 0.21.0. The thresholds move between releases, and forks have their own.
"""

from workbench import formats

VERSION = "0.21.0"
BLAS = "blas"
VECTOR_COLUMNS = 8
# The largest n for mmvf and for mmf, where the chip has WMMA for the type.
FLOAT_COLUMNS = {
    "RDNA3": {"f16": (3, 8), "bf16": (3, 8)},
    "RDNA3.5": {"f16": (3, 16), "bf16": (3, 16)},
    "RDNA4": {"f16": (5, 16), "bf16": (3, 16)},
}
# The largest n for mmq, where there is one.
MMQ_COLUMNS = {
    "RDNA3": {"q2_K": 128, "q6_K": 128, "iq2_xs": 128, "iq2_s": 128},
    "RDNA3.5": {"q2_K": 128, "q6_K": 256},
}
MMF_ROWS, MMF_DEPTH = 32, 64


def mul_mat_route(type: str, n: int, generation: str, m: int = 4096, k: int = 14336) -> str | None:
    """`mmvf`, `mmf`, `mmvq`, `mmq` or `blas`. None for a type that upstream ggml lacks, or a GPU that is no RDNA."""
    if not generation.startswith("RDNA") or type not in (*formats.FLOATS, *formats.STANDARD):
        return None
    if type in formats.FLOATS:
        vector, matrix = FLOAT_COLUMNS.get(generation, {}).get(type, (VECTOR_COLUMNS, 0))
        if n <= vector and k % 2 == 0:
            return "mmvf"
        return "mmf" if n <= matrix and m % MMF_ROWS == 0 and k % MMF_DEPTH == 0 else BLAS
    if n <= VECTOR_COLUMNS:
        return "mmvq"
    return "mmq" if type != "iq1_m" and n <= MMQ_COLUMNS.get(generation, {}).get(type, n) else BLAS

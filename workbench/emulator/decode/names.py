"""Each generation respells some instructions. The core knows each operation by one name."""

import re
from functools import cache

SPELLINGS = [
    (re.compile(pattern), replacement)
    for pattern, replacement in {
        r"_(min|max|min3|max3|med3|minmax|maxmin)_num_": r"_\1_",
        r"^s_(add|sub|addk)_co_(?=[iu]32)": r"s_\1_",
        r"^s_add_co_ci_": "s_addc_",
        r"^s_sub_co_ci_": "s_subb_",
        r"^s_(and|or)n2_": r"s_\1_not1_",
        r"^s_(and|or)n1_": r"s_\1_not0_",
        r"^s_ff1_": "s_ctz_",
        r"^s_flbit_i32_b": "s_clz_i32_u",
        r"^s_flbit_i32": "s_cls_i32",
        r"^v_ffbh_u32": "v_clz_i32_u32",
        r"^v_ffbh_i32": "v_cls_i32",
        r"^v_ffbl_b32": "v_ctz_i32_b32",
        r"^v_mad_(?=[iu]64)": "v_mad_co_",
        r"^v_cvt_pkrtz_": "v_cvt_pk_rtz_",
        r"^v_cvt_pknorm_": "v_cvt_pk_norm_",
        r"^v_cvt_flr_": "v_cvt_floor_",
        r"^v_cvt_rpi_": "v_cvt_nearest_",
        r"_legacy_": "_dx9_zero_",
        r"^v_rcp_iflag_": "v_rcp_",
        r"^v_(dual|s)_": "v_",
        r"_fma(ak|mk)_": "_fma_",  # the constant is printed where it belongs
        r"^s_movk_i32": "s_mov_b32",
        r"^s_cmovk_i32": "s_cmov_b32",
        r"^s_cmpk_": "s_cmp_",
    }.items()
]
# These read their destination, which becomes their last source.
ACCUMULATING = re.compile(r"(?<=_fma)c(?=_)|(?<=_dot[248])(?:c|acc)(?=_)|(?<=^s_add)k|(?<=^s_mul)k")


@cache
def canonical(name: str) -> tuple[str, bool]:
    """The core's name, and whether the destination is also the last source."""
    for pattern, replacement in SPELLINGS:
        name = pattern.sub(replacement, name)
    name, accumulates = ACCUMULATING.subn("", name)
    return name, bool(accumulates) or name.startswith(("s_cmov_", "s_bitset"))

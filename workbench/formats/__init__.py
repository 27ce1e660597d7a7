"""ggml's weight formats in NumPy, and the GGUF files that hold them."""

from workbench.errors import choose
from workbench.formats import floats, iquants, kquants, legacy, rocmfpx, tables
from workbench.formats.base import Format

_FLOATS = floats.FORMATS
_STANDARD = (*legacy.FORMATS, *kquants.FORMATS, *iquants.FORMATS)
_BY_NAME: dict[str, Format] = {each.name: each for each in (*_FLOATS, *_STANDARD, *rocmfpx.FORMATS)}

FLOATS = tuple(each.name for each in _FLOATS)
STANDARD = tuple(each.name for each in _STANDARD)
ROCMFPX = tuple(each.name for each in rocmfpx.FORMATS)
QUANTIZED = STANDARD + ROCMFPX
ALL = FLOATS + QUANTIZED

# ggml has these too. They turn up in kernel names and in files, but are not weight formats here.
_OTHER_TYPES = {
    9: "q8_1",
    15: "q8_K",
    24: "i8",
    25: "i16",
    26: "i32",
    27: "i64",
    28: "f64",
    34: "tq1_0",
    35: "tq2_0",
    40: "nvfp4",
    41: "q1_0",
    42: "q2_0",
}
TYPE_NAMES: dict[int, str] = _OTHER_TYPES | {each.ggml_id: name for name, each in _BY_NAME.items()}


def get(name: str) -> Format:
    """The format that ggml spells `name`, in any letter case."""
    return _BY_NAME.get(str(name)) or choose("type", name, _BY_NAME)


__all__ = ["ALL", "FLOATS", "QUANTIZED", "ROCMFPX", "STANDARD", "TYPE_NAMES", "Format", "get", "tables"]

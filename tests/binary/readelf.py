"""Kernels' figures as llvm-readelf reads them, with none of the workbench's own reading."""

import re
import struct
import subprocess
from collections import Counter

KEYS = {
    "vgprs": "vgpr_count",
    "sgprs": "sgpr_count",
    "lds_bytes": "group_segment_fixed_size",
    "scratch_bytes": "private_segment_fixed_size",
    "spilled_vgprs": "vgpr_spill_count",
    "max_workgroup_size": "max_flat_workgroup_size",
}
FIGURES = ("symbol", *KEYS, "code_bytes")


def code_objects(library, target):
    """Those of a library's plain bundles."""
    data = library.read_bytes()
    for magic in re.finditer(b"__CLANG_OFFLOAD_BUNDLE__", data):
        at = magic.end() + 8
        for _ in range(struct.unpack_from("<Q", data, magic.end())[0]):
            offset, size, length = struct.unpack_from("<QQQ", data, at)
            at += 24 + length
            if data[at - length : at].endswith(target.encode()):
                yield data[magic.start() + offset : magic.start() + offset + size]


def figures(readelf, library, target, folder):
    """How often each tuple of FIGURES occurs."""
    found = Counter()
    for image in code_objects(library, target):
        (folder / "unit.hsaco").write_bytes(image)
        text = subprocess.check_output([readelf, "--notes", "--symbols", "--wide", folder / "unit.hsaco"], text=True)
        sizes = {name: int(size) for size, name in re.findall(r"(\d+) FUNC .* (\S+)$", text, re.MULTILINE)}
        for record in re.split(r"^  - ", text, flags=re.MULTILINE)[1:]:
            fields = dict(re.findall(r"^(?:    )?\.(\w+): +(\S+)$", record, re.MULTILINE))
            if symbol := fields.get("symbol", "").removesuffix(".kd"):
                found[symbol, *(int(fields[key]) for key in KEYS.values()), sizes[symbol]] += 1
    return found


def counted(table):
    """The same, from the rows of `workbench inspect --stubs`."""
    found = Counter()
    for *row, copies in table[[*FIGURES, "copies"]].itertuples(index=False):
        found[tuple(row)] += copies
    return found

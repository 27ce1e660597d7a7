"""Clang's offload bundles, plain and compressed: one code object for each target of one source file."""

import hashlib
import re
import struct
import zlib
from collections.abc import Iterator
from typing import NamedTuple

from workbench.binary.region import Region
from workbench.errors import InputError

PLAIN_MAGIC = b"__CLANG_OFFLOAD_BUNDLE__"
COMPRESSED_MAGIC = b"CCOB"
MAX_UNPACKED_BYTES = 512 << 20
MAX_ENTRIES = 1024
MAX_ID_BYTES = 1024

ENTRY_COUNT = struct.Struct("<24xQ")
ENTRY = struct.Struct("<QQQ")
COMPRESSED_VERSION = struct.Struct("<4xHH")
# By version: the unpacked size, and the start of the unpacked bytes' MD5. Versions 2 and 3 put a total size before
# them, which is skipped: the stream's end tells the same in every version.
COMPRESSED_HEADERS = {1: struct.Struct("<8xI8s"), 2: struct.Struct("<12xI8s"), 3: struct.Struct("<16xQ8s")}
ZLIB, ZSTD = 0, 1
READ_BYTES = 1 << 16
# zstd can expand 32,768-fold, so this bounds what one step unpacks before the size is checked.
STEP_BYTES = 1 << 10


class Entry(NamedTuple):
    """`id` is as in `hipv4-amdgcn-amd-amdhsa--gfx90a:xnack-`."""

    id: str
    content: Region

    @property
    def target(self) -> str | None:
        found = re.search(r"-amdgcn-.*?-(gfx[\w-]+)", self.id)
        return found[1] if found else None


def is_bundle(region: Region) -> bool:
    return region.startswith((PLAIN_MAGIC, COMPRESSED_MAGIC))


def read_bundles(region: Region) -> Iterator[list[Entry]]:
    """The entries of each bundle, in a run of bundles with zeros between them."""
    at = _skip_zeros(region, 0)
    while at < len(region):
        rest = region.part(at, len(region) - at, "a bundle")
        if rest.startswith(COMPRESSED_MAGIC):
            unpacked, size = _unpack(rest)
            entries, _ = _read_plain(unpacked)
        else:
            entries, size = _read_plain(rest)
        yield entries
        at = _skip_zeros(region, at + size)


def _skip_zeros(region: Region, at: int) -> int:
    while chunk := region.peek(at, READ_BYTES):
        if rest := chunk.lstrip(b"\0"):
            return at + len(chunk) - len(rest)
        at += len(chunk)
    return at


def _read_plain(bundle: Region) -> tuple[list[Entry], int]:
    if not bundle.startswith(PLAIN_MAGIC):
        raise InputError("corrupt: something else stands where an offload bundle should begin")
    (count,) = bundle.unpack(ENTRY_COUNT, 0, "a bundle's header")
    if count > MAX_ENTRIES:
        raise InputError(f"corrupt: a bundle claims {count:,} entries, and the limit is {MAX_ENTRIES:,}")
    entries, at, end = [], ENTRY_COUNT.size, 0
    for _ in range(count):
        offset, size, id_bytes = bundle.unpack(ENTRY, at, "a bundle's header")
        if id_bytes > MAX_ID_BYTES:
            raise InputError(f"corrupt: a bundle's entry has a name of {id_bytes:,} bytes")
        entry_id = bundle.read(at + ENTRY.size, id_bytes, "a bundle's header").decode(errors="replace")
        if not entry_id.isprintable():
            raise InputError(f"corrupt: a bundle's entry is called {entry_id[:60]!r}")
        entries.append(Entry(entry_id, bundle.part(offset, size, f"the bundle's entry {entry_id}")))
        at += ENTRY.size + id_bytes
        end = max(end, offset + size)
    return entries, max(at, end)


def _unpack(bundle: Region) -> tuple[Region, int]:
    """The plain bundle inside a compressed one, and the compressed one's size."""
    import zstandard

    version, method = bundle.unpack(COMPRESSED_VERSION, 0, "a compressed bundle's header")
    if version not in COMPRESSED_HEADERS or method not in (ZLIB, ZSTD):
        raise InputError(
            f"a compressed bundle has version {version} and method {method}; "
            "versions 1 to 3 with zlib or zstd can be read"
        )
    header = COMPRESSED_HEADERS[version]
    size, checksum = bundle.unpack(header, 0, "a compressed bundle's header")
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"a bundle unpacks to {size:,} bytes, past the limit of {MAX_UNPACKED_BYTES >> 20} MiB")

    stream = zstandard.ZstdDecompressor().decompressobj() if method == ZSTD else zlib.decompressobj()
    unpacked, end = bytearray(), header.size
    for piece in _pieces(bundle, header.size):
        try:
            unpacked += stream.decompress(piece)
        except (zlib.error, zstandard.ZstdError) as error:
            raise InputError(f"corrupt: a compressed bundle does not unpack ({error})") from error
        if len(unpacked) > size:
            raise InputError(f"corrupt: a compressed bundle unpacks past its stated size of {size:,} bytes")
        if not PLAIN_MAGIC.startswith(unpacked[: len(PLAIN_MAGIC)]):
            raise InputError("corrupt: a compressed bundle holds something other than an offload bundle")
        end += len(piece) - len(stream.unused_data)
        if stream.eof:
            break
    else:
        raise InputError("truncated: the file ends in the middle of a compressed bundle")
    if len(unpacked) != size or hashlib.md5(unpacked, usedforsecurity=False).digest()[:8] != checksum:
        raise InputError("corrupt: a compressed bundle does not match its stated size and checksum")
    return Region.of_bytes(memoryview(unpacked)), end


def _pieces(region: Region, at: int) -> Iterator[bytes]:
    while chunk := region.peek(at, READ_BYTES):
        yield from (chunk[start : start + STEP_BYTES] for start in range(0, len(chunk), STEP_BYTES))
        at += len(chunk)

"""How stored bytes are packed. A codec never changes, and no digest depends on one.

raw        as they are
zlib       RFC 1950
zlib-base  RFC 1950, with the first 32 KiB of the base as its dictionary
splice     the base with one stretch replaced: see `_SPLICE`
dict1      RFC 1951, with the file dict1.bin as its dictionary; each byte 1 in the result stands for
           a digest in hex, and those follow the stream, 32 bytes each
"""

import re
import struct
import zlib
from binascii import hexlify
from pathlib import Path
from typing import Any

MAX_CHAIN = 8  # splices between a blob and one that is stored whole
_WINDOW = 32_768
# How many bytes stay at the start and at the end. What comes between them follows.
_SPLICE = struct.Struct(">II")
_DIGEST = re.compile(rb'(?<=")([0-9a-f]{64})')
_DICT1 = (Path(__file__).parent / "dict1.bin").read_bytes()


def pack_record(body: bytes) -> tuple[str, bytes]:
    small = len(body) < 1024  # a smaller window is quicker to set up
    packer = zlib.compressobj(wbits=-12 if small else -15, memLevel=4 if small else 8, zdict=_DICT1)
    parts = _DIGEST.split(body)  # canonical JSON has no control character of its own
    digests = bytes.fromhex(b"".join(parts[1::2]).decode())
    return "dict1", packer.compress(b"\1".join(parts[::2])) + packer.flush() + digests


def splice(content: bytes, base: bytes) -> bytes:
    start = _common_start(content, base)
    end = _common_start(content[start:][::-1], base[start:][::-1])
    return _SPLICE.pack(start, end) + content[start : len(content) - end]


def ends_of(spliced: bytes) -> tuple[int, int]:
    return _SPLICE.unpack_from(spliced)


def against(content: bytes, base: bytes) -> bytes:
    packer = zlib.compressobj(zdict=base[:_WINDOW])
    return packer.compress(content) + packer.flush()


def decode(codec: Any, data: Any, base: bytes | None = None) -> bytes | None:
    """None if the data is damaged."""
    try:
        if codec == "splice" and base is not None:
            start, end = ends_of(data)
            if start + end > len(base):
                return None
            return base[:start] + data[_SPLICE.size :] + base[len(base) - end :]  # type: ignore[no-any-return]
        if codec == "dict1":
            return _unpack_record(data)
        if codec == "zlib-base" and base is not None:
            return zlib.decompressobj(zdict=base[:_WINDOW]).decompress(data)
        if codec == "zlib":
            return zlib.decompress(data)
    except (zlib.error, struct.error, TypeError, ValueError):
        return None
    return data if codec == "raw" and isinstance(data, bytes) else None


def _unpack_record(data: bytes) -> bytes:
    unpacker = zlib.decompressobj(-15, _DICT1)
    text = unpacker.decompress(data).replace(b"%", b"%%").replace(b"\1", b"%b")
    return text % tuple(hexlify(unpacker.unused_data, b" ", 32).split())


def _common_start(a: bytes, b: bytes) -> int:
    low, high = 0, min(len(a), len(b))
    while low < high:
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low

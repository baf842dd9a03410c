"""How stored bytes are packed, as docs/storage.md describes. No digest depends on a codec.

`splice` and `dict1` are only read: earlier releases wrote them.
"""

import contextlib
import struct
import zlib
from binascii import hexlify
from pathlib import Path

_WINDOW = 32_768
_SPLICE = struct.Struct(">II")  # how many of the base's bytes stay at the start, and at the end
_DICT1 = Path(__file__).parent / "dict1.bin"


def against(content: bytes, base: bytes) -> bytes:
    """Compress with `base` as the dictionary. This is the codec `zlib-base`."""
    packer = zlib.compressobj(zdict=base[:_WINDOW])
    return packer.compress(content) + packer.flush()


def decode(codec: str, data: bytes, base: bytes = b"") -> bytes:
    """Unpack stored bytes. Damaged data gives empty bytes, which then fail the hash check."""
    with contextlib.suppress(zlib.error, struct.error, TypeError, ValueError):
        if codec == "zlib":
            return zlib.decompress(data)
        if codec == "zlib-base":
            return zlib.decompressobj(zdict=base[:_WINDOW]).decompress(data)
        if codec == "splice":
            start, end = _SPLICE.unpack_from(data)
            return base[:start] + data[_SPLICE.size :] + base[len(base) - end :]
        if codec == "dict1":
            unpacker = zlib.decompressobj(-15, _DICT1.read_bytes())
            text = unpacker.decompress(data).replace(b"%", b"%%").replace(b"\1", b"%b")
            return text % tuple(hexlify(unpacker.unused_data, b" ", 32).split())
    return data if codec == "raw" and isinstance(data, bytes) else b""

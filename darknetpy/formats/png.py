"""PNG files, made fit for libpng, which prints each complaint with no file name."""

import struct

from darknetpy.errors import FileError

START = b"\x89PNG\r\n\x1a\n"
END = b"\0\0\0\0IEND\xaeB`\x82"
# The chunks that bear on the pixels. The others, above all colour profiles, are often faulty.
NEEDED = {
    *(b"IHDR", b"PLTE", b"IDAT", b"tRNS", b"gAMA", b"cHRM", b"sRGB", b"eXIf"),
    *(b"acTL", b"fcTL", b"fdAT"),
}


def tidy_png(content: bytes, path: str) -> bytes:
    """Only the chunks that are needed, and an end marker whether it had one or not."""
    parts: list[bytes | memoryview] = [START]
    start = len(START)
    while start + 8 <= len(content):
        length, kind = struct.unpack_from(">I4s", content, start)
        if kind == b"IEND":
            break
        end = start + length + 12
        if kind in NEEDED:
            if end > len(content):
                raise FileError(path, "this is damaged: it is cut off. Copy or download it again.")
            parts.append(memoryview(content)[start:end])
        start = end
    return b"".join([*parts, END])

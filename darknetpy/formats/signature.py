"""The comment by which we know our own pictures and videos, which alone an output may replace."""

import struct
import zlib
from pathlib import Path

from darknetpy.formats import png

SIGNATURE = b"Drawn by darknetpy"
REACH = 256  # bytes from either end of the file


def signed(picture: bytes) -> bytes:
    """An encoded picture, with the comment where its format allows one."""
    if picture.startswith(png.START):
        chunk = b"tEXtComment\0" + SIGNATURE
        framed = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
        return picture.removesuffix(png.END) + framed + png.END
    if picture.startswith(b"\xff\xd8"):
        comment = b"\xff\xfe" + struct.pack(">H", len(SIGNATURE) + 2) + SIGNATURE
        start = 4 + int.from_bytes(picture[4:6])  # after the first segment, which must lead
        return picture[:start] + comment + picture[start:]
    return picture + (b"<!-- %s -->\n" if picture.startswith(b"<") else b"\n%% %s\n") % SIGNATURE


def sign_video(path: Path) -> None:
    """Appends the comment as the container's own kind of padding."""
    size = len(SIGNATURE)
    headers = {".avi": b"JUNK" + struct.pack("<I", size), ".mkv": bytes([0xEC, 0x80 | size])}
    with path.open("ab") as file:
        file.write(headers.get(path.suffix.lower(), struct.pack(">I4s", size + 8, b"free")))
        file.write(SIGNATURE)


def is_signed(path: Path) -> bool:
    with path.open("rb") as file:
        head = file.read(REACH)
        file.seek(max(path.stat().st_size - REACH, 0))
        return SIGNATURE in head or SIGNATURE in file.read()

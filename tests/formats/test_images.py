"""Damaged files, files of more than 8 bits, and the limit on size."""

import io
import struct
import zlib
from pathlib import Path

import cv2
import numpy as np
import pytest
from PIL import Image

from darknetpy import limits
from darknetpy.errors import FileError
from darknetpy.formats.depth import DepthError, levels_of, range_text
from darknetpy.formats.image import ImageReader, decode_image, probe, read_image

END = b"\xff\xd9"
NOISE = np.random.default_rng(0).integers(0, 256, (40, 56, 3), np.uint8)
PHOTO = cv2.resize(NOISE, (331, 245), interpolation=cv2.INTER_CUBIC)
KINDS = {
    "plain": {},
    "progressive": {"progressive": True},
    "restarts": {"restart_marker_rows": 1},
    "grey": {"mode": "L"},
    "cmyk": {"mode": "CMYK"},
    "grey border": {"pixels": np.pad(PHOTO, ((0, 200), (0, 0), (0, 0)), constant_values=128)},
}


@pytest.fixture(autouse=True)
def _here(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def encoded(form="JPEG", mode="RGB", pixels=PHOTO, **options):
    file = io.BytesIO()
    Image.fromarray(pixels).convert(mode).save(file, form, **options)
    return file.getvalue()


def by_opencv(content, channels=3, flags=0):
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags | (channels == 3))
    return np.atleast_3d(pixels)[..., ::-1]


def before_scan(content, extra):
    return content.replace(b"\xff\xda", extra + b"\xff\xda", 1)


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("channels", [1, 3])
def test_a_jpeg_has_opencvs_pixels_at_each_size_and_turn(kind, channels):
    for orientation in range(10):
        exif = Image.Exif()
        exif[0x112] = orientation
        content = encoded(exif=exif, **KINDS[kind])
        assert np.array_equal(decode_image(content, "a", channels), by_opencv(content, channels))
        Path("a").write_bytes(content)
        assert probe("a")[:2] == by_opencv(content).shape[1::-1]
    side = min(by_opencv(content).shape[:2])
    for factor in 2, 4, 8:
        flags = getattr(cv2, f"IMREAD_REDUCED_GRAYSCALE_{factor}")
        reduced = decode_image(content, "a", channels, side // factor)
        assert np.array_equal(reduced, by_opencv(content, channels, flags))


HARMLESS = {
    "no end marker": lambda whole: whole[:-2],
    "half an end marker": lambda whole: whole[:-1],
    "zeros for an end marker": lambda whole: whole[:-2] + bytes(5000),
    "padding": lambda whole: whole[:-2] + bytes(40) + END,
    "stray bytes at the end": lambda whole: whole[:-2] + b"stray" * 9 + END,
    "stray bytes in the header": lambda whole: before_scan(whole, b"abc"),
    "both": lambda whole: before_scan(whole, b"abc")[:-2],
    "a trailer": lambda whole: whole + b"a phone's video",
    "a new JFIF version": lambda whole: whole.replace(b"JFIF\0\x01", b"JFIF\0\x03"),
    "broken EXIF": lambda whole: before_scan(whole, b"\xff\xe1\0\x0cExif\0\0II*\0"),
}
RUINOUS = {
    "cut off": lambda whole: whole[: len(whole) // 3],
    "cut off and closed": lambda whole: whole[: len(whole) // 3] + END,
    "cut off, with a harmless slip": lambda whole: before_scan(whole, b"a")[:5000] + END,
    "never filled": lambda whole: whole[: len(whole) // 3].ljust(20 * len(whole), b"\0"),
    "a gap": lambda whole: whole[:4000] + whole[8000:],
    "only a header": lambda whole: whole[:150],
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", HARMLESS)
def test_a_jpeg_with_all_its_pixels_is_used_in_silence(kind, damage, capfd):
    whole = encoded(**KINDS[kind])
    Path("a.jpg").write_bytes(HARMLESS[damage](whole))
    assert np.array_equal(read_image("a.jpg", 3), by_opencv(whole))
    assert probe("a.jpg").width == 331 and capfd.readouterr().err == ""


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("damage", RUINOUS)
def test_a_jpeg_that_lacks_pixels_is_refused_by_name(kind, damage, capfd):
    Path("a.jpg").write_bytes(RUINOUS[damage](encoded(**KINDS[kind])))
    for read in probe, lambda path: read_image(path, 3):
        with pytest.raises(FileError, match=r"a\.jpg: this is damaged"):
            read("a.jpg")
    assert capfd.readouterr().err == ""


def test_the_slips_of_cameras_are_harmless(capfd):
    whole = encoded(restart_marker_rows=1)
    padded = whole.replace(b"\xff\xd3", bytes(20) + b"\xff\xd3")
    misstated = whole.replace(b"\x11\x00\x3f\x00", b"\x11\x00\x00\x00", 1)
    for content in padded, misstated:
        assert content != whole and np.array_equal(decode_image(content, "a", 3), by_opencv(whole))
    last_bytes_lost = decode_image(whole[:-12], "a", 3)
    assert np.array_equal(last_bytes_lost[:224], by_opencv(whole)[:224])
    assert capfd.readouterr().err == ""


def test_png_and_tiff_are_read_in_silence(capfd):
    level = cv2.utils.logging.getLogLevel()
    for content in (
        encoded("PNG", icc_profile=b"x" * 200),
        encoded("PNG")[:-12],
        encoded("TIFF", tiffinfo={33550: (0.5, 0.5, 0.0), 65000: "unknown"}),
    ):
        assert np.array_equal(decode_image(content, "a", 3), PHOTO)
    for form in "PNG", "TIFF", "BMP", "WEBP":
        with pytest.raises(FileError, match="a: this is damaged"):
            decode_image(encoded(form)[:3000], "a", 3)
    assert capfd.readouterr().err == "" and cv2.utils.logging.getLogLevel() == level


@pytest.mark.parametrize("form", ["JPEG", "PNG", "TIFF", "BMP", "WEBP", "JPEG2000", "PPM", "AVIF"])
def test_the_limit_on_size_is_applied_before_decoding(form, monkeypatch):
    Path("a").write_bytes(encoded(form, pixels=NOISE))
    assert read_image("a", 3).shape == NOISE.shape
    monkeypatch.setattr(limits, "IMAGE_PIXELS", 40 * 56 - 1)
    monkeypatch.setattr(cv2, "imdecode", None)
    for read in probe, lambda path: read_image(path, 3), ImageReader(3, None, print).read:
        with pytest.raises(FileError, match="2,239 pixels at most"):
            read("a")


def test_a_huge_png_is_refused_in_python_too():
    content = bytearray(encoded("PNG"))
    content[16:24] = struct.pack(">II", 20000, 20000)
    content[29:33] = struct.pack(">I", zlib.crc32(content[12:29]))
    with pytest.raises(FileError, match="268,435,456 pixels at most"):
        decode_image(bytes(content), "a", 3)


@pytest.mark.parametrize(
    ("name", "dtype", "low", "step"),
    [
        ("a.png", "uint16", 0, 16),
        ("a.pgm", "uint16", 29000, 4),
        ("a.tif", "uint16", 29000, 4),
        ("a.tif", "int16", -500, 4),
        ("a.tif", "int32", -500, 1000),
        ("a.tif", "float32", -20, 0.25),
        ("a.tif", "float64", 1e9, 1),
    ],
)
def test_a_range_brings_back_every_level(name, dtype, low, step):
    ends = low, low + 255 * step
    values = (PHOTO.astype(float) * step + low).astype(dtype)
    plain = [cv2.IMWRITE_TIFF_COMPRESSION, 1] if name == "a.tif" else []
    cv2.imwrite(name, values[..., 0], plain)
    for channels in 1, 3:
        assert np.array_equal(read_image(name, channels, ends), PHOTO[..., :1].repeat(channels, 2))
    if name != "a.pgm":
        cv2.imwrite(name, values[..., ::-1], plain)
        assert np.array_equal(read_image(name, 3, ends), PHOTO)
        grey = cv2.cvtColor(PHOTO, cv2.COLOR_RGB2GRAY)
        assert np.abs(read_image(name, 1, ends)[..., 0] - grey.astype(int)).max() <= 1


def test_a_range_clips_and_leaves_bytes_alone():
    cv2.imwrite("a.tif", np.array([[np.nan, -np.inf, 5, 15, 30, np.inf]], np.float32))
    assert read_image("a.tif", 1, (10, 20)).ravel().tolist() == [0, 0, 0, 128, 255, 255]
    assert np.array_equal(decode_image(encoded("PNG"), "a", 3, None, (10, 20)), PHOTO)


@pytest.mark.parametrize("name", ["a.png", "a.tif"])
@pytest.mark.parametrize(("factor", "warnings"), [(16, 1), (64, 1), (257, 0)])
def test_without_a_range_16_bits_are_reduced_as_in_darknet(name, factor, warnings):
    cv2.imwrite(name, PHOTO.astype(np.uint16) * factor)
    said = []
    reader = ImageReader(3, None, said.append)
    for pixels in reader.read(name), reader.read(name), read_image(name, 3):
        assert np.array_equal(pixels, by_opencv(Path(name).read_bytes()))
    assert len(said) == warnings and all(name in text and "pixel_range=" in text for text in said)


def test_without_a_range_floats_must_run_from_0_to_1():
    cv2.imwrite("a.tif", PHOTO[..., 0] / np.float32(255))
    assert np.array_equal(read_image("a.tif", 1), PHOTO[..., :1])
    cv2.imwrite("a.tif", np.repeat(np.float32([[20, 36.5]]), 4, axis=1))
    with pytest.raises(DepthError, match=r"a\.tif: .* pixel_range=20,36\.5\."):
        read_image("a.tif", 1)


def test_levels_ignore_dead_pixels_and_borders_but_not_small_objects():
    frame = np.full((100, 100), 29000, np.uint16)
    frame[:, :20] = 0
    frame[5, 50] = 60000
    frame[50:54, 50:54] = 31000
    assert levels_of(frame)[:2] == (29000, 31000)
    assert range_text(0.01234, 0.0567) == "0.0123,0.0567" and range_text(-3.2, 4095) == "-4,4095"

import os
import shutil
import zipfile
from pathlib import Path

import exports
import pytest
from imported import NAMES, assert_same, read_back, write_image


def pack(folder, path, separator="/"):
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        for file in sorted(Path(folder).rglob("*.*")):
            archive.writestr(str(file).replace("/", separator), file.read_bytes())
    shutil.rmtree(folder)


@pytest.mark.parametrize("separator", ["/", "\\"])
def test_a_zip_is_unpacked_into_the_project(init, pictures, separator):
    exports.roboflow_ultralytics(Path("s"), pictures, NAMES)
    pack("s", "s.zip", separator)
    init("s.zip")
    os.remove("s.zip")
    os.rename("project", "moved")
    assert_same(read_back("moved")[1], pictures)
    assert "Left out" not in init("moved -out again")


def test_a_windows_zip_that_was_unpacked_on_linux(init, pictures):
    exports.ultralytics(Path("s"), pictures, NAMES)
    pack("s", "s.zip", "\\")
    shutil.unpack_archive("s.zip", "flat")
    init("flat")
    assert_same(read_back()[1], pictures)


def test_two_zips_of_one_name(init, pictures):
    for part, chosen in exports.parts(pictures):
        exports.label_img(Path("s"), chosen, NAMES)
        Path(part).mkdir()
        pack("s", f"{part}/s.zip")
    init("train/s.zip -valid valid/s.zip")
    assert_same(read_back()[1], pictures)


@pytest.mark.parametrize("name", ["../../../out.txt", "a\\..\\..\\..\\..\\out.txt"])
def test_a_zip_writes_nothing_outside_its_folder(init, name):
    with zipfile.ZipFile("s.zip", "w") as archive:
        archive.writestr(name, "text")
    assert "would land outside the dataset" in init("s.zip", status=1)
    assert os.listdir() == ["s.zip"]


def test_a_zip_reads_nothing_outside_itself(init):
    write_image("mine.jpg")
    link = zipfile.ZipInfo("link.jpg")
    link.external_attr = 0o120777 << 16
    with zipfile.ZipFile("s.zip", "w") as archive:
        archive.writestr(link, os.path.abspath("mine.jpg"))
        names = "link.jpg", os.path.abspath("mine.jpg"), "../../../mine.jpg"
        archive.writestr("/b.csv", "".join(f"{name},1,1,9,9,cat\n" for name in names))
    error = init("s.zip", status=1)
    assert "cannot be found: 2" in error and "unreadable images: 1" in error


def test_a_zip_that_is_cut_off_or_too_large(init, pictures, monkeypatch):
    exports.label_img(Path("s"), pictures, NAMES)
    pack("s", "s.zip")
    Path("cut.zip").write_bytes(Path("s.zip").read_bytes()[:5000])
    assert "damaged or not a .zip" in init("cut.zip", status=1)
    usage = shutil.disk_usage(".")._replace(free=1000)
    monkeypatch.setattr(shutil, "disk_usage", lambda _: usage)
    assert "GB are free" in init("s.zip", status=1) and not Path("project").exists()

import shutil
from pathlib import Path

import exports
import numpy as np
import pytest
from exports import put
from imported import NAMES, labels, read_back, write_image

from darknetpy.dataset.lists import ImageLists
from darknetpy.formats.datafile import DataFile


def test_what_voc_leaves_out(init, pictures):
    exports.cvat_voc(Path("s"), pictures, NAMES)

    def thing(*sides, more=""):
        tags = zip(("xmin", "ymin", "xmax", "ymax"), sides, strict=True)
        box = "".join(f"<{tag}>{side}</{tag}>" for tag, side in tags)
        return f"<object><name> zebra </name>{more}<bndbox>{box}</bndbox></object>"

    hand = "<part><name>hand</name><bndbox><xmin>1</xmin></bndbox></part>"
    extra = thing(0, 0, 100, 60, more="<difficult>1</difficult>") + thing(5, 5, 5, 9)
    extra += thing(300, 5, 320, 9) + thing(150.5, 60, 220, 120, more=hand)
    picture = pictures[9]._replace(size=(0, 0))
    put(Path("s/Annotations/p9.xml"), exports.voc_xml(picture, NAMES, extra=extra))
    shutil.copy(picture.path, "s/JPEGImages/new.jpg")
    out = init("s")
    for kind in "difficult boxes", "zero-size boxes", "boxes outside their image":
        assert f"Left out {kind}: 1, the first in s/Annotations/p9.xml." in out
    assert "unlabelled images: 1" in out and "cross their image's edge: 1" in out
    boxes = [*picture.boxes, (0, 150.5, 60, 200, 120)]
    np.testing.assert_allclose(read_back()[1]["p9.jpg"][1], boxes, atol=0.01)
    difficult = ImageLists(DataFile("project/obj.data"), 3).validation().difficult
    assert difficult.boxes_of(2).tolist() == [[0, 0.25, 0.25, 0.5, 0.5]]


def one_object(inside, more=""):
    return f"<annotation>{more}<object><name>cat</name>{inside}</object></annotation>"


def bndbox(*sides):
    tags = zip(("xmin", "ymin", "xmax", "ymax"), sides, strict=True)
    return f"<bndbox>{''.join(f'<{tag}>{side}</{tag}>' for tag, side in tags)}</bndbox>"


@pytest.mark.parametrize(
    ("database", "sides"),
    [
        (None, (11, 11, 20, 20)),
        ("The VOC2007 Database", (11, 11, 20, 20)),
        ("roboflow.com", (11, 11, 21, 21)),
        ("Unknown", (10, 10, 20, 20)),  # labelImg and CVAT
        ("Unspecified", (10, 10, 20, 20)),  # makesense
        (None, (10.001, 10, 20, 20)),
    ],
)
def test_each_tools_first_pixel(init, database, sides):
    write_image("s/a.jpg", (100, 100))
    source = f"<source><database>{database}</database></source>" if database else ""
    put(Path("s/a.xml"), one_object(bndbox(*sides), source))
    init("s -valid 0")
    assert labels("a") == [[0, 0.15, 0.15, 0.1, 0.1]]


def test_one_side_at_0_shows_that_all_count_from_0(init):
    for name, left in ("a", 10), ("b", 0):
        write_image(f"s/{name}.jpg", (100, 100))
        put(Path(f"s/{name}.xml"), one_object(bndbox(left, 10, 20, 20)))
    assert "count from 1" not in init("s -valid 0")
    assert labels("a") == [[0, 0.15, 0.15, 0.1, 0.1]]


@pytest.mark.parametrize(
    "inside",
    [
        bndbox(10, 45, 90, 55)
        + "<attributes><attribute><name>rotation</name><value>270.0</value></attribute>"
        + "</attributes>",
        "<robndbox><cx>50</cx><cy>50</cy><w>80</w><h>10</h><angle>1.570796</angle></robndbox>",
    ],
)
def test_rotated_voc_boxes(init, inside):
    write_image("s/a.jpg", (100, 100))
    put(Path("s/a.xml"), one_object(inside))
    assert "Rotated boxes: 1" in init("s -valid 0")
    assert labels("a") == [[0, 0.5, 0.5, 0.1, 0.8]]


@pytest.mark.parametrize(
    ("declared", "encoding", "name"),
    [
        ("GB2312", "gb2312", "猫"),  # whose bytes are also UTF-8's è
        ("Shift_JIS", "shift_jis", "ねこ、"),
        ("windows-1251", "cp1251", "кот"),
        ("UTF-16", "utf-16", "猫"),
        ("UTF-8", "utf-16", "猫"),
        (None, "utf-8", "猫"),
        (None, "cp1252", "café"),
    ],
)
def test_xml_in_the_encoding_that_it_declares(init, declared, encoding, name):
    write_image("s/a.jpg")
    head = f'<?xml version="1.0" encoding="{declared}"?>' if declared else ""
    Path("s/a.xml").write_text(head + one_object(bndbox(5, 5, 9, 9)).replace("cat", name), encoding)
    init("s -valid 0")
    assert read_back()[0] == [name]


def test_xml_reads_no_other_file(init):
    write_image("s/a.jpg")
    put(Path("other.txt"), "dog")
    head = f'<!DOCTYPE annotation [<!ENTITY x SYSTEM "{Path("other.txt").resolve()}">]>'
    put(Path("s/a.xml"), head + one_object(bndbox(5, 5, 9, 9)).replace("cat", "&x;"))
    assert "a class has no name" in init("s -valid 0", status=1)

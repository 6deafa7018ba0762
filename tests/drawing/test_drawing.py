"""Names in any script, and colours, in every picture."""

import itertools
from pathlib import Path

import cv2
import matplotlib
import numpy as np
import pytest
from fontTools.fontBuilder import FontBuilder
from fontTools.pens.ttGlyphPen import TTGlyphPen
from untrained import ALL_FILES, write_weights

from darknetpy.drawing import fonts
from darknetpy.drawing.captions import caption, class_captions
from darknetpy.drawing.colours import colour_of
from darknetpy.drawing.text import lettering
from darknetpy.evaluation import plots
from darknetpy.loader import sheet

IMAGE = "images/valid_000.jpg"


@pytest.fixture(autouse=True)
def installed(monkeypatch):
    """The machine has no font of its own but those that a test adds to this list."""
    paths = []
    monkeypatch.setattr(fonts, "_system_fonts", lambda: paths)
    fonts._font_with.cache_clear()
    yield paths
    fonts._font_with.cache_clear()


def font_with_a_block_for(character, path):
    pen = TTGlyphPen(None)
    pen.moveTo((0, 0))
    for corner in (0, 800), (1000, 800), (1000, 0):
        pen.lineTo(corner)
    pen.closePath()
    font = FontBuilder(1000)
    font.setupGlyphOrder([".notdef", "block"])
    font.setupCharacterMap({ord(character): "block"})
    font.setupGlyf({".notdef": TTGlyphPen(None).glyph(), "block": pen.glyph()})
    font.setupHorizontalMetrics({".notdef": (1000, 0), "block": (1000, 0)})
    font.setupHorizontalHeader(ascent=800, descent=-200)
    font.setupNameTable({"familyName": "Blocks", "styleName": "Regular"})
    font.setupOS2()
    font.setupPost()
    font.save(path)
    return str(path)


def test_letters_beyond_ascii_are_drawn_as_themselves():
    names = ["кот", "пёс", "γάτ", "été", "???"]
    assert class_captions(names) == names
    assert len({lettering(24, name).tobytes() for name in names}) == len(names)


def test_a_font_of_the_machine_is_found_and_used(installed, tmp_path, capsys):
    installed.append(font_with_a_block_for("猫", tmp_path / "blocks.ttf"))
    assert class_captions(["猫", "犬", "a\x1bb"]) == ["猫", "class 1", "class 2"]
    assert capsys.readouterr().err.count("notice: ") == 1
    assert (lettering(64, "猫")[16:44, 10:44] == 255).all()


def test_letters_that_join_need_a_library_that_joins_them(monkeypatch):
    monkeypatch.setattr(matplotlib, "__version_info__", (3, 10, 0))
    assert class_captions(["قطة", "חתול", "e\u0301"]) == ["class 0", "class 1", "é"]


def test_a_long_name_keeps_both_ends():
    assert caption("start" + "x" * 99 + "end.jpg", "", 17) == "startxx...end.jpg"


def test_the_first_twenty_colours_are_far_apart():
    colours = np.float32([[colour_of(number) for number in range(20)]]) / 255
    lab = cv2.cvtColor(colours, cv2.COLOR_RGB2Lab)[0]
    assert min(np.linalg.norm(a - b) for a, b in itertools.combinations(lab, 2)) > 30


@pytest.mark.filterwarnings("error:Glyph")
@pytest.mark.parametrize(
    "line",
    [
        f"detector test {ALL_FILES} {IMAGE} {IMAGE} -pictures drawn",
        f"detector demo {ALL_FILES} {IMAGE} -prefix frame",
        "detector train shapes.data tiny.cfg -nogpu -show_imgs -set max_batches=1",
    ],
)
def test_a_command_gives_one_notice(project, line):
    write_weights()
    Path("shapes.names").write_text("犬\nлёд\n鳥\n", "utf-8")
    result = project.run(line)
    assert result.status == 0 and result.err.count("no font here") == 1
    assert "0 is 犬, 2 is 鳥" in result.err


@pytest.mark.filterwarnings("error:Glyph")
def test_the_worst_images_name_their_files_and_classes(project, monkeypatch):
    write_weights()
    Path("shapes.names").write_text("犬\nлёд\n鳥\n", "utf-8")
    for suffix in "jpg", "txt":
        Path(f"images/valid_001.{suffix}").rename(f"images/犬.{suffix}")
    Path("valid.txt").write_text(f"{IMAGE}\nimages/犬.jpg", "utf-8")
    titles = []
    monkeypatch.setattr(plots.Axes, "set_title", lambda _, text, **__: titles.append(text))
    assert project.run(f"detector map {ALL_FILES} -plots plots").err.count("no font here") == 1
    drawn = "\n".join(map(str, titles))
    for part in "valid_000.jpg\n", "image 2 of the list\n", "лёд × ", "class 0 × ":
        assert part in drawn


def test_the_sheet_names_its_files_and_classes(project, monkeypatch):
    texts = set()

    def noting(height, *parts):
        texts.update(parts)
        return lettering(height, *parts)

    monkeypatch.setattr(sheet, "lettering", noting)
    project.train("-show_imgs -set max_batches=1 -set mosaic=1")
    assert {"circle", "square", "triangle", *(f"train_00{n}.jpg" for n in range(8))} <= texts

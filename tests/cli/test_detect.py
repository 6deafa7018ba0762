"""detector test, detect, valid, recall and partial."""

import io
import json
import re
import shutil
import sys
from pathlib import Path

import cv2
import numpy as np
import pytest
from support import run_cli
from untrained import ALL_FILES, FILES, write_weights

import darknetpy
from darknetpy.formats.labels import parse_labels

TEST = f"detector test {ALL_FILES}"
IMAGE = "images/valid_000.jpg"


@pytest.fixture(autouse=True)
def _weights(project):
    write_weights()


def paths_in(result):
    assert result.status == 0, result.err
    return re.findall(r"(?:^|Path: )([^\s:]+): Predicted in", result.out, re.M)


def copy_images(*paths):
    for path in map(Path, paths):
        path.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(IMAGE, path)


def test_a_folder_gives_its_images_and_not_our_own_pictures(project, monkeypatch):
    copy_images("new/b.JPG", "new/a.jpg", "new/deep/a.jpg", "new/._a.jpg")
    monkeypatch.chdir("new")
    line = "detect ../tiny.cfg ../tiny.weights . -nogpu -pictures drawn"
    for _ in range(2):
        assert paths_in(project.run(line)) == ["./a.jpg", "./b.JPG", "./deep/a.jpg"]
    assert len(list(Path("drawn").iterdir())) == 3 and Path("predictions.jpg").exists()


LIST = '\ufeff# the first two\r\n"images\\VALID_000.jpg"\r\n\r\ndata/images/valid_001.jpg  # b\r\n'


@pytest.mark.parametrize("way", ["pipe", "operand", "redirected"])
def test_paths_are_read_as_lists_are(project, monkeypatch, way):
    Path("list.txt").write_bytes(LIST[1:].encode("utf-16"))
    with open("list.txt") as file:
        monkeypatch.setattr(sys, "stdin", io.StringIO(LIST) if way == "pipe" else file)
        result = project.run(f"{TEST} {'list.txt' * (way == 'operand')}")
    assert paths_in(result) == [IMAGE, "images/valid_001.jpg"]
    assert ("Enter Image Path: " in result.out) == (way != "operand")


def test_paths_may_start_from_the_data_file(project, monkeypatch):
    Path("away").mkdir()
    monkeypatch.chdir("away")
    result = project.run(f"detector test ../shapes.data ../tiny.cfg ../tiny.weights {IMAGE} -nogpu")
    assert paths_in(result) == [f"../{IMAGE}"] and "the images' paths start from" in result.err


def test_skip_bad_goes_on_past_a_bad_image(project):
    result = project.run(f"{TEST} none.jpg shapes.names {IMAGE} -skip_bad")
    assert paths_in(result) == [IMAGE] and result.err.count("It is left out") == 2


def test_with_no_detections_it_gives_the_highest_score(project):
    best = darknetpy.Detector("tiny.cfg", "tiny.weights", "shapes.names")(IMAGE, thresh=0)
    result = project.run(f"{TEST} {IMAGE} -thresh 1")
    assert f"The highest score is {best.scores[0]:.3g}, for {best.names[0]}." in result.err
    assert re.fullmatch(rf"{IMAGE}: Predicted in [\d.]+ milli-seconds\.\n", result.out)


def test_save_labels_never_overwrites_unasked(project):
    copy_images("a/one.jpg", "a/two.jpg", "b/images/three.jpg", "b/images/four.jpg")
    Path("b/labels").mkdir()
    kept = Path("a/two.txt"), Path("b/labels/four.txt")
    for path in kept:
        path.write_text("mine")
    result = project.run(f"{TEST} a b -save_labels")
    assert "2 of the images had a label file" in result.err
    assert [path.read_text() for path in kept] == ["mine"] * 2
    text = Path("a/one.txt").read_text()
    assert text == Path("b/labels/three.txt").read_text() and not list(
        Path("b/images").glob("*.txt")
    )
    boxes, faults = parse_labels(text, 3)
    assert not faults and len(np.unique(boxes[:, 1:], axis=0)) == len(boxes) > 0

    project.run(f"{TEST} a b -save_labels -overwrite")
    assert [path.read_text() for path in kept] == [text] * 2


@pytest.mark.parametrize(
    ("coco_names", "flags", "expected"),
    [
        ("a b c", "", {"a", "b", "c"}),
        ("a b c d", "", {"0", "1", "2"}),
        ("a b c", "-names shapes.names", {"circle", "square", "triangle"}),
    ],
)
def test_detect_takes_coco_names_only_if_they_fit(project, coco_names, flags, expected):
    Path("data").mkdir()
    Path("data/coco.names").write_text(coco_names.replace(" ", "\n"))
    result = project.run(f"detect {FILES} {IMAGE} -thresh .01 -nogpu {flags}")
    assert set(re.findall(r"^(\w+): \d+%$", result.out, re.M)) == expected
    assert ("Add -names FILE" in result.err) == ("0" in expected)


def test_valid_needs_no_labels_and_both_formats_agree(project):
    for path in Path("images").glob("valid*.txt"):
        path.unlink()
    assert project.run(f"detector valid {ALL_FILES}").status == 0
    project.edit("shapes.data", "backup = backup", "eval = coco\nresults = out/here")
    assert project.run(f"detector valid {ALL_FILES} -out ours").status == 0
    coco = [x for x in json.loads(Path("out/here/ours.json").read_text()) if x["category_id"] == 2]
    voc = [x.split() for x in Path("results/comp4_det_test_square.txt").read_text().splitlines()]
    assert {row[0] for row in voc} == {f"valid_00{number}" for number in range(4)}
    for row, entry in zip(voc, coco, strict=True):
        left, top, width, height = entry["bbox"]
        edges = left + 1, top + 1, min(left + width + 1, 256), min(top + height + 1, 256)
        assert list(map(float, row[1:])) == pytest.approx([entry["score"], *edges], abs=1e-4)
        assert row[0] == f"valid_00{entry['image_id']}"
    project.edit("shapes.data", "coco", "kitti")
    assert "shapes.data:5: eval = kitti is not" in project.run(f"detector valid {ALL_FILES}").err


def test_partial_cuts_a_backbone_even_for_other_classes(project):
    project.edit("tiny.cfg", "classes=3", "classes=1")
    project.edit("tiny.cfg", "filters=16", "filters=12")
    assert project.run(f"partial {FILES} tiny.conv.3 3").status == 0
    whole, size = Path("tiny.weights").read_bytes(), 4 * (4 * 8 + 8 * 27)
    assert Path("tiny.conv.3").read_bytes() == whole[:12] + bytes(8) + whole[20 : 20 + size]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        (f"partial {FILES} tiny.weights 3", "one of the command's inputs"),
        (f"partial {FILES} out 0", "have no weights"),
        (f"partial {FILES} 3 out", "how many layers"),
        (f"{TEST} {IMAGE} -overwrite", "goes with -save_labels"),
        (f"{TEST} {IMAGE} -out tiny.cfg/a.json", "cannot make the folder"),
        (f"{TEST} {IMAGE} -pictures tiny.cfg", "cannot make the folder"),
        (f"detect {FILES} {IMAGE} -names valid.txt", "4 names, but tiny.cfg:36 has classes=3"),
    ],
)
def test_a_mistake_gets_one_message(project, line, message):
    result = project.run(line)
    assert result.status != 0 and result.err.count("error: ") == 1 and message in result.err


def test_valid_and_recall_give_darknets_figures_on_bccd(shared, capsys):
    """Darknet's are for the same pixels, as PNG files: its JPEG decoder rounds otherwise."""
    bccd = shared / "bccd"
    images = (bccd / "valid.txt").read_text().split()[:8]
    Path("eight.txt").write_text("\n".join(str(bccd / image) for image in images))
    Path("eight.data").write_text(f"valid = eight.txt\nnames = {bccd}/obj.names")
    files = f"eight.data {bccd}/yolo-fastest-bccd.cfg {bccd}/darknet-trained.weights"
    out = run_cli(capsys, f"detector recall {files}").out
    assert out.endswith("    7   137   148\tRPs/Img: 155.75\tIOU: 68.90%\tRecall:92.57%\n")

    run_cli(capsys, f"detector valid {files}")
    names = "RBC", "WBC", "Platelets"
    tables = [np.loadtxt(f"results/comp4_det_test_{x}.txt", usecols=range(1, 6)) for x in names]
    assert list(map(len, tables)) == [2436, 304, 470]
    assert tables[1][0] == pytest.approx([0.976906, 163.233, 97.500, 439.439, 303.158], rel=1e-4)


def test_partial_gives_the_published_backbone(shared, project):
    folder = shared / "yolo-fastest"
    project.run(f"partial {folder}/yolo-fastest-1.1.cfg {folder}/yolo-fastest-1.1.weights out 109")
    assert Path("out").read_bytes() == (folder / "yolo-fastest.conv.109").read_bytes()


def test_every_command_follows_tile(project):
    """The image is 4 x 4 times the net's size, so its windows hold many more boxes."""

    def counts(flag):
        project.run(f"detect {FILES} {IMAGE} -nogpu -thresh .1 -out out.json {flag}")
        listing = project.run(f"detector valid {ALL_FILES} {flag}")
        scores = project.run(f"detector map {ALL_FILES} {flag}")
        return (
            len(json.loads(Path("out.json").read_text())[0]["objects"]),
            int(re.search(r"Wrote (\d+)", listing.err)[1]),
            scores.number(r"detections_count = (\d+)"),
        )

    Path("valid.txt").write_text(IMAGE)
    plain, tiled = counts(""), counts("-tile")
    assert all(more > 4 * fewer for fewer, more in zip(plain, tiled, strict=True))
    project.edit("tiny.cfg", "[net]", "[net]\ntile=1")
    assert len(darknetpy.Detector("tiny.cfg", "tiny.weights")(IMAGE, thresh=0.1)) == tiled[0]


@pytest.mark.parametrize("shape", [(2, 70000), (70000, 2)])
@pytest.mark.parametrize("flag", ["", "-letter_box"])
def test_an_image_too_long_for_a_jpeg_is_drawn_smaller(project, shape, flag):
    write_weights()
    cv2.imwrite("long.png", np.full(shape, 90, np.uint8))
    result = project.run(f"detector test shapes.data tiny.cfg tiny.weights long.png {flag}")
    assert result.status == 0, result.err
    assert sorted(cv2.imread("predictions.jpg").shape[:2]) == [1, 65500]

"""From a model to tables, crops and counts, by `detect` and by `Detector`."""

import csv
import json
import os
import signal
import subprocess
import sys
from contextlib import nullcontext
from pathlib import Path

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image
from untrained import FILES, write_weights

import darknetpy
from darknetpy.api import compute
from darknetpy.cli.screen import Screen
from darknetpy.errors import without_secrets
from darknetpy.formats.weights import Weights, read_weights
from darknetpy.formats.weights import write_weights as save_weights
from darknetpy.inference.counting import Line
from darknetpy.inference.found import Found
from darknetpy.inference.runtime import Runtime
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import Framing

DETECT = "detect tiny.weights -threads 1"
RED, GREEN = (255, 0, 0), (0, 255, 0)
IMAGE = "images/valid_000.jpg"


class Blobs(Runtime):
    """Finds each patch of pure red, green or blue, and makes its box two pixels too wide."""

    threads = 1

    def prepare(self, image):
        return image

    def candidates(self, views, selection):
        for view in views:
            rows = []
            for label in range(3):
                mask = (view.pixels[..., label] > 127).astype(np.uint8)
                for x, y, w, h, area in cv2.connectedComponentsWithStats(mask)[2][1:]:
                    rows += [(x + w / 2, y + h / 2, w + 4, h, label)] * int(area > 20)
            table = np.array(rows, np.float32).reshape(-1, 5)
            boxes = table[:, :4] / np.float32(view.size * 2)
            yield Found(boxes, np.full(len(rows), 0.3, np.float32), table[:, 4].astype(np.int64))


@pytest.fixture(autouse=True)
def _weights(project):
    write_weights()
    Path("tiny.names").write_text("red\n=green\nblå\n")


@pytest.fixture
def blobs(monkeypatch):
    def load(graph, *_):
        return nullcontext(Blobs(Framing.of(graph.net), None, Selection.of(graph.net)))

    monkeypatch.setattr(compute, "open_runtime", load)


def scene(*squares):
    pixels = np.zeros((120, 160, 3), np.uint8)
    for x, y, colour in squares:
        cv2.rectangle(pixels, (round(x), round(y)), (round(x) + 15, round(y) + 15), colour, -1)
    return pixels


def photo(path, *squares):
    Path(path).parent.mkdir(exist_ok=True)
    Image.fromarray(scene(*squares)).save(path)


def traffic():
    """Red goes down behind a bridge. Green comes up, lingers on the line, and goes on."""
    for n in range(60):
        green = np.interp(n, [0, 15, 45, 59], [100, 52, 52, 5]) + 4 * np.sin(n) * (15 < n < 45)
        pixels = scene((20, 1.7 * n, RED), (100, green, GREEN))
        pixels[48:74, :60] = 0
        yield pixels


def clip(path):
    writer = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"MJPG"), 10, (160, 120))
    for pixels in traffic():
        writer.write(pixels[..., ::-1].copy())
    writer.release()


def table(path):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return [",".join(row) for row in csv.reader(file)]


def test_photos_give_rows_crops_and_counts(project, blobs):
    photo("p/a.png", (0, 10, RED), (50, 50, RED), (90, 20, GREEN))
    photo("p/b.png")
    for _ in range(2):
        result = project.run(f"{DETECT} p -out r.csv -crops p/crops -counts n.csv")
        assert result.out == "Found: 2 red, 1 =green.\n" and not Path("predictions.jpg").exists()
    assert table("r.csv") == [
        "source,frame,seconds,class,name,score,left,top,right,bottom,track",
        "p/a.png,,,0,red,0.3,0,10,18,26,",
        "p/a.png,,,0,red,0.3,48,50,68,66,",
        "p/a.png,,,1,'=green,0.3,88,20,108,36,",
    ]
    counts = [row.split(",")[-1] for row in table("n.csv")]
    assert counts == ["count", "2", "1", "0", "0", "0", "0"]
    sizes = {x.as_posix(): Image.open(x).size for x in Path("p/crops").glob("*/*")}
    assert sizes == {
        **{"p/crops/red/a_1.jpg": (18, 16), "p/crops/red/a_2.jpg": (20, 16)},
        "p/crops/=green/a_3.jpg": (20, 16),
    }
    project.run(f"{DETECT} p/a.png -zone 40,0,160,120 -classes red -counts n.csv")
    assert table("n.csv") == ["source,region,name,in,out", "p/a.png,zone 1,red,1,1"]


def test_a_clip_is_counted_exactly(project, blobs):
    clip("a.avi")
    flags = "-line 0,60,160,60 -zone 0,85,160,120 -counts n.csv -classes red,1"
    result = project.run(f"{DETECT} a.avi {flags} -out r.csv -out_filename seen.mp4")
    counts = ["line 1,red,1,0", "line 1,'=green,0,1", "zone 1,red,1,0", "zone 1,'=green,0,1"]
    assert table("n.csv")[1:] == [f"a.avi,{row}" for row in counts]
    assert "line 1, red: 1 in, 0 out" in result.out
    rows = [row.split(",") for row in table("r.csv")[1:]]
    assert len({(row[4], row[-1]) for row in rows}) == 2 and rows[-1][1:3] == ["60", "5.9"]
    assert cv2.VideoCapture("seen.mp4").get(cv2.CAP_PROP_FRAME_COUNT) == 60

    for number, pixels in enumerate(traffic()):
        Path("frames").mkdir(exist_ok=True)
        Image.fromarray(pixels).save(f"frames/{number}.png")
    project.run(f"{DETECT} frames a.avi {flags}")
    assert table("n.csv")[1:] == [f"{x},{row}" for x in ("frames", "a.avi") for row in counts]


def test_an_interrupted_run_leaves_whole_tables(project, blobs, monkeypatch):
    clip("a.avi")
    present = Screen.present

    def interrupt(self, found, prompt):
        present(self, found, prompt)
        assert Path("r.csv").read_bytes().endswith(b"\n")  # as a kill would leave it
        if found.frame == 50:
            os.kill(os.getpid(), signal.SIGINT)

    monkeypatch.setattr(Screen, "present", interrupt)
    result = project.run(f"{DETECT} a.avi -out r.csv -line 0,60,160,60 -counts n.csv")
    assert result.status == 130 and table("r.csv")[-1].startswith("a.avi,50,")
    assert "a.avi,line 1,red,1,0" in table("n.csv")


def test_detector_takes_every_source(blobs):
    detector = darknetpy.Detector("tiny.weights")
    pixels = scene((0, 10, RED), (90, 20, GREEN))
    Path("p").mkdir()
    pillow_heif.from_pillow(Image.fromarray(pixels)).save("p/a.HEIC", chroma=444)
    Path("p/b.DNG").write_text("raw")
    with pytest.warns(UserWarning, match=r"cannot be read: 1, the first p.b\.DNG"):
        (from_folder,) = detector("p")
    for found in (
        from_folder,
        *detector(["p/a.HEIC", Image.fromarray(pixels).convert("P")]),
        detector(cv2.cvtColor(pixels, cv2.COLOR_RGB2BGRA), bgr=True),
    ):
        assert found.pixel_boxes.tolist() == [[0, 10, 18, 26], [88, 20, 108, 36]]
        assert found.names == ["red", "=green"] and found.crops()[0][8, 8].argmax() == 0
    frames = traffic()
    line = Line(0, 60, 160, 60)
    results = detector(frames, track=True)
    line.update(next(results))
    assert next(frames) is not None  # which the detector has not taken yet
    for found in results:
        line.update(found)
    assert line.counts == {"red": (1, 0), "=green": (0, 1)}


def test_detections_are_indexed_filtered_and_shown(blobs):
    pixels = scene((0, 10, RED), (50, 50, RED), (90, 20, GREEN))
    found = darknetpy.Detector("tiny.weights")(pixels)
    assert [each.name for each in found] == ["red", "red", "=green"] and found.counts["red"] == 2
    assert found[-1].names == found["=green"].names == found[found.classes == 1].names == ["=green"]
    assert [len(found[index]) for index in (slice(2), [0, 2], [], ["red", "dog"])] == [2, 2, 0, 2]
    assert found[2].rows()[0]["name"] == "=green" and "2 red" in repr(found)
    assert np.array_equal(found.crops()[1], pixels[50:66, 48:68])
    assert np.array_equal(found.plot(), found.plot(bgr=True)[..., ::-1])
    assert (found.plot() != pixels).any() and found._repr_jpeg_().startswith(b"\xff\xd8")


def test_a_project_is_one_argument_and_runs_as_it_was_trained(project):
    project.train("-tile -set max_batches=1")
    detect = f"{IMAGE} -thresh .01 -out out.json"

    def objects(model):
        assert project.run(f"detect {model} {detect}").status == 0
        return json.loads(Path("out.json").read_text())[0]["objects"]

    weights = "backup/tiny_final.weights"
    tiled = objects(f"tiny.cfg {weights} -tile -names shapes.names")
    assert objects(".") == objects(f"tiny.cfg {weights}") == objects(weights) == tiled
    assert len(objects(". -set tile=0")) < len(tiled) / 4


def test_an_export_needs_no_torch_and_its_classes_go_by_name(project):
    assert project.run(f"export {FILES} -names shapes.names").status == 0
    Path("turned.names").write_text("triangle\nsquare\ncircle")
    Path("turned.data").write_text("names = turned.names")
    project.run(f"detector test turned.data tiny.onnx {IMAGE} -out turned.json")
    absent = "torch matplotlib filelock bs4 lxml yaml jinja2 PIL pillow_heif"
    script = f"""
import sys
sys.modules.update(dict.fromkeys({absent.split()}))
from darknetpy.cli.device import main
assert main("detect tiny.onnx {IMAGE} -out own.json".split()) == 0
assert main("detect tiny.onnx a.avi -line 0,60,160,60 -counts n.csv".split()) == 0
assert main("detect {FILES} {IMAGE}".split()) == 2
"""
    clip("a.avi")
    package = {"PYTHONPATH": str(Path(darknetpy.__file__).parents[1])}
    subprocess.run([sys.executable, "-c", script], check=True, env=os.environ | package)
    own, turned = (
        json.loads(Path(x).read_text())[0]["objects"] for x in ("own.json", "turned.json")
    )
    pairs = [sorted((x["confidence"], x["name"]) for x in objects) for objects in (own, turned)]
    assert pairs[0] == pairs[1] != [] and len(table("n.csv")) == 4
    assert {x["class_id"] for x in turned if x["name"] == "circle"} == {2}


def test_a_variance_just_under_zero_loads(project):
    values = read_weights("tiny.weights").values.copy()
    for variance, status in (-7e-44, 0), (-0.01, 1):
        values[3 * 8] = variance
        save_weights(Path("tiny.weights"), Weights(0, values))
        assert project.run(f"{DETECT} {IMAGE}").status == status


@pytest.mark.parametrize("name", ["mine.png", "mine.jpg"])
def test_a_picture_replaces_only_our_own(project, name):
    for _ in range(2):
        darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot=name)
    Image.open(name).convert("RGB").save(name, comment=b"")
    with pytest.raises(darknetpy.FileError, match="not a picture that darknetpy drew"):
        darknetpy.calc_anchors("shapes.data", "tiny.cfg", plot=name)


@pytest.mark.parametrize(
    ("address", "shown"),
    [
        ("rtsp://me:se/c@ret@cam:554/live/1", "rtsp://cam:554/live/1"),
        ("http://cam/video.cgi?user=me&password=se@cret", "http://cam/video.cgi"),
        ("http://cam/video?secret", "http://cam/video"),
        ("rtsp://cam/user=me_password=secret_channel=1.sdp", "rtsp://cam/"),
        ("rtmp://host/live/secret_1234_abcdefgh", "rtmp://host/live/..."),
    ],
)
def test_an_address_loses_its_secrets(address, shown):
    assert without_secrets(f"cannot open {address} now") == f"cannot open {shown} now"


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-out r.xlsx", "writes .csv or .json"),
        ("-out mine.csv", "is not a table of detections"),
        ("-out r.csv -counts r.csv", "two flags"),
        ("-classes rd", "Did you mean red?"),
        ("-line 1,2,3", "a line is x,y,x,y"),
        ("-zone a,b", "expected pixels"),
        ("a.mp4 b.mp4 -out_filename s.mp4", "saves one video"),
    ],
)
def test_a_mistake_gets_one_message(project, flags, message):
    Path("mine.csv").write_text("source,price\n")
    result = project.run(f"{DETECT} {IMAGE} {flags}")
    assert result.status != 0 and result.err.count("error: ") == 1 and message in result.err

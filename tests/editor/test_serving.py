"""The editor's server, without a browser."""

import hashlib
import json
import shutil
import time
from pathlib import Path

import cv2
import numpy as np
import pytest

import darknetpy
from darknetpy.api.reviewing import review
from darknetpy.editor import server
from darknetpy.editor.learning import Round, has_levelled_off
from darknetpy.project.project import Project
from darknetpy.system import child

BOX = {"name": "b", "box": [0.5, 0.5, 0.2, 0.2]}


class Client:
    def __init__(self, app):
        self.http = app.test_client()
        self.root = next(x.rule for x in app.url_map.iter_rules() if x.defaults)

    def get(self, path):
        return self.http.get(f"{self.root}api/{path}").json

    def post(self, path, **body):
        return self.http.post(f"{self.root}api/{path}", json=body)

    def keys(self):
        return [image["key"] for image in self.get("images")]

    def save(self, key, base=None, **changes):
        body = (base or self.get(f"images/{key}")) | changes
        return self.http.put(f"{self.root}api/images/{key}", json=body)


@pytest.fixture
def start(monkeypatch):
    def start(*arguments, **keywords):
        apps = []
        monkeypatch.setattr(server, "serve", lambda app, _: apps.append(app))
        review(*arguments, **keywords, show=False)
        return Client(*apps)

    return start


@pytest.fixture
def client(photos, start):
    return start("photos", "p", names=["a", "b"], automatic=False)


def test_only_the_printed_address_is_answered(client):
    state = f"{client.root}api/state"
    assert client.http.get(state, headers={"Origin": "http://localhost"}).status_code == 200
    for path, headers in [
        ("/", {}),
        ("/wrong/api/state", {}),
        (state, {"Host": "example.invalid"}),
        (state, {"Origin": "http://example.invalid"}),
        (state, {"Origin": "http://localhost:1"}),
    ]:
        assert client.http.get(path, headers=headers).status_code == 403
    for path in "..%2Fserver.py", "api/images/..%2F..%2Fobj.data/picture", "api/images/x/picture":
        assert client.http.get(client.root + path).status_code in (404, 422)


def test_a_stale_save_is_refused_and_a_repeated_one_is_not(client):
    key = client.keys()[0]
    base = client.get(f"images/{key}")
    for _ in range(2):
        assert client.save(key, base, boxes=[BOX], is_done=True).status_code == 200
    assert client.save(key, base, boxes=[]).status_code == 409
    assert len(Project("p").images()) == 1
    assert client.save(key, is_done=False).json["boxes"] == [BOX]
    assert Project("p").images() == []


@pytest.mark.parametrize("box", [[0.5, 0.5, 0, 0.2], [0.5, 0.5, 9, 0.2], ["nan"] * 4, [0.5]])
def test_what_is_not_a_box_is_refused(client, box):
    assert client.save(client.keys()[0], boxes=[BOX | {"box": box}]).status_code in (400, 422)
    assert not list(Path("p/images").glob("*.txt"))


def test_unfinished_labels_follow_a_change_of_classes_and_keep_their_other_lines(client):
    image = client.get("images")[0]
    path = Path("p/images", image["name"]).with_suffix(".txt")
    path.write_text("# a note\n1 0.1 0.1 0.3 0.1 0.2 0.4\n")
    base = client.get(f"images/{image['key']}")
    darknetpy.classes("p", drop=["a"])
    assert client.save(image["key"], base, boxes=[*base["boxes"], BOX]).status_code == 200
    assert path.read_text().splitlines() == [
        "# a note",
        "0 0.1 0.1 0.3 0.1 0.2 0.4",
        "0 0.500000 0.500000 0.200000 0.200000",
    ]
    assert "'a'" in client.save(image["key"], boxes=[BOX | {"name": "a"}]).json["error"]


def test_an_image_counts_for_a_new_class_once_it_is_checked_again(client):
    key = client.keys()[0]
    client.save(key, boxes=[BOX], is_done=True)
    assert client.post("classes", name="c").json["names"] == ["a", "b", "c"]
    assert len(Project("p").unlabelled["c"]) == 1
    client.save(key, is_checked=True)
    assert Project("p").unlabelled == {}


def test_labels_that_are_added_finish_the_queued_photos(client):
    darknetpy.add("p", "shapes.data")
    assert [image["is_done"] for image in client.get("images")] == [True] * 12
    assert len(list(Path("p/images").glob("*.jpg"))) == 12
    darknetpy.undo("p")
    assert [image["is_done"] for image in client.get("images")] == [False] * 12


def test_a_video_gives_frames_that_differ_and_gives_them_once(photos, start):
    writer = cv2.VideoWriter("clip.avi", cv2.VideoWriter_fourcc(*"MJPG"), 30, (256, 256))
    for number in range(3):
        for _ in range(20):
            writer.write(cv2.imread(f"photos/valid_00{number}.jpg"))
    writer.release()
    assert len(start("clip.avi", "p").keys()) == 3
    shutil.copy("photos/train_000.jpg", "photos/copy.jpg")
    for path in Path("photos").glob("valid*"):
        path.unlink()
    for _ in range(2):
        assert len(start(["photos", "clip.avi"], "p").keys()) == 3 + 8
    sides = json.loads(Path("p/review/queue.json").read_text())["sides"]
    assert set(sides.values()) == {"train", "valid"}


def test_version_1_of_the_editors_files_is_read(photos, start):
    start("photos/train_000.jpg", "p", names=["a"])
    rejected = [{"kind": "missing", "box": [0.5, 0.5, 0.1, 0.1]}]
    rounds = [{"images": 8, "score": 0.5, "is_taken": True}]
    key = hashlib.sha256(b"images/train_000.jpg").hexdigest()[:16]
    Path("p/review/rejected").mkdir()
    for name, content in {
        "queue": {"sides": {"images/train_000.jpg": "valid"}, "videos": []},
        "rounds": {"rounds": rounds},
        f"rejected/{key}": {"rejected": rejected},
    }.items():
        Path(f"p/review/{name}.json").write_text(json.dumps({"version": 1, **content}))
    client = start("p")
    image = client.get(f"images/{key}")
    assert (image["side"], image["rejected"]) == ("valid", rejected)
    assert client.get("state")["rounds"] == rounds


def test_a_crop_shows_its_part_of_the_image(tmp_path, start):
    image = np.zeros((100, 200, 3), np.uint8)
    image[:50, 100:] = 0, 0, 255
    cv2.imwrite(str(tmp_path / "a.tif"), image)
    client = start(tmp_path / "a.tif", tmp_path / "p")
    path = f"{client.root}api/images/{client.keys()[0]}"
    whole, crop = (
        cv2.imdecode(np.frombuffer(client.http.get(f"{path}/{x}").data, np.uint8), 1)
        for x in ("picture", "crop?x=0.75&y=0.25&w=0.4&h=0.4")
    )
    assert np.array_equal(whole, image)
    assert np.allclose(crop, [0, 0, 255], atol=4)


def test_enough_finished_images_start_a_fit_whose_error_is_shown(client, monkeypatch):
    module = child.module
    monkeypatch.setattr(child, "module", lambda *words: module(*words, "-set", "batch"))
    assert "finished image" in client.post("jobs/fit").json["error"]
    client.post("automatic", is_automatic=True)
    for key in client.keys()[:8]:
        assert client.get("state")["job"] is None
        client.save(key, boxes=[BOX], is_done=True)
    assert client.get("state")["job"]["name"] == "fit"
    while (state := client.get("state"))["job"]:
        time.sleep(0.05)
    assert "key=value" in state["failure"] and state["due_at"] == 16


@pytest.mark.parametrize(
    ("rounds", "expected"),
    [
        ([(8, 0.1), (16, 0.1)], False),
        ([(54, 0.8), (60, 0.8)], False),
        ([(54, 0.7), (81, 0.8)], False),
        ([(36, 0.5), (54, 0.8), (81, 0.805)], True),
    ],
)
def test_labels_stop_helping_when_half_as_many_again_gain_nothing(rounds, expected):
    assert has_levelled_off([Round(*x, True) for x in rounds]) == expected

"""The editor as a person uses it: a real server, and a real browser."""

import json
from pathlib import Path

import numpy as np
import pytest
from browser import AWKWARD_NAMES, AWKWARD_STEM, chromium
from editing import Page, serving
from selenium.webdriver import Keys

import darknetpy
from darknetpy.inference.found import Found
from darknetpy.inference.predictor import Predictor


@pytest.fixture(scope="module")
def window():
    with chromium() as window:
        yield window


@pytest.fixture(autouse=True)
def _leave_the_page(window):
    yield
    window.get("about:blank")


def label_file(page):
    return Path("p/images", page.text("#image-name")).with_suffix(".txt")


def holds(page, *rows, path=None):
    """Waits for the label file to have these boxes, to within a few pixels."""
    path = path or label_file(page)

    def is_saved():
        found = sorted(np.array(path.read_text().split(), float).reshape(-1, 5).tolist())
        return len(found) == len(rows) and np.allclose(found, sorted(rows), atol=0.008)

    page.wait(lambda: path.exists() and is_saved())


def press_in_russian(window, key, code, modifiers=0):
    event = {"type": "rawKeyDown", "key": key, "code": code, "modifiers": modifiers}
    window.execute_cdp_cmd("Input.dispatchKeyEvent", event)


def test_bare_photos_are_labelled_by_mouse_and_keys(photos, window):
    Path("photos/train_000.jpg").rename(f"photos/{AWKWARD_STEM}.jpg")
    with serving("photos", "-out", "p", "-manual") as server:
        page = Page(window, server.address)
        first = label_file(page)
        assert first.stem == AWKWARD_STEM.replace("#", "_")
        page.drag((0.1, 0.1), (0.3, 0.5))
        page.press(AWKWARD_NAMES[0], Keys.ENTER)
        holds(page, [0, 0.2, 0.3, 0.2, 0.4])
        page.drag((0.2, 0.3), (0.3, 0.4))
        holds(page, [0, 0.3, 0.4, 0.2, 0.4])
        page.drag((0.4, 0.6), (0.5, 0.8))
        resized = [0, 0.35, 0.5, 0.3, 0.6]
        holds(page, resized)

        page.drag((0.9, 0.9), (0.7, 0.7))
        page.press("c", "second", Keys.ENTER)
        holds(page, resized, [1, 0.8, 0.8, 0.2, 0.2])
        page.press("1")
        holds(page, resized, [0, 0.8, 0.8, 0.2, 0.2])
        page.press(Keys.DELETE)
        holds(page, resized)
        press_in_russian(window, "я", "KeyZ", modifiers=2)
        holds(page, resized, [0, 0.8, 0.8, 0.2, 0.2])
        page.press("y", holding=Keys.CONTROL)
        holds(page, resized)

        page.press("ww")
        page.wait(lambda: page.find("#stage img").rect["y"] < 0)
        page.drag((0.55, 0.4), (0.65, 0.6))
        holds(page, resized, [0, 0.6, 0.5, 0.1, 0.2])
        assert Path("p/train.txt").read_text() == ""

        page.press(Keys.ENTER)
        page.wait(lambda: label_file(page) != first)
        second = label_file(page)
        page.press(Keys.ENTER)
        page.expect("#messages", "no boxes")
        press_in_russian(window, "и", "KeyB")
        page.expect("#done-count", "2 of 12")
        page.saved()
        listed = Path("p/train.txt").read_text().splitlines()
        assert listed == [f"images/{x.stem}.jpg" for x in (first, second)]
        assert second.read_text() == ""
        assert AWKWARD_NAMES[0] in page.text("#classes")
        assert not window.execute_script("return window.hacked")


def test_two_tabs_and_a_killed_server_lose_nothing(photos, window):
    boxes = [[0, x, 0.2, 0.1, 0.2] for x in (0.15, 0.35, 0.55, 0.75)]
    draws = [((x - 0.05, 0.1), (x + 0.05, 0.3)) for _, x, *_ in boxes]
    with serving("photos", "-out", "p", "-names", "a,b", "-manual") as server:
        page = Page(window, server.address)
        path = label_file(page)
        first = window.current_window_handle
        window.switch_to.new_window("tab")
        other = Page(window, server.address)
        other.drag(*draws[0])
        holds(page, boxes[0])
        other.saved()
        server.kill()
        server.wait()
        # Each tab now edits without knowing of the other.
        other.drag(*draws[1])
        other.expect("#saving", "1 image not saved")
        other.expect("#messages", "darknetpy review")
        window.close()
        window.switch_to.window(first)
        page.drag(*draws[2])
        page.expect("#saving", "not saved")
    path.write_text(path.read_text() + " ".join(map(str, boxes[3])))
    darknetpy.classes("p", add=["c"])

    with serving("p", "-manual") as again:
        assert again.address == server.address
        page.expect("dialog[open]", "while you added 1 box")
        page.press(Keys.ENTER)
        holds(page, boxes[0], *boxes[2:])
        page.saved()
        window.refresh()  # which takes over what the closed tab could not save
        page.expect("dialog[open]", "another tab or program added 2 boxes")
        page.find("button[value=both]").click()
        holds(page, *boxes, path=path)


def test_two_rounds_of_findings(project, window, monkeypatch):
    assert project.run("init shapes.data -out p -model tiny.cfg -recipe darknet").status == 0
    darknetpy.load("tiny.cfg").save("tiny.weights")
    right = np.float32([[i % 3, x, 0.3, 0.15, 0.2] for i, x in enumerate((0.1, 0.3, 0.6, 0.85))])
    seen = Found(right[:, 1:], np.full(4, 0.8, np.float32), right[:, 0].astype(int), (64, 64))
    monkeypatch.setattr(Predictor, "detect_many", lambda _, images, __: [seen] * len(images))
    paths = sorted(Path("p/images").glob("*.txt"))
    extra = [1, 0.5, 0.8, 0.1, 0.1]
    flawed = [right[1:], [*right, extra], [[2, *right[0, 1:]], *right[1:]], right[:3]]
    for path, rows in zip(paths, flawed + [right] * len(paths), strict=False):
        np.savetxt(path, rows, "%g")
    assert len(darknetpy.audit("p", "tiny.cfg", "tiny.weights")) == 4

    with serving("p") as server:
        page = Page(window, server.address)
        page.expect("#shown-count", "4 of 4")
        page.find("#finding-kind [value=spurious]").click()
        page.expect("#confirm-words", "Delete")
        page.press(Keys.ESCAPE, "x")
        page.expect("#shown-count", "0 of 3")
        page.find("#finding-kind [value=wrong_class]").click()
        page.expect("#question", "Is this circle?")
        page.press(Keys.ESCAPE, Keys.ENTER)
        holds(page, *right.tolist(), path=paths[2])
        page.saved()

        np.savetxt(paths[4], right[:3], "%g")
        assert [x.kind for x in darknetpy.audit("p", "tiny.cfg", "tiny.weights")] == ["missing"] * 3
        page.find("#finding-kind [value='']").click()
        page.press(Keys.ESCAPE, "g")
        page.expect("#confirm-words", "Accept 3")
        card = page.find(f".card[title*={paths[3].stem}]")
        card.click()
        page.expect("#confirm-words", "Accept 2, reject 1")
        page.press(Keys.ENTER)
        page.expect("#grid", "Nothing is left")
        for path in paths[0], paths[4]:
            holds(page, *right.tolist(), path=path)
        page.saved()
    holds(page, *right.tolist(), extra, path=paths[1])
    holds(page, *right[:3].tolist(), path=paths[3])
    assert darknetpy.audit("p", "tiny.cfg", "tiny.weights") == []


def test_the_pretrained_models_boxes_count_only_once_confirmed(
    shared, tmp_path, window, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    flags = "-out", "p", "-names", "Dog,unicorn,bicycle", "-pretrained", shared / "models"
    with serving(shared / "photos/dog.jpg", *flags) as server:
        page = Page(window, server.address)
        page.expect("#image-badges", "2 unconfirmed")
        assert not label_file(page).exists()
        page.drag((0.6, 0.5))
        page.press(Keys.DELETE)
        page.expect("#image-badges", "1 unconfirmed")
        page.saved()
        window.refresh()
        page.expect("#image-badges", "1 unconfirmed")
        page.press(Keys.ENTER)
        page.wait(Path("p/train.txt").read_text)
        label, *box = map(float, label_file(page).read_text().split())
        assert label == 0 and np.allclose(box, [0.29, 0.65, 0.25, 0.57], atol=0.06)
    assert json.loads(next(Path("p/review/rejected").iterdir()).read_text())["rejected"]

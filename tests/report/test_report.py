"""report.html, and the advice in it."""

import re
from pathlib import Path

import bs4
import numpy as np
import pytest
from browser import AWKWARD_NAMES, AWKWARD_STEM, chromium
from scripted import holdout, scripted
from untrained import ALL_FILES, write_weights

import darknetpy
from darknetpy.dataset.listing import label_of
from darknetpy.evaluation.assessment import assess
from darknetpy.report.advice import suggestions
from darknetpy.report.page import write_report

PLACES = [(x, y) for x in (0.2, 0.5, 0.8) for y in (0.2, 0.5, 0.8)]


def scene(side=0.2):
    return [[place % 2, x, y, side, side] for place, (x, y) in enumerate(PLACES)]


def sure(boxes):
    return [[*box, 0.9] for box in boxes]


def assessed(folder, truths, rows, training_rows=None, training_truths=None):
    """Six images to validate on, and six that it trained on."""
    trained = training_truths or truths
    all_rows = [rows] * 6 + [training_rows or sure(trained)] * 6
    predictor, both = scripted(folder, [truths] * 6 + [trained] * 6, all_rows, side=200)
    is_valid = np.arange(12) < 6
    return assess(
        predictor, holdout(both.only(is_valid), ["cat", "dog"], both.only(~is_valid)), tune=True
    )


def titles(assessment):
    return [step.title for step in suggestions(assessment, None)]


def test_the_advice_follows_the_mistakes(tmp_path):
    def advice(truths, rows):
        return titles(assessed(tmp_path, truths, rows, rows))

    boxes = scene()
    assert advice(boxes, sure(boxes)) == []
    assert advice(boxes, sure(boxes[:5])) == ["Train for longer, or a larger model"]
    assert titles(assessed(tmp_path, boxes, sure(boxes[:5]))) == ["Label more images"]
    mixed = scene(0.05)[:4] + boxes[4:]
    assert advice(mixed, sure(boxes[4:]))[0] == "Show it the small objects larger"
    swapped = [[1, *boxes[0][1:]], *boxes[1:]]
    assert advice(boxes, sure(swapped))[0] == "Tell “cat” from “dog”"
    loose = [[0, 0.2, 0.2, 0.1, 0.1], *boxes[1:]]
    assert advice(boxes, sure(loose))[0] == "Tighten the boxes"
    assert advice(boxes[2:], [[*boxes[0], 0.99], *sure(boxes[2:])])[0] == "Look for missing labels"
    rare = assessed(tmp_path, boxes, sure(boxes[::2]), None, [*boxes[::2], boxes[1]])
    assert "Add examples of “dog”" in titles(rare)


def test_a_gain_is_what_the_cure_gives(tmp_path):
    boxes = scene()
    rows = sure([[1, *boxes[0][1:]], *boxes[1:]])
    result = assessed(tmp_path, boxes, rows, rows)
    assert result.at_thresh.f1 + suggestions(result, None)[0].gain == pytest.approx(1)


@pytest.mark.parametrize("truths, rows", [([], []), (scene(), []), (scene(), sure(scene()))])
def test_nothing_labelled_nothing_found_and_nothing_wrong(tmp_path, truths, rows):
    choices = [("416 <wide>", "boxes & photos are small")]
    write_report(tmp_path / "report.html", assessed(tmp_path, truths, rows), "a title", choices)
    page = bs4.BeautifulSoup((tmp_path / "report.html").read_text(), "lxml")
    assert page.select_one("#score").text == ("100.0" if rows else "0.0" if truths else "–")
    assert [cell.text for cell in page.select("#choices td")] == list(choices[0])
    assert not re.search(r"\b(nan|inf|None)\b", page.main.text + str(page.select("polyline")))


def test_missing_labels_are_not_blamed_on_training(tmp_path):
    boxes = scene()
    rows = [[*box, 0.3 + 0.01 * (place % 3)] for place, box in enumerate(boxes)]
    result = assessed(tmp_path, boxes[3:], rows, rows)
    first = suggestions(result, None)[0]
    assert "audit" in first.command and result.at_thresh.f1 + first.gain == pytest.approx(1)


def test_the_figures_agree_and_no_folder_is_named(tmp_path):
    boxes = scene()
    result = assessed(tmp_path, boxes, sure([*boxes[:5], [0, *boxes[5][1:]]]))
    choices = [
        (f"training on from {tmp_path}/my work/model.weights", r"from C:\Users\Ann Lee\a.conv.9"),
        ("batches of 8", "1/2 of them, in and/or out"),
    ]
    write_report(tmp_path / "report.html", result, "a title", choices, iterations=1321)
    text = (tmp_path / "report.html").read_text()
    page = bs4.BeautifulSoup(text, "lxml")

    def column(table, place):
        return [float(row.select("td")[place].text) for row in page.select(f"#{table} tr")[1:]]

    score = float(page.select_one("#score").text)
    assert np.mean(column("classes", 2)) == pytest.approx(score, abs=0.1)
    assert sum(column("classes", 3)) == sum(column("sizes", 3)) == sum(column("counts", 5)) == 54
    assert sum(column("classes", 4)) == sum(column("sizes", 2)) == 30
    assert sum(column("counts", 4)) == 30 + sum(column("classes", 5)) == 36
    assert page.select_one("#worst").text == "dog" and tmp_path.name not in text
    assert [cell.text for cell in page.select("#choices td")] == [
        *("training on from model.weights", "from a.conv.9"),
        *choices[1],
    ]
    assert "1,321" in page.select_one("#iterations").text


def test_the_report_replaces_only_a_report(project):
    write_weights()
    for _ in range(2):
        assert project.run(f"detector map {ALL_FILES} -report new/report.html").status == 0
    Path("mine.html").write_text("<!doctype html>")
    result = project.run(f"detector map {ALL_FILES} -report mine.html")
    assert "is not a report" in result.err and Path("mine.html").read_text() == "<!doctype html>"


def test_awkward_names_stay_text_in_a_browser(project):
    Path("shapes.names").write_text("\n".join(AWKWARD_NAMES))
    first, *rest = Path("valid.txt").read_text().split()
    Path(label_of(first)).rename(Path(label_of(first)).with_stem(AWKWARD_STEM))
    image = Path(first).rename(Path(first).with_stem(AWKWARD_STEM))
    Path("valid.txt").write_text("\n".join([str(image), *rest]))
    project.train("-map")
    files = "shapes.data", "tiny.cfg", "backup/tiny_best.weights"
    figures = darknetpy.evaluate(*files, coco=True, report="report.html", device="cpu")

    with chromium() as window:
        window.get(Path("report.html").resolve().as_uri())

        def texts(selector):
            query = "return [...document.querySelectorAll(arguments[0])].map(x => x.textContent)"
            return window.execute_script(query, selector)

        assert sorted(texts("#classes bdi")) == sorted(AWKWARD_NAMES)
        assert image.name in texts("figcaption bdi")
        assert texts("img, script, #hacked") == []
        assert texts("#ap50") == [f"{100 * figures.coco.ap50:.1f}"]
        assert texts("#curves h3")[:2] == ["Loss", "mAP during training"]
        decode = (
            "return Promise.all([...document.querySelectorAll('image')].map(async x => {"
            "const i = new Image(); i.src = x.href.baseVal; await i.decode(); return i.width}))"
        )
        assert min(window.execute_script(decode)) > 0
        phone = {"width": 360, "height": 800, "deviceScaleFactor": 1, "mobile": False}
        window.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", phone)
        edges = "[...document.querySelectorAll('td')].map(x => x.getBoundingClientRect().right)"
        assert max(window.execute_script(f"return {edges}")) <= 360
        assert window.execute_script("return document.documentElement.scrollWidth <= innerWidth")

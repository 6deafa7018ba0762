import json

import numpy as np

from darknetpy.evaluation.submission import write_coco
from darknetpy.formats.coco_ids import CocoFile, place_of
from darknetpy.inference.found import Found

SOURCES = [
    CocoFile("train.json", [1, 2], {place_of("a.jpg"): 5}),
    CocoFile("val.json", [9, None], {place_of("b.jpg"): 'say "b"'}),
]


def ids_written(tmp_path, images):
    boxes = np.full((2, 4), 0.5, np.float32)
    found = Found(boxes=boxes, scores=np.ones(2), classes=np.arange(2), size=(100, 100))
    (path,) = write_coco([(x, found) for x in images], "xy", f"{tmp_path}/results", SOURCES)
    return [(x["image_id"], x["category_id"]) for x in json.loads(path.read_text())]


def test_each_image_has_its_own_files_ids_and_a_new_one_has_unused_ones(tmp_path):
    ids = ids_written(tmp_path, ["b.jpg", "a.jpg", "5.jpg"])
    assert ids == [('say "b"', 9), ('say "b"', 10), (5, 1), (5, 2), (6, 9), (6, 10)]


def test_a_list_of_other_images_keeps_the_categories(tmp_path):
    assert ids_written(tmp_path, ["test/000123.jpg"]) == [(123, 1), (123, 2)]

import base64
import json
import os
import shutil
from pathlib import Path

import exports
import numpy as np
from exports import put
from imported import NAMES, assert_same, read_back, write_image


def test_labelmes_shapes(init, pictures):
    exports.labelme(Path("s"), pictures, NAMES)
    shapes = [
        {"label": "no", "shape_type": "circle", "points": [[50, 50], [56, 58]]},
        {"label": "no", "points": [[1, 2], [9, 2], [5, 8]], "group_id": 0},
        {"label": "no", "points": [[21, 2], [29, 2], [25, 18]], "group_id": 0},
        {"label": "nose", "shape_type": "point", "points": [[5, 5]]},
        {"label": "__ignore__", "points": [[1, 2], [9, 2], [5, 8]]},
    ]
    put(Path("s/json/p2.json"), json.dumps({"shapes": shapes}))
    out = init("s")
    assert "points and lines: 1" in out and "marked to be ignored: 1" in out
    boxes = [(1, 40, 40, 60, 60), (1, 1, 2, 29, 18)]
    np.testing.assert_allclose(read_back()[1]["p2.jpg"][1], boxes, atol=0.01)


def test_embedded_images_are_kept_in_the_project(init, pictures):
    exports.labelme(Path("s"), pictures, NAMES)
    shutil.rmtree("s/pictures")
    write_image("p0.jpg")  # a namesake outside the dataset
    for picture in pictures:
        path = Path(f"s/json/{picture.path.stem}.json")
        data = base64.b64encode(picture.path.read_bytes()).decode()
        path.write_text(json.dumps(json.loads(path.read_text()) | {"imageData": data}))
    assert "only inside their JSON file: 10" in init("s")
    shutil.rmtree("s")
    os.rename("project", "moved")
    assert_same(read_back("moved")[1], pictures, has_split=False)
    assert Path("moved/images/p0.jpg").read_bytes() == pictures[0].path.read_bytes()

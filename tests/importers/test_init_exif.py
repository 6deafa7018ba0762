import json
from pathlib import Path

import cv2
import exports
import numpy as np
import pytest
from exports import put
from imported import NAMES, labels, read_back, write_image
from PIL import Image


@pytest.mark.parametrize("orientation", [5, 6, 7, 8])
def test_boxes_from_before_an_exif_rotation_follow_the_pixels(init, pictures, orientation):
    exports.cvat_voc(Path("s"), pictures, NAMES)
    pixels, exif = np.zeros((120, 200), np.uint8), Image.Exif()
    pixels[10:40, 20:80], exif[0x112] = 255, orientation
    Path("s/JPEGImages/p0.jpg").unlink()
    Image.fromarray(pixels).save("s/JPEGImages/p0.jpg", exif=exif)
    picture = pictures[0]._replace(boxes=[(0, 20, 10, 80, 40)])
    put(Path("s/Annotations/p0.xml"), exports.voc_xml(picture, NAMES))
    assert "before their EXIF rotation: 1" in init("s")
    x, y, w, h = cv2.boundingRect(cv2.imread("s/JPEGImages/p0.jpg", cv2.IMREAD_GRAYSCALE) // 128)
    np.testing.assert_allclose(read_back()[1]["p0.jpg"][1], [(0, x, y, x + w, y + h)], atol=0.01)


def phone_photos(annotations, orientations=(6,), **more):
    """Stored as 100 x 60, which is the size that the file states."""
    images = []
    for number, orientation in enumerate(orientations):
        write_image(f"s/{number}.jpg", orientation=orientation)
        images.append({"id": number, "file_name": f"{number}.jpg", "width": 100, "height": 60})
    content = {
        "images": images,
        "annotations": [{"image_id": 0, "category_id": 0} | x for x in annotations],
        "categories": [{"id": 0, "name": "cat"}],
    }
    put(Path("s/boxes.json"), json.dumps(content | more))


@pytest.mark.parametrize("orientation", [6, 8])
def test_label_studio_labels_upright_and_states_the_stored_size(init, orientation):
    # It scales a box by the upright size, and a polygon by the stated one.
    polygon = {"bbox": [10, 6, 40, 24], "segmentation": [[10, 6, 50, 6, 50, 30]]}
    annotations = [{"bbox": [6, 10, 24, 40], "segmentation": []}, polygon]
    phone_photos(annotations, [orientation], info={"contributor": "Label Studio"})
    assert "labelled upright" in init("s -valid 0")
    assert labels("0") == [[0, 0.3, 0.3, 0.4, 0.4]] * 2


def test_a_box_that_fits_only_the_upright_image_speaks_for_the_others(init):
    phone_photos([{"bbox": [6, 10, 24, 40]}, {"bbox": [0, 50, 30, 50]}])
    init("s -valid 0")
    assert labels("0") == [[0, 0.3, 0.3, 0.4, 0.4], [0, 0.25, 0.75, 0.5, 0.5]]


def test_a_tool_that_ignores_exif_ignores_half_turns_too(init):
    phone_photos([{"bbox": [0, 0, 50, 30]}], [3, 6])
    init("s -valid 0")
    assert labels("0") == [[0, 0.75, 0.75, 0.5, 0.5]]


@pytest.mark.parametrize("row", ["a.jpg,50,0,100,30,cat", "a.jpg,200,120,cat,100,0,200,60"])
def test_stored_pixels_with_no_size_or_another(init, row):
    write_image("s/a.jpg", orientation=6)
    put(Path("s/b.csv"), [row])
    init("s -valid 0")
    assert labels("a") == [[0, 0.75, 0.75, 0.5, 0.5]]

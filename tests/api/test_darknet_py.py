"""darknetpy.darknet, against what Darknet itself finds."""

import json

import cv2
import numpy as np
import pytest
from untrained import write_weights

from darknetpy import UsageError, darknet


def test_a_photo_gives_darknets_boxes(shared, monkeypatch):
    monkeypatch.chdir(shared / "yolo-fastest")
    files = "yolo-fastest-1.1.cfg", "coco.data", "yolo-fastest-1.1.weights"
    network, names, _ = darknet.load_network(*files, batch_size=1)
    with open("expected.json") as file:
        frame = json.load(file)[0]
    image = darknet.load_image(frame["filename"].encode(), 0, 0)
    found = darknet.detect_image(network, names, image, thresh=0.25)
    best = max(frame["objects"], key=lambda x: x["confidence"])
    name, confidence, box = found[-1]
    assert (name, float(confidence)) == (
        best["name"],
        pytest.approx(100 * best["confidence"], abs=0.2),
    )
    relative = np.divide(box, [image.w, image.h] * 2)
    assert relative == pytest.approx(list(best["relative_coordinates"].values()), abs=2e-3)


def test_the_usual_program(project, capsys):
    write_weights()
    network, names, colours = darknet.load_network("tiny.cfg", "shapes.data", "tiny.weights")
    size = darknet.network_width(network), darknet.network_height(network)
    frame = cv2.resize(cv2.imread("images/valid_000.jpg"), size)
    image = darknet.make_image(*size, 3)
    darknet.copy_image_from_bytes(image, frame.tobytes())
    found = darknet.detect_image(network, names, image, thresh=0.25)
    assert 0 < len(found) < len(darknet.detect_image(network, names, image, thresh=0.25, nms=0))
    assert [x[1] for x in found] == sorted(x[1] for x in found) and list(colours) == names
    assert (darknet.draw_boxes(found, frame.copy(), colours) != frame).any()

    darknet.print_detections([("cat", "9.5", (10, 20, 5, 7))], coordinates=True)
    place = "(left_x: 10   top_y:  20   width:   5   height:  7)"
    assert capsys.readouterr().out == f"\nObjects:\ncat: 9.5%    {place}\n"
    assert darknet.bbox2points((10, 20, 4, 7)) == (8, 16, 12, 24)
    with pytest.raises(UsageError, match="Resize the frame"):
        darknet.copy_image_from_bytes(image, b"too few")
    darknet.free_image(image)
    darknet.free_network_ptr(network)
    with pytest.raises(UsageError, match="freed"):
        darknet.detect_image(network, names, image)

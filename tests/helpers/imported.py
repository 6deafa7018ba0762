"""Reading back the projects that init makes."""

from pathlib import Path

import numpy as np
from PIL import Image

from darknetpy.dataset.lists import ImageLists
from darknetpy.formats.datafile import DataFile
from darknetpy.graph.graph import load_graph

NAMES = ["zebra", "no", "big ant"]  # out of the alphabet's order, and one that YAML reads as false
SIZE = 200, 120


def read_back(folder="project"):
    """As training reads it: the names, and each part's corners in pixels by image name."""
    project = ImageLists(
        DataFile(f"{folder}/obj.data"), load_graph(cfg_in(folder)).last_head.classes
    )
    parts = {"train": project.training(), "valid": project.validation().truths}
    project.settle(skip_bad=False)
    found = {}
    for part, dataset in parts.items():
        for index, image in enumerate(dataset.images):
            label, centre, size = np.split(dataset.boxes_of(index), [1, 3], axis=1)
            corners = np.hstack([centre - size / 2, centre + size / 2])
            found[Path(image).name] = (
                part,
                np.hstack([label, corners * np.tile(dataset.sizes[index], 2)]),
            )
    return project.names(), found


def cfg_in(folder):
    return str(next(Path(folder).glob("*.cfg")))


def assert_same(found, pictures, has_split=True):
    assert sorted(found) == sorted(picture.path.name for picture in pictures)
    for picture in pictures:
        part, boxes = found[picture.path.name]
        np.testing.assert_allclose(boxes, np.reshape(picture.boxes, (-1, 5)), atol=0.01)
        assert part == picture.part or not has_split


def labels(name, folder="project"):
    """An image's rows of class, x, y, w, h."""
    text = Path(folder, "images", f"{name}.txt").read_text()
    return [[round(float(x), 4) for x in line.split()] for line in text.splitlines()]


def write_image(path, size=(100, 60), orientation=None):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    exif = Image.Exif()
    if orientation:
        exif[0x112] = orientation
    pixels = np.random.default_rng(0).integers(0, 255, size[::-1], np.uint8)
    Image.fromarray(pixels).save(path, exif=exif)


def state_of(folder):
    """Each file's bytes and each link's target, but for the record of changes."""
    paths = (path for path in Path(folder).rglob("*") if ".undo" not in path.parts)
    return {
        str(path): path.readlink() if path.is_symlink() else path.read_bytes()
        for path in paths
        if path.is_symlink() or path.is_file()
    }

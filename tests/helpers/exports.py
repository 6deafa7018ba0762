"""Writes the same boxes as each labelling tool exports them, quirks included."""

import json
import os
from typing import NamedTuple


class Picture(NamedTuple):
    path: object
    size: tuple
    boxes: list  # class number, left, top, right, bottom in pixels
    part: str  # train or valid


def put(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text if isinstance(text, str) else "".join(f"{line}\n" for line in text))


def link(picture, folder):
    folder.mkdir(parents=True, exist_ok=True)
    os.symlink(picture.path, folder / picture.path.name)
    return folder / picture.path.name


def parts(pictures):
    return [(part, [x for x in pictures if x.part == part]) for part in ("train", "valid")]


def darknet_lines(picture):
    w, h = picture.size
    return [
        f"{label} {(x1 + x2) / 2 / w} {(y1 + y2) / 2 / h} {(x2 - x1) / w} {(y2 - y1) / h}"
        for label, x1, y1, x2, y2 in picture.boxes
    ]


def label_beside(picture, folder):
    put(link(picture, folder).with_suffix(".txt"), darknet_lines(picture))


def label_img(root, pictures, names):
    for picture in pictures:
        label_beside(picture, root)
    put(root / "classes.txt", names)


def yolo_mark(root, pictures, names):
    data = root / "x64/Release/data"
    for picture in pictures:
        label_beside(picture, data / "img")
    put(data / "train.txt", [f"x64/Release/data/img/{x.path.name}\r" for x in pictures])
    put(data / "obj.names", names)
    keys = ["train  = data/train.txt", "valid  = data/train.txt", "names = data/obj.names"]
    put(data / "obj.data", [f"classes= {len(names)}", *keys, "backup = backup/"])


def cvat_darknet(root, pictures, names):
    keys = []
    for subset, (_, chosen) in zip(("Train", "Validation"), parts(pictures), strict=True):
        for picture in chosen:
            label_beside(picture, root / f"obj_{subset}_data")
        put(root / f"{subset}.txt", [f"data/obj_{subset}_data/{x.path.name}" for x in chosen])
        keys.append(f"{subset} = data/{subset}.txt")
    put(root / "obj.names", names)
    put(root / "obj.data", [f"classes = {len(names)}", *keys, "names = data/obj.names"])


def roboflow_darknet(root, pictures, names):
    for picture in pictures:
        label_beside(picture, root / picture.part)
        put(root / picture.part / "_darknet.labels", "\n".join(names))
    put(root / "README.roboflow.txt", "This dataset was exported via roboflow.com")


def ultralytics(root, pictures, names):
    for picture in pictures:
        part = picture.part.replace("valid", "val")
        link(picture, root / "images" / part)
        if picture.boxes:
            put(root / "labels" / part / f"{picture.path.stem}.txt", darknet_lines(picture))
    keys = ["path: ../datasets/mine # root", "train: images/train", "val: images/val", "test:"]
    put(root / "data.yaml", [*keys, "names:", *(f"  {i}: {x}" for i, x in enumerate(names))])


def roboflow_ultralytics(root, pictures, names):
    for picture in pictures:
        link(picture, root / picture.part / "images")
        put(root / picture.part / "labels" / f"{picture.path.stem}.txt", darknet_lines(picture))
    keys = ["train: ../train/images", "val: ../valid/images", "test: ../test/images"]
    put(root / "data.yaml", [*keys, f"nc: {len(names)}", f"names: {list(names)}"])


def voc_xml(picture, names, filename=None, extra="", database="Unknown"):
    objects = "".join(
        f"<object><name>{names[label]}</name><difficult>0</difficult><bndbox><xmin>{x1}</xmin>"
        f"<ymin>{y1}</ymin><xmax>{x2}</xmax><ymax>{y2}</ymax></bndbox></object>\n"
        for label, x1, y1, x2, y2 in picture.boxes
    )
    return (
        f"<annotation>\n<filename>{filename or picture.path.name}</filename><size><width>"
        f"{picture.size[0]}</width><height>{picture.size[1]}</height></size>\n{objects}{extra}"
        f"<source><database>{database}</database></source></annotation>"
    )


def cvat_voc(root, pictures, names):
    for picture in pictures:
        link(picture, root / "JPEGImages")
        put(root / "SegmentationClass" / f"{picture.path.stem}.png", "a mask")
        put(root / "Annotations" / f"{picture.path.stem}.xml", voc_xml(picture, names))
    for subset, (_, chosen) in zip(("Train", "Validation"), parts(pictures), strict=True):
        put(root / f"ImageSets/Main/{subset}.txt", [x.path.stem for x in chosen])
    lines = [f"{name}:1,2,3::" for name in ("background", *names)]
    put(root / "labelmap.txt", ["# label:color_rgb:parts:actions", *lines])


def renamed_voc(root, pictures, names):
    """labelImg's files, renamed with their images after labelling."""
    for picture in pictures:
        image = link(picture, root / picture.part)
        put(image.with_suffix(".xml"), voc_xml(picture, names, pictures[0].path.name))
    items = (f"item {{\n id: {i + 1}\n name: '{name}'\n}}" for i, name in enumerate(names))
    put(root / "label_map.pbtxt", list(items))


def coco_json(pictures, categories, ids):
    images = [
        {"id": i, "file_name": x.path.name, "width": x.size[0], "height": x.size[1]}
        for i, x in enumerate(pictures)
    ]
    annotations = [
        {"image_id": i, "category_id": ids[label], "bbox": [x1, y1, x2 - x1, y2 - y1], "iscrowd": 0}
        for i, picture in enumerate(pictures)
        for label, x1, y1, x2, y2 in picture.boxes
    ]
    return json.dumps({"images": images, "annotations": annotations, "categories": categories})


def coco(root, pictures, names):
    ids = [3 * label + 1 for label in range(len(names))]  # COCO's own have gaps
    categories = [{"id": i, "name": x, "supercategory": x} for i, x in zip(ids, names, strict=True)]
    for folder, (_, chosen) in zip(("train2017", "val2017"), parts(pictures), strict=True):
        for picture in chosen:
            link(picture, root / folder)
        put(root / f"annotations/instances_{folder}.json", coco_json(chosen, categories[::-1], ids))
        put(root / f"annotations/captions_{folder}.json", '{"annotations": [{"image_id": 1}]}')


def roboflow_coco(root, pictures, names):
    categories = [{"id": 0, "name": "things", "supercategory": "none"}]
    categories += [{"id": i + 1, "name": x, "supercategory": "things"} for i, x in enumerate(names)]
    for part, chosen in parts(pictures):
        for picture in chosen:
            link(picture, root / part)
        text = coco_json(chosen, categories, range(1, len(names) + 1))
        put(root / part / "_annotations.coco.json", text)


def labelme(root, pictures, names):
    for picture in pictures:
        link(picture, root / "pictures")
        # A rectangle's points are in the order of the drag.
        shapes = [
            {"label": names[label], "points": [[x2, y1], [x1, y2]], "shape_type": "rectangle"}
            for label, x1, y1, x2, y2 in picture.boxes
        ]
        content = {"shapes": shapes, "imagePath": f"..\\pictures\\{picture.path.name}"}
        content |= {
            "imageData": None,
            "imageWidth": picture.size[0],
            "imageHeight": picture.size[1],
        }
        put(root / "json" / f"{picture.path.stem}.json", json.dumps(content))
    put(root / "labels.txt", ["__ignore__", "_background_", *names])


def retinanet(root, pictures, names):
    for part, chosen in parts(pictures):
        rows = []
        for picture in chosen:
            path = f"/home/someone/data/{link(picture, root / 'img').relative_to(root)}"
            rows += [
                ",".join(map(str, [path, *box, names[label]])) for label, *box in picture.boxes
            ] or [f"{path},,,,,"]
        put(root / f"{part}_annotations.csv", rows)
    put(root / "classes.csv", [f"{name},{i}" for i, name in enumerate(names)][::-1])


# Each with what init calls it, and whether it holds a split.
EXPORTS = {
    label_img: ("Darknet labels", False),
    yolo_mark: ("Yolo_mark", False),
    cvat_darknet: ("CVAT", True),
    roboflow_darknet: ("Roboflow", True),
    ultralytics: ("Ultralytics", True),
    roboflow_ultralytics: ("Ultralytics", True),
    cvat_voc: ("Pascal VOC", True),
    renamed_voc: ("Pascal VOC", True),
    coco: ("COCO", True),
    roboflow_coco: ("COCO", True),
    labelme: ("LabelMe", False),
    retinanet: ("keras-retinanet", True),
}

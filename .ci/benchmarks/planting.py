"""Planting label errors of the four kinds, and telling which findings are of them."""

from pathlib import Path

import numpy as np

from darknetpy.formats.labels import label_lines
from darknetpy.inference.found import ious

SHARE = 0.1
SHIFT = 0.25, 0.5  # of a box's size, along each axis


def label_files(project, split="train"):
    lines = (project / f"{split}.txt").read_text().splitlines()
    return [(project / line).with_suffix(".txt") for line in lines]


def read_boxes(path):
    return np.array(path.read_text().split(), np.float32).reshape(-1, 5)


def write_boxes(path, boxes):
    path.write_text("".join(f"{line}\n" for line in label_lines(np.reshape(boxes, (-1, 5)))))


def plant(project, seed):
    """Changes the training labels. Returns each error's file stem, kind, line and true box."""
    random = np.random.default_rng(seed)
    classes = len((project / "obj.names").read_text().splitlines())
    planted = []
    for path in label_files(project):
        boxes = read_boxes(path)
        rows = []
        for box in boxes:
            kind = random.integers(4) if random.random() < SHARE else None
            wrong = box.copy()
            if kind == 0:
                wrong[0] = (box[0] + random.integers(1, classes)) % classes
            elif kind == 2:
                wrong[1:3] += box[3:] * random.uniform(*SHIFT, 2) * random.choice([-1, 1], 2)
                wrong[1:3] = wrong[1:3].clip(0, 1)
            elif kind == 3:
                rows.append(box)
                wrong[1:3] = _empty_place(box, boxes, random)
            if kind != 1:
                rows.append(wrong)
            if kind is not None:
                name = ("wrong_class", "missing", "misplaced", "spurious")[kind]
                planted.append([path.stem, name, None if kind == 1 else len(rows), box.tolist()])
        write_boxes(path, rows)
    return planted


def _empty_place(box, boxes, random):
    places = random.uniform(box[3:] / 2, 1 - box[3:] / 2 + 1e-6, (20, 2)).astype(np.float32)
    tries = np.hstack([places, np.tile(box[3:], (20, 1))])
    return places[ious(tries, boxes[:, 1:]).max(axis=1).argmin()]


def first_verdicts(findings, planted):
    """For as many of an audit's findings as there are errors."""
    first = findings[: len(planted)]
    rows = [(Path(x.image).stem, x.line, x.proposal and x.proposal[1:]) for x in first]
    return are_planted(rows, planted) + [False] * (len(planted) - len(first))


def are_planted(findings, planted):
    """For findings as (file stem, line, proposed x, y, w, h). Each error counts once."""
    by_stem = {}
    for error in planted:
        by_stem.setdefault(error[0], []).append(error)
    verdicts = []
    for stem, line, box in findings:
        own = by_stem.get(stem, [])
        if line is None:
            gone = (x for x in own if x[1] == "missing")
            hits = [x for x in gone if ious(np.array([box]), np.array([x[3][1:]]))[0, 0] >= 0.5]
        else:
            hits = [x for x in own if x[2] == line]
        if hits:
            own.remove(hits[0])
        verdicts.append(bool(hits))
    return verdicts

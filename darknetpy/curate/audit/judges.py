"""One list of findings from the project's model and the folds' models.

A fold's model has not seen the label, but it is weak, and confuses classes that look alike. The
project's model tells them apart, but it repeats some wrong labels. So both have a say.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from darknetpy.curate.audit.findings import Finding
from darknetpy.curate.audit.ranking import LEAST_SCORE, SAME, rank
from darknetpy.curate.audit.survey import Survey
from darknetpy.inference.found import ious

LEAST_BOXES = 3  # of a class, for a fold's model to judge it
OWN_SHARE = 1 / 3  # of a score. So a label that the project's model repeats is still found


def judged(own: Survey, folds: Sequence[Survey]) -> list[Finding]:
    """The likeliest first. `own` is of every image, and there are two folds or none."""
    ours = _by_image(own)
    for fold, other in zip(folds, reversed(folds), strict=True):
        learnt = Counter(int(label) for boxes in other.labels for label in boxes[:, 0])
        theirs = _by_image(fold)
        for image in map(os.path.abspath, fold.images):
            able = [x for x in theirs[image] if not x.label or learnt[x.label[0]] >= LEAST_BOXES]
            ours[image] = list(_averaged(able, ours[image]))
    findings = (x for found in ours.values() for x in found if x.score >= LEAST_SCORE)
    return sorted(findings, key=lambda finding: -finding.score)


def _by_image(seen: Survey) -> defaultdict[str, list[Finding]]:
    """Each model's confidences are ranked on their own scale."""
    findings = defaultdict(list)
    for finding in seen.findings(rank(seen.labels, seen.found)) if seen.images else []:
        findings[finding.image].append(finding)
    return findings


def _averaged(unseen: list[Finding], own: list[Finding]) -> Iterator[Finding]:
    """Of one image. Where both suspect a label or an object, the fold says what is wrong."""
    left = dict(enumerate(own))
    by_line = {x.line: place for place, x in left.items()}
    missing = [place for place, x in left.items() if x.line is None]
    boxes = np.array([_proposed(own[place]) for place in missing], np.float32).reshape(-1, 4)
    for finding in unseen:
        place = by_line.get(finding.line)
        if finding.line is None and missing:
            overlaps = ious(np.array([_proposed(finding)], np.float32), boxes)[0]
            place = missing[overlaps.argmax()] if overlaps.max() > SAME else None
        second = None if place is None else left.pop(place, None)
        score = (1 - OWN_SHARE) * finding.score + OWN_SHARE * (second.score if second else 0)
        yield replace(finding, score=score)
    yield from (replace(x, score=OWN_SHARE * x.score) for x in left.values())


def _proposed(finding: Finding) -> tuple[float, ...]:
    assert finding.proposal is not None
    return finding.proposal[1:]

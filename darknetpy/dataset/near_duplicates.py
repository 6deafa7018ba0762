"""Telling an augmented copy from another photo, by the detail of their thumbnails."""

import cv2
import numpy as np
from numpy.typing import NDArray

from darknetpy.dataset.fingerprints import SIDE, Floats, is_textured, levelled
from darknetpy.formats.image import TURNS

FREQUENCIES = 20  # along each side, that the search for neighbours looks at
NEAR = 0.15  # a distance, which is 1 less the correlation
ALIGNED = 0.08  # the same after alignment, which brings any two nearer
CROWD = 6  # neighbours that differ from an image only in spots: they are a fixed camera's photos
ANGLES = (-10, -5, 0, 5, 10)  # in degrees, from which alignment starts
WORTH_ALIGNING = 0.25  # the correlation at the best of those


def descriptors(details: Floats) -> Floats:
    """Rows that do not change when an image is flipped or given a quarter turn."""
    upper = np.triu(np.ones((FREQUENCIES, FREQUENCIES), bool))
    rows = np.empty((len(details), FREQUENCIES**2), np.float32)
    for row, detail in zip(rows, details, strict=True):
        spectrum = np.abs(cv2.dct(detail)[:FREQUENCIES, :FREQUENCIES])
        larger, smaller = np.maximum(spectrum, spectrum.T), np.minimum(spectrum, spectrum.T)
        row[:] = np.where(upper, larger, smaller).ravel()
    return rows


def are_near(detail: Floats, others: Floats) -> NDArray[np.bool_]:
    """A fixed camera's photos all look alike, so among them a copy must be much the nearest."""
    turned = _turns(detail)
    flat = others.reshape(len(others), -1)
    correlations = _correlations(turned, flat)
    distances = 1 - correlations.max(axis=0)
    alike = distances < 0.5
    errors = np.sort(np.square(flat[alike] - turned[correlations.argmax(axis=0)[alike]]), axis=1)
    is_spotty = errors[:, -(SIDE**2) // 10 :].sum(axis=1) > 0.6 * errors.sum(axis=1)
    crowd = distances[alike][is_spotty]
    limit = min(NEAR, distances.max() / 6) if len(others) > 1 else NEAR / 30
    if not is_textured(detail):  # one large shape may be all that two such images share
        limit = min(limit, NEAR / 5)
    if len(crowd) >= CROWD:
        return np.asarray(distances <= min(limit, float(np.median(crowd)) / 3))
    is_near = np.asarray(distances <= limit)
    if is_textured(detail):
        tilted = np.concatenate([_turns(_tilted(detail, angle)) for angle in ANGLES])
        correlations = _correlations(tilted, flat)
        best = np.where(is_near, 0, correlations.max(axis=0))
        other = best.argmax()
        if best[other] >= WORTH_ALIGNING:
            start = tilted[correlations[:, other].argmax()].reshape(SIDE, SIDE)
            aligned = _aligned_distance(levelled(start), levelled(others[other]))
            is_near[other] = aligned <= min(limit, ALIGNED, distances[other] / 3)
    return is_near


def _correlations(first: Floats, second: Floats) -> Floats:
    # Not by @, whose threads cost many times more than so small a product.
    return np.asarray(np.einsum("ik,jk->ij", first, second), np.float32)


def _turns(detail: Floats) -> Floats:
    return np.array([turn.pixels(detail).ravel() for turn in TURNS])


def _tilted(detail: Floats, angle: float) -> Floats:
    matrix = cv2.getRotationMatrix2D(((SIDE - 1) / 2,) * 2, angle, 1)
    return np.asarray(cv2.warpAffine(detail, matrix, (SIDE, SIDE)), np.float32)


def _aligned_distance(first: Floats, second: Floats) -> float:
    """Of the middle of the first, moved, scaled and sheared to fit the second best."""
    margin = SIDE // 8
    middle = first[margin:-margin, margin:-margin]
    start = np.array([[1, 0, margin], [0, 1, margin]], np.float32)
    rounds = cv2.TERM_CRITERIA_COUNT | cv2.TERM_CRITERIA_EPS, 15, 1e-3
    everywhere = np.ones(second.shape, np.uint8)
    try:
        correlation, _ = cv2.findTransformECC(
            middle, second, start, cv2.MOTION_AFFINE, rounds, everywhere, 3
        )
    except cv2.error:  # which is how it says that nothing fits
        return 1
    return 1 - correlation

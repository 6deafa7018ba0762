import numpy as np
import pytest

from darknetpy.anchors import fit_anchors


@pytest.mark.parametrize("per_cluster", [40, 2000])
def test_anchors_find_planted_clusters_and_repeat(per_cluster):
    centres = np.float32([[10, 12], [20, 60], [70, 25], [150, 160]])
    scatter = np.random.default_rng(0).normal(1, 0.03, (per_cluster, 4, 2))
    boxes = (centres * scatter).reshape(-1, 2).astype(np.float32)
    anchors = fit_anchors(boxes, 4)
    assert anchors.sizes == pytest.approx(centres, rel=0.02) and anchors.mean_iou > 0.94
    assert np.array_equal(anchors.sizes, fit_anchors(boxes, 4).sizes)

"""Seeded property tests: parsers, weights, augmentation, and kernels at random shapes."""

from contextlib import suppress

import numpy as np
import pytest
import torch
from comparison import block, compare, conv_parameters
from hypothesis import HealthCheck, assume, given, settings
from hypothesis import strategies as st
from support import TINY_CFG, graph_of

from darknetpy import limits
from darknetpy.dataset.index import Dataset
from darknetpy.dataset.listing import read_listing
from darknetpy.errors import DarknetError, FileError
from darknetpy.formats.datafile import DataFile
from darknetpy.formats.image import write_image
from darknetpy.formats.labels import parse_labels, parse_plain
from darknetpy.formats.resume import read_checkpoint
from darknetpy.formats.text import read_text
from darknetpy.formats.weights import Weights, read_weights, write_weights
from darknetpy.loader.batches import Loader
from darknetpy.ops import conv_library
from darknetpy.ops.activation import Activation
from darknetpy.ops.conv_library import ConvShape
from darknetpy.ops.maxpool import PoolShape, maxpool
from darknetpy.ops.route import route
from darknetpy.ops.shortcut import shortcut
from darknetpy.ops.upsample import upsample

settings.register_profile(
    "seeded",
    derandomize=True,
    database=None,
    deadline=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("seeded")

NUMBERS = st.sampled_from(
    ["0", "1", "-1", "2", "0.5", "1e9", "2000000000", "nan", "", "1,2", "1e999"]
)
KEYS = (
    "filters size stride groups padding dilation layers from num mask anchors classes width batch"
)
LINES = st.one_of(
    st.sampled_from(["[route]", "[shortcut]", "[reorg]", "[upsample]", "[conv]", "[region]", "["]),
    st.builds("{}={}".format, st.sampled_from(KEYS.split()), NUMBERS),
    st.text(max_size=8),
)


@settings(max_examples=300)
@given(st.lists(st.tuples(st.integers(0, 40), LINES), max_size=4))
def test_any_cfg_is_read_within_the_limits_or_refused(insertions):
    lines = TINY_CFG.splitlines()
    for position, line in insertions:
        lines.insert(position, line)
    with suppress(DarknetError):
        shapes = graph_of("\n".join(lines)).shapes.values()
        assert all(min(shape) >= 1 and np.prod(shape) <= limits.LAYER_VALUES for shape in shapes)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("filters=8", "filters=2000000000"),
        ("filters=8\nsize=3", "filters=100000\nsize=99"),
        ("width=64", "width=1000000"),
        ("[dropout]", "[upsample]\n" * 40 + "[dropout]"),
        ("[dropout]", "[dropout]\n" * 6000),
    ],
    ids=["filters", "parameters", "width", "outputs", "layers"],
)
def test_limits(project, old, new):
    project.edit("tiny.cfg", old, new)
    result = project.run("detector train shapes.data tiny.cfg")
    assert (
        result.status == 1
        and "tiny.cfg:" in result.err
        and ("most" in result.err or "limit" in result.err)
    )


def test_an_endless_text_file(monkeypatch):
    monkeypatch.setattr(limits, "TEXT_BYTES", 1 << 20)
    with pytest.raises(FileError, match="1 MB at most"):
        read_text("/dev/zero", "cfg file")


@given(
    st.one_of(
        st.binary(max_size=60), st.text(max_size=30).map(lambda text: f"train={text}".encode())
    )
)
def test_any_bytes_are_read_or_refused(tmp_path, content):
    path = tmp_path / "file"
    path.write_bytes(content)
    (tmp_path / "data").write_text(f"train={path}")
    with suppress(DarknetError):
        assert read_listing(DataFile(str(path)), "train")[0]
    with suppress(DarknetError):
        assert all(
            entry.image for entry in read_listing(DataFile(str(tmp_path / "data")), "train")[1]
        )
    with suppress(DarknetError):
        assert 4 * len(read_weights(str(path)).values) <= len(content)
    with pytest.raises(FileError):
        read_checkpoint(path)


@settings(max_examples=300)
@given(
    st.lists(st.lists(st.one_of(NUMBERS, st.floats(0, 1).map(str)), max_size=8), max_size=3),
    st.sampled_from(" \t,;"),
)
def test_labels_are_sound_or_reported_and_both_parsers_agree(rows, separator):
    text = "\n".join(separator.join(row) for row in rows)
    boxes, faults = parse_labels(text, 2)
    assert np.isin(boxes[:, 0], (0, 1)).all() and (boxes[:, 3:] > 0).all() and (boxes < 1.2).all()
    if plain := parse_plain([text], 2):
        assert np.array_equal(plain[0], boxes) and faults == []


@given(st.integers(0, 2**64 - 1), st.lists(st.floats(width=32), max_size=20))
def test_weights_round_trip(tmp_path, seen, values):
    write_weights(tmp_path / "file", Weights(seen, np.float32(values)))
    again = read_weights(str(tmp_path / "file"))
    assert again.seen == seen and again.values.tobytes() == np.float32(values).tobytes()


@given(st.integers(0, 2**31), st.tuples(*[st.integers(0, 40)] * 2, *[st.integers(6, 40)] * 2))
def test_a_box_follows_its_pixels_through_any_crop(tmp_path, seed, rectangle):
    left, top, width, height = rectangle
    net = 160, 192
    image = np.zeros((80, 90, 1), np.uint8)
    image[top : top + height, left : left + width] = 255
    write_image(tmp_path / "a.png", image)
    box = np.float32(
        [[0, (left + width / 2) / 90, (top + height / 2) / 80, width / 90, height / 80]]
    )
    dataset = Dataset("list", [str(tmp_path / "a.png")], box, np.array([0, 1]))
    settings = {"channels": 1, "exposure": 1, "rotate90": 1, "width": 160, "height": 192}
    graph = graph_of(TINY_CFG + "jitter=.35", **settings)
    (batch,) = Loader(graph, dataset, seed, 1).batches([1], [0])
    (boxes,) = batch.boxes
    # Padding has the mean colour, which is darker than this.
    rows, columns, _ = np.nonzero(batch.images[0] > 127)
    assume(len(boxes) and len(rows))
    low, high = np.array([columns.min(), rows.min()]), np.array([columns.max(), rows.max()]) + 1
    assert boxes[0, 1:] * np.tile(net, 2) == pytest.approx(
        [*(low + high) / 2, *(high - low)], abs=1.5
    )


SIDES = st.tuples(st.integers(1, 3), st.integers(2, 14), st.integers(2, 14))
SMALL, WIDTHS = st.integers(1, 3), st.sampled_from([1, 2, 3, 5, 8, 17, 33])


@settings(max_examples=40)
@given(
    SIDES,
    WIDTHS,
    WIDTHS,
    st.integers(1, 5),
    st.builds(ConvShape, SMALL, SMALL, st.integers(0, 3), SMALL, SMALL),
)
def test_any_convolution(backend, monkeypatch, sides, channels, filters, size, shape):
    assume(min(shape.output((*sides, 0), (1, size))) >= 1)
    monkeypatch.setattr(conv_library, "is_faster", lambda *_: False)
    torch.manual_seed(0)
    weights, biases, _ = conv_parameters(filters * shape.groups, size, channels)
    x = torch.randn(*sides, channels * shape.groups)
    compare(backend, lambda *given: block(*given, None, shape), [x], [weights, biases])


@settings(max_examples=25)
@given(SIDES, WIDTHS, WIDTHS, st.integers(1, 6), SMALL, SMALL)
def test_any_pool_route_shortcut_and_upsample(backend, sides, first, second, size, stride, scale):
    def chain(path, a, b):
        joined = route(path, [shortcut(path, [a, b], Activation.swish), b], 1, 0)
        return upsample(
            path, maxpool(path, joined, PoolShape(size, stride, scale, size - 1)), scale, 0.5
        )

    torch.manual_seed(0)
    compare(backend, chain, [torch.randn(*sides, first), torch.randn(*sides, second)])

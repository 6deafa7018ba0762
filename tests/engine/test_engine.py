"""The inference engine on every instruction set, against Darknet's numbers and the references."""

import re
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import torch
from support import ROOT, TINY_CFG, assert_near, graph_of, make_backend

from darknetpy import native
from darknetpy.engine.program import Engine
from darknetpy.extension import describe
from darknetpy.graph.graph import load_graph
from darknetpy.inference.engine import EngineRuntime
from darknetpy.inference.network import NetworkRuntime, make_predictor
from darknetpy.inference.resize import fit_image, fitted_size, size_of
from darknetpy.inference.selection import Selection
from darknetpy.inference.views import View
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather, load_network
from darknetpy.ops.source import Source, nchw, nhwc
from darknetpy.zoo.models import model_cfg

TARGETS = native.cpu_extension().targets
PARITY = ROOT / "tests/parity"
REFERENCE = make_backend("torch")


@pytest.fixture(params=TARGETS)
def kernels(request):
    return native.cpu_kernels(request.param)


def engine_of(network, kernels, kept=()):
    return Engine(network.graph, gather(network), None, kernels.name, kept)


def outputs_of(engine, image, threads=1):
    with engine.program() as program:
        program._memory.fill(np.nan)  # so that reading what nothing wrote shows
        program.input[:] = image.numpy()
        program.run(threads)
        return {index: torch.tensor(output) for index, output in program.outputs.items()}


def seeded(text, **overrides):
    network = Network(graph_of(text, **overrides), seed=0).requires_grad_(False)
    for layer in network.convolutions:
        *vectors, weights = layer.stored()
        weights *= 1.5**0.5
        for vector, middle in zip(vectors, (0, 1, 0, 1), strict=False):
            vector.uniform_(middle - 0.2, middle + 0.2)
    return network


def assert_as_the_reference(network, kernels, kept=()):
    net = network.graph.net
    image = torch.rand(1, net.height, net.width, net.channels)
    run = Pass(REFERENCE, net.width, net.height)
    expected = [output.values.clone() for output in network.outputs(image, run)]
    engine = engine_of(network, kernels, kept)
    alone, *shared = (outputs_of(engine, image, threads) for threads in (1, 3, 4))
    assert alone
    for index, output in alone.items():
        assert_near(output, expected[index], 1e-5)
        assert all(torch.equal(output, other[index]) for other in shared)
    return engine


def conv(filters, size=3, activation="leaky", **keys):
    keys = {"batch_normalize": 1, "pad": 1} | keys
    more = "".join(f"{key}={value}\n" for key, value in keys.items())
    return f"[convolutional]\nfilters={filters}\nsize={size}\nactivation={activation}\n{more}"


def net(width, height, channels, *layers):
    return f"[net]\nwidth={width}\nheight={height}\nchannels={channels}\n" + "".join(layers)


@pytest.mark.parametrize("case", sorted(path.name for path in (PARITY / "layers").iterdir()))
def test_each_layer_gives_darknets_numbers(case, kernels):
    folder = PARITY / "layers" / case
    network = load_network(load_graph(str(folder / "net.cfg")), str(folder / "net.weights"))
    arrays = np.load(folder / "case.npz")
    layers = range(len(network.layers))
    # Keeping only the last layer lets the others be fused, and their memory be used again.
    for kept in layers, layers[-1:]:
        engine = engine_of(network, kernels, kept)
        runs = [outputs_of(engine, image) for image in nhwc(torch.from_numpy(arrays["input"]))]
        for index in kept:
            actual = torch.cat([outputs[index] for outputs in runs])
            assert_near(nchw(actual), arrays[f"layer{index}"], 1e-5)


@pytest.mark.parametrize(
    ("size", "channels", "layer"),
    [
        ((37, 29), 19, {"filters": 19}),  # Winograd's large tile, with ragged edges and lanes
        ((70, 50), 32, {"filters": 32, "activation": "mish"}),  # in several chunks
        ((13, 9), 80, {"filters": 80}),  # its small tile
        ((1, 2), 16, {"filters": 16, "activation": "relu"}),
        ((26, 27), 24, {"filters": 70, "pad": 0}),
        ((9, 7), 16, {"filters": 5, "pad": 0, "padding": 4}),
        ((33, 31), 3, {"filters": 8, "stride": 2}),
        ((101, 9), 3, {"filters": 4, "stride": 2, "activation": "mish"}),  # a stem
        ((102, 8), 3, {"filters": 3, "size": 6, "stride": 2, "pad": 0, "padding": 2}),
        ((21, 17), 24, {"filters": 24, "size": 1, "activation": "swish"}),
        ((5, 4), 380, {"filters": 380, "size": 1}),  # threads share out the weights
        ((9, 8), 96, {"filters": 192, "stride": 2}),
        ((9, 8), 7, {"filters": 4, "size": 1, "stride": 2}),
        ((15, 11), 12, {"filters": 12, "groups": 3, "dilation": 2}),
        ((15, 11), 6, {"filters": 12, "groups": 6}),
        ((15, 11), 21, {"filters": 21, "groups": 21}),
        ((1, 1), 8, {"filters": 8, "groups": 8, "size": 5}),
        ((15, 12), 40, {"filters": 40, "groups": 40, "stride": 2}),
        ((14, 11), 20, {"filters": 20, "groups": 20, "size": 5, "activation": "logistic"}),
        ((14, 11), 20, {"filters": 20, "groups": 20, "size": 5, "stride": 2, "pad": 0}),
        ((6, 5), 4, {"filters": 4, "groups": 4, "pad": 0, "padding": 5, "stride_y": 3}),
        ((14, 11), 20, {"filters": 20, "groups": 20, "size": 7}),
    ],
)
def test_convolutions_of_every_kind(size, channels, layer, kernels):
    text = net(*size, 3, conv(channels, 1), conv(**layer))
    assert_as_the_reference(seeded(text), kernels, [1])
    shapes = graph_of(text).shapes
    if shapes[0] == shapes[1]:
        summed = seeded(text + "[dropout]\n[shortcut]\nfrom=0\nactivation=linear\n")
        assert len(assert_as_the_reference(summed, kernels, [3]).calls) == 2


@pytest.mark.skipif("avx512bf16" not in TARGETS, reason="the processor has no bf16")
@pytest.mark.parametrize(
    "layer", [{"size": 1}, {"stride": 2}, {"size": 5, "dilation": 2}, {"size": 1, "stride": 2}]
)
@pytest.mark.parametrize("channels", [6, 46])
def test_bf16_is_the_product_of_rounded_inputs_and_weights(channels, layer):
    network = seeded(net(23, 11, 3, conv(channels, 1), conv(70, batch_normalize=0, **layer)))
    engine = Engine(network.graph, gather(network), None, "avx512bf16", [0, 1], "bf16")
    outputs = outputs_of(engine, torch.rand(1, 11, 23, 3), threads=3)
    last = network.convolutions[1]
    last.weights.copy_(last.weights.bfloat16())
    expected = last([Source(outputs[0].bfloat16().float())], Pass(REFERENCE, 23, 11))
    assert_near(outputs[1], expected.values, 1e-5)


def test_routes_copy_only_what_cannot_lie_in_place(kernels):
    routes = "0,1", "2,0", "1,1", "3,4\ngroups=2\ngroup_id=1"
    text = net(9, 7, 3, conv(6), conv(10), *(f"[route]\nlayers={each}\n" for each in routes))
    engine = assert_as_the_reference(seeded(text + conv(4)), kernels, [6])
    assert [call.kernel for call in engine.calls].count("store") == 5


@pytest.mark.parametrize(("size", "upsamplings"), [(1, 0), (3, 1)])
def test_pointwise_layers_read_an_upsampling_at_its_source(size, upsamplings, kernels):
    joined = conv(6), conv(10, stride=3), "[upsample]\nstride=3\n[route]\nlayers=2,0\n"
    readers = conv(70, 1, "swish"), "[route]\nlayers=3\n", conv(5, size)
    engine = assert_as_the_reference(seeded(net(21, 15, 3, *joined, *readers)), kernels, [4, 6])
    assert [call.kernel for call in engine.calls].count("upsample_forward") == upsamplings


@pytest.mark.parametrize("name", ["yolo-fastest", "yolov4-tiny", "yolov4-csp", "yolov2"])
def test_whole_nets_in_shared_memory(name):
    text = model_cfg(name, 3, 96, 64)
    text = re.sub(r"filters=(64|128|256|512|1024)\b", lambda m: f"filters={int(m[1]) // 8}", text)
    engine = assert_as_the_reference(seeded(text), native.cpu_kernels())
    used = max(offset + buffer.floats for buffer, offset in engine.offsets.items())
    assert used < sum(buffer.floats for buffer in engine.offsets)


@pytest.mark.parametrize("letter_box", [False, True])
@pytest.mark.parametrize("size", [(97, 49), (64, 64), (1, 1), (2, 3), (70000, 2), (5, 446)])
def test_resizing_is_numpys_whatever_the_strides(size, letter_box, kernels):
    rgb = np.random.default_rng(0).integers(256, size=(size[1], size[0], 3), dtype=np.uint8)
    layouts = rgb, rgb[..., ::-1].copy()[..., ::-1], np.asfortranarray(rgb), rgb[::-1].copy()[::-1]
    results = []
    with engine_of(seeded(TINY_CFG), kernels).program() as program:
        for image in layouts:
            program.fit(2, image, fitted_size(size_of(image), (64, 64), letter_box))
            results.append(torch.tensor(program.input[0]))
    assert_near(results[0], fit_image(rgb, (64, 64), letter_box), 1e-6)
    assert all(torch.equal(results[0], other) for other in results[1:])


HEADS = {
    "yolo": TINY_CFG + "scale_x_y=1.2",
    "unbounded": TINY_CFG + "new_coords=1",
    "gaussian": TINY_CFG.replace("[yolo]", "[Gaussian_yolo]").replace("filters=16", "filters=24"),
    "region": TINY_CFG.replace("[yolo]\nmask=0,1", "[region]\nsoftmax=1"),
    "plain region": TINY_CFG.replace("[yolo]\nmask=0,1", "[region]\nsoftmax=0"),
    "grey": TINY_CFG.replace("channels=3", "channels=1"),
}


@pytest.mark.parametrize("by_objectness", [False, True])
@pytest.mark.parametrize("head", HEADS)
def test_candidates_and_the_loss_are_the_references(head, by_objectness, kernels):
    network = seeded(HEADS[head])
    network.convolutions[-1].weights *= 4
    shape = 50, 70, network.graph.net.channels
    image = np.random.default_rng(0).integers(256, size=shape, dtype=np.uint8)
    labels = np.float32([[1, 0.4, 0.5, 0.2, 0.3]])
    runtimes = (
        make_predictor(network, make_backend(kernels.name)).runtime,
        NetworkRuntime(network, REFERENCE),
    )

    def candidates(runtime, thresh):
        view = View(runtime.prepare(image), (70, 50), labels)
        (found,) = runtime.candidates([view], Selection(thresh, by_objectness=by_objectness))
        return found

    scores = np.sort(candidates(runtimes[1], -np.inf).scores)
    for thresh in scores[-21:-19].mean(), scores[-1] + 1:
        ours, expected = (candidates(runtime, float(thresh)) for runtime in runtimes)
        assert ours.classes.tolist() == expected.classes.tolist()
        assert ours.boxes == pytest.approx(expected.boxes, rel=1e-4, abs=1e-5)
        assert ours.scores == pytest.approx(expected.scores, rel=1e-4)
        assert ours.highest == pytest.approx(expected.highest, rel=1e-4)
        assert ours.loss == pytest.approx(expected.loss, rel=1e-4)


def anchor_free(objectness):
    """Two scales, whose towers have Winograd's two tiles, a depthwise layer and a 5x5 one."""
    keys = "objectness=1\nbins=0" if objectness else "bins=4"
    last = {"size": 1, "activation": "linear", "batch_normalize": 0}
    tower = conv(16, activation="swish") + conv(16, groups=16) + conv(16, 5) + conv(16)
    head = (
        f"{tower}{conv(5 if objectness else 16, **last)}[route]\nlayers=-6\n"
        f"{tower}{conv(3, **last)}[route]\nlayers=-7,-1\n[anchor_free]\nclasses=3\n{keys}\n"
    )
    return net(
        108, 76, 3, conv(16, stride=2), head, "[route]\nlayers=0\n", conv(16, stride=4), head
    )


@pytest.mark.parametrize("objectness", [False, True])
def test_towers_run_only_where_needed_and_change_no_bit(objectness, kernels):
    network = seeded(anchor_free(objectness))
    engine = assert_as_the_reference(network, kernels)
    assert [len(tower) for tower in engine.towers.values()] == [5, 5]
    image = np.random.default_rng(0).random((76, 108, 3), np.float32) ** 8 * 9

    def candidates(whole, thresh, by_objectness=False):
        with engine.program() as program:
            program._memory.fill(np.nan)
            program.input[:] = image
            program.run(1 if whole else 3, whole)
            found = program.candidates(1 if whole else 3, thresh, by_objectness)
            return found, any(np.isnan(x).any() for x in program.outputs.values())

    for by_objectness in False, True:
        (boxes, scores, classes, best), _ = candidates(True, -1, by_objectness)
        assert best[0] == scores.max()
        for thresh in 1, *np.sort(scores)[[-2, -9, -400, 0]].tolist():
            found, _ = candidates(False, thresh, by_objectness)
            over = scores > thresh
            np.testing.assert_equal(found, (boxes[over], scores[over], classes[over], best))
    assert candidates(False, 1, by_objectness=True)[1], "nothing was skipped"


def test_threads_may_share_a_predictor():
    predictor = make_predictor(seeded(TINY_CFG, width=256, height=256), make_backend(TARGETS[0]))
    assert isinstance(predictor.runtime, EngineRuntime)
    images = list(np.random.default_rng(0).integers(256, size=(32, 40, 40, 3), dtype=np.uint8))

    def scores(image):
        return predictor.detect(image, Selection(0.28)).scores.tobytes()

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(scores, images))
    assert together == list(map(scores, images)) and len(set(together)) == 32


def test_the_extension_refuses_what_does_not_fit(kernels):
    engine = engine_of(seeded(TINY_CFG), kernels)
    with engine.program() as program:
        with pytest.raises(ValueError):
            program.fit(2, np.zeros((9, 9, 1), np.uint8), (64, 64))
        with pytest.raises(ValueError):
            program.fit(2, np.zeros((9, 9, 3), np.uint8), (65, 64))
        wrong = (
            engine.calls[0].arguments[0],
            describe(program.input),
            None,
            None,
            describe(program.input),
        )
        with pytest.raises(ValueError):
            program._native.add("convolve", wrong)

import numpy as np
import onnx_nets as nets
import torch

import darknetpy
from darknetpy.conversion.model import convert_onnx
from darknetpy.formats.weights import read_weights
from darknetpy.graph.graph import load_graph
from darknetpy.model.layers import Pass
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather, scatter
from darknetpy.ops.backend import Backend
from darknetpy.training.initial.batch_norm import remeasure

IMAGES = np.random.default_rng(0).integers(60, size=(6, 64, 64, 3), dtype=np.uint8)


def heads_input(network, training=False):
    clock = torch.tensor([0, 0]) if training else None
    run = Pass(Backend(torch.device("cpu"), torch.float32, None), 64, 64, clock)
    with torch.no_grad():
        return network(torch.from_numpy(IMAGES), run)[0]


def test_the_function_stays_and_training_starts_from_it(tmp_path):
    converted = convert_onnx(nets.save(tmp_path / "net.onnx"))
    network = Network(converted.graph, seed=None)
    scatter(network.weighted, converted.values)
    before = heads_input(network)
    remeasure(network, IMAGES)
    torch.testing.assert_close(heads_input(network), before, rtol=1e-4, atol=1e-4)
    torch.testing.assert_close(heads_input(network, training=True), before, rtol=1e-3, atol=1e-3)


def test_fresh_layers_stay(project):
    network = Network(load_graph("tiny.cfg"), seed=0)
    before = gather(network).copy()
    remeasure(network, IMAGES)
    assert np.array_equal(gather(network), before)


def test_a_run_remeasures_only_if_its_cfg_says_so(project):
    classes = load_graph("tiny.cfg").last_head.classes
    written = darknetpy.convert(nets.save("net.onnx", classes=classes))
    network = Network(load_graph("net.cfg"), seed=None)

    def scales(weights):
        scatter(network.weighted, read_weights(str(weights)).values)
        return network.convolutions[0].scales.detach().clone()

    flags = "-nogpu -threads 1 -set max_batches=1 -set learning_rate=0 -set learning_rate_min=0"
    line = f"detector train shapes.data net.cfg net.weights {flags} -set batch=4"
    assert project.run(f"{line} -set remeasure_bn=0 -backup a").status == 0
    assert project.run(f"{line} -backup b").status == 0
    assert torch.equal(scales("a/net_final.weights"), scales(written.weights))
    assert not torch.allclose(scales("b/net_final.weights"), scales(written.weights), rtol=0.01)

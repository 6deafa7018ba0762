"""A small net and its batches, for tests that drive a Stepper."""

import numpy as np
import torch
from support import graph_of

from darknetpy.loader.batches import Batch
from darknetpy.model.network import Network
from darknetpy.model.parameters import gather
from darknetpy.training.memory.planner import MemoryPlanner
from darknetpy.training.step.stepper import Stepper

CONVOLUTION = (
    "[convolutional]\nbatch_normalize=1\nfilters=8\nsize=3\nstride=2\npad=1\nactivation=mish\n"
)
# The CIoU cost is a mean over a subdivision's boxes, and dropout depends on each image's number.
CFG = f"""\
[net]
batch=8
subdivisions=4
width=16
height=16
channels=3
learning_rate=0.01
max_batches=1000

{CONVOLUTION}
[dropout]
probability=.2

{CONVOLUTION}
[convolutional]
filters=14
size=1
activation=linear

[yolo]
mask=0,1
anchors=4,4, 8,8
classes=2
num=2
iou_loss=ciou
iou_normalizer=0.07
"""


def make_stepper(backend, at_once=None, cuda_graphs=False, stored=None, cfg=CFG, **overrides):
    network = Network(graph_of(cfg, **overrides), seed=0).to(backend.device)
    memory = MemoryPlanner(network.graph, backend, at_once, stored)
    return Stepper(network, backend, 5, memory, cuda_graphs, stored)


def batch_for(stepper, iteration, side=None):
    """Noise, with none to three boxes in each image. A rank gets its own slots."""
    net, random = stepper.network.graph.net, np.random.default_rng(iteration)
    shape = net.batch, side or net.height, side or net.width, 3
    images = random.integers(256, size=shape, dtype=np.uint8)
    boxes = [random.uniform(0.2, 0.7, (random.integers(4), 5)).astype("f4") for _ in images]
    for rows in boxes:
        rows[:, 0] = rows[:, 0] > 0.45
    slots = slice(stepper.slots.start, stepper.slots.stop)
    return Batch(images[slots], boxes[slots])


def train(stepper, iterations=(1, 2, 3)):
    return [stepper.step(i, batch_for(stepper, i)) for i in iterations]


def values(stepper):
    """The weights and the rolling statistics."""
    return torch.tensor(gather(stepper.network))


def limit_memory(stepper, fits, error=None):
    """Backward fails at the first layer, when the others have their gradients and statistics,
    unless `fits` likes the launch's images. Returns the image count of each launch that ran."""
    counts = []

    def watch(_network, arguments):
        images, layer = arguments[0], stepper.network.convolutions[0]
        if not fits(images):

            def fail(_gradient):
                handle.remove()
                raise error or torch.OutOfMemoryError("CUDA out of memory. Tried to allocate 2 GiB")

            handle = layer.weights.register_hook(fail)
        else:
            counts.append(len(images))

    stepper.network.register_forward_pre_hook(watch)
    return counts

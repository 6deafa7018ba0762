"""Sizes, far above real use, past which input is refused before any memory is taken."""

TEXT_BYTES = 256 << 20
JSON_BYTES = 2 << 30  # of a dataset's annotations; COCO's own are 470 MB
IMAGE_PIXELS = 1 << 28
IMAGE_SIDE = 1_000_000  # libpng's own limit
LAYERS = 5000
SIDE = 32768  # of the network's input, and of any layer's output
CHANNELS = 1 << 17  # of any layer's output, and so the most classes too
LAYER_VALUES = 1 << 31  # in one layer's output, for one image
PARAMETERS = 1 << 30
BATCH_BYTES = 1 << 33  # of one iteration's images
BATCH = 1 << 16
QUORUM = 1000  # of box voting
WINDOW = 181  # a layer's size, stride, padding or dilation; its square fits maxpool's 16-bit taps
ONNX_BYTES = 1 << 30  # of a model to convert, with its external data; YOLOX-x has 400 MB
ONNX_NODES = 50_000
ONNX_PIXELS = 1 << 24  # of its input, over the whole batch
ONNX_VALUES = 1 << 29  # in any one of its tensors

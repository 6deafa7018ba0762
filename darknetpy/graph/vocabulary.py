"""Every section and key of a cfg: its meaning, its default and whether we support it.

The parser takes its defaults, choices and refusals from here, and docs/cfg.md is made from it.
Side files hold a digest of the values, in which 1 and 1.0 differ, so a default keeps its type.
"""

import math
from enum import Enum
from typing import NamedTuple


class Support(Enum):
    YES = "yes"
    OURS = "ours"
    REFUSED = "refused"
    UNTRAINABLE = "not in training"
    UNUSED = "warning"
    HARMLESS = "no effect"


class Derived(NamedTuple):
    """A default that the parser works out from other keys."""

    text: str


class Key(NamedTuple):
    default: float | str | Derived | None  # an unsupported key is accepted at its default
    meaning: str
    support: Support = Support.YES
    choices: tuple[str, ...] = ()


class Kind(NamedTuple):
    """A section that we support."""

    meaning: str
    keys: dict[str, Key]


OURS, REFUSED, UNTRAINABLE = Support.OURS, Support.REFUSED, Support.UNTRAINABLE
UNUSED, HARMLESS = Support.UNUSED, Support.HARMLESS

ACTIVATIONS = {
    "linear": "x",
    "leaky": "x, or 0.1 x below 0",
    "revleaky": "the same as leaky",
    "relie": "x, or 0.01 x below 0",
    "ramp": "1.1 x, or 0.1 x below 0",
    "relu": "x, or 0 below 0",
    "relu6": "x, held within 0 and 6",
    "hardtan": "x, held within -1 and 1",
    "lhtan": "x from 0 to 1, with a slope of 0.001 outside",
    "plse": "x / 8 + 0.5 from -4 to 4, with a slope of 0.01 outside",
    "stair": "level from each even number to the next odd one, then rising by 1",
    "logistic": "1 / (1 + exp(-x))",
    "loggy": "2 logistic(x) - 1",
    "tanh": "the hyperbolic tangent",
    "elu": "x, or exp(x) - 1 below 0",
    "selu": "1.0507 times: x, or 1.6732 (exp(x) - 1) below 0",
    "gelu": "x (1 + tanh(0.797885 x + 0.035677 x³)) / 2",
    "swish": "x logistic(x)",
    "mish": "x tanh(log(1 + exp(x)))",
    "hard_mish": "x above 0, x + x² / 2 down to -2, and 0 below",
    "normalize_channels": "relu(x), divided by its sum over the pixel's channels + 0.0001",
    "normalize_channels_softmax": "exp(x), divided likewise",
    "normalize_channels_softmax_maxval": "exp(x - the pixel's largest x), divided likewise",
}
IOU_KINDS = ("iou", "giou", "diou", "ciou")
POLICIES = ("constant", "step", "steps", "exp", "poly", "sigmoid", "sgdr")

NET = {
    "width": Key(None, "the input's width in pixels; required"),
    "height": Key(None, "the input's height in pixels; required"),
    "channels": Key(None, "3 for colour, 1 for grey; required"),
    "batch": Key(1, "images per iteration"),
    "subdivisions": Key(1, "how many parts a batch is run in; batch norm sees one at a time"),
    "max_batches": Key(0, "the number of iterations to train for"),
    "momentum": Key(0.9, "SGD's momentum"),
    "decay": Key(0.0001, "weight decay"),
    "adam": Key(0, "1 trains with Adam instead of SGD"),
    "adamw": Key(
        0,
        "1 trains with AdamW: Adam on the batch's mean, whose decay shrinks only convolutions' "
        "weights",
        OURS,
    ),
    "muon": Key(
        0, "1 trains the inner dense convolutions with Muon, and the rest with AdamW", OURS
    ),
    "b1": Key(0.9, "Adam's decay of the mean gradient; Darknet needs it written B1"),
    "b2": Key(0.999, "Adam's decay of the mean squared gradient; Darknet needs it written B2"),
    "eps": Key(1e-6, "Adam's epsilon"),
    "ema_alpha": Key(
        0,
        "the decay of a moving average of the weights, which starts at max_batches / 2 and "
        "replaces them 1,000 iterations before the end",
    ),
    "learning_rate": Key(0.001, "the rate before burn-in and the policy"),
    "burn_in": Key(0, "iterations over which the rate rises from 0"),
    "power": Key(4, "the exponent of burn-in, and of the poly policy"),
    "policy": Key("constant", "how the rate changes", choices=POLICIES),
    "step": Key(1, "the step policy's period, or the sigmoid policy's midpoint"),
    "scale": Key(1, "the step policy's factor"),
    "steps": Key(None, "the iterations at which the steps policy changes the rate"),
    "scales": Key(None, "the factor at each of the steps"),
    "gamma": Key(1, "the exp policy's factor, or the sigmoid policy's steepness"),
    "sgdr_cycle": Key(Derived("max_batches"), "the length of sgdr's first cosine cycle"),
    "sgdr_mult": Key(2, "how many times longer each next cycle is"),
    "learning_rate_min": Key(1e-5, "the rate at the end of a cycle"),
    "cooldown": Key(0, "the last share of the run, over which the rate falls evenly to 0", OURS),
    "precise_bn": Key(
        0,
        "so many last iterations, a twentieth of the run at most, change no weights and "
        "[measure batch norm's statistics](recipe.md#batch-norms-statistics)",
        OURS,
    ),
    "remeasure_bn": Key(
        0,
        "before the first iteration, batch norm's statistics [move to those of so many training "
        "images](convert.md#training), and the net's function stays",
        OURS,
    ),
    "flip": Key(1, "1 mirrors half of the images from left to right"),
    "flip_vertical": Key(0, "1 mirrors half of the images from top to bottom", OURS),
    "rotate90": Key(0, "1 turns images by random quarter turns", OURS),
    "hue": Key(0, "the largest random shift of hue, as a share of the circle"),
    "saturation": Key(1, "the largest random factor of saturation, up or down"),
    "exposure": Key(1, "the largest random factor of brightness, up or down"),
    "mosaic": Key(0, "1 makes half of the images from parts of four"),
    "mosaic_bound": Key(0, "1 keeps a mosaic's parts within their images"),
    "mixup": Key(0, "1 blends half of the images with another; 3 and 4 mean mosaic, 2 nothing"),
    "blur": Key(0, "random blurring: 1 for the background, or else a window's size"),
    "gaussian_noise": Key(0, "the deviation of random noise, in levels of 255"),
    "letter_box": Key(0, "1 keeps an image's proportions, and pads it"),
    "resize_step": Key(32, "the sizes that a head's random= picks are multiples of this"),
    "tile": Key(0, "1 works on windows of large images at their own resolution", OURS),
    "tile_overlap": Key(0.2, "the share of a window that it has in common with the next", OURS),
    "window": Key(0, "trains on windows of this side, at the scale that detection uses", OURS),
    "window_focus": Key(0.5, "the share of those windows that are placed on a box", OURS),
    "zoom": Key(
        1, "the largest random scale, in or out alike; a head's resize= mostly zooms out", OURS
    ),
    "close_mosaic": Key(0, "the last share of the run, which has no mosaic or mixup", OURS),
    "pixel_range": Key(
        None, "the values that become 0 and 255 in images of more than 8 bits, as in 0,4095", OURS
    ),
    "detect_thresh": Key(0.25, "the score that a detection needs, unless -thresh is given", OURS),
    "class_thresh": Key(
        None,
        "a score for each class, between commas, in place of detect_thresh. -thresh overrules it",
        OURS,
    ),
    "nms_thresh": Key(0.45, "the overlap with a better box above which NMS removes a box", OURS),
    "nms_agnostic": Key(0, "1 runs NMS across the classes, so that an object gets one class", OURS),
    "box_voting": Key(
        0,
        "1 moves each detection to the mean of the boxes that agree with it. A larger number "
        "also makes its confidence the mean of that many votes",
        OURS,
    ),
    "time_steps": Key(1, "sequences of frames for recurrent layers", REFUSED),
    "track": Key(0, "sequences of frames for recurrent layers", UNTRAINABLE),
    "contrastive": Key(0, "pairs of images for a contrastive loss", UNTRAINABLE),
    "adversarial_lr": Key(0, "self-adversarial training", UNTRAINABLE),
    "sequential_subdivisions": Key(None, "the subdivisions in a sequence of frames", UNUSED),
    "angle": Key(0, "random rotation, for classifiers", UNUSED),
    "aspect": Key(1, "random stretching, for classifiers", UNUSED),
    "cutmix": Key(0, "CutMix, for classifiers", UNUSED),
    "label_smooth_eps": Key(0, "label smoothing for classifiers; a head has its own key", UNUSED),
    "attention": Key(0, "attention maps in adversarial training", UNUSED),
    "unsupervised": Key(0, "a contrastive loss without labels", UNUSED),
    "dynamic_minibatch": Key(0, "larger subdivisions at the smaller random sizes", UNUSED),
    "try_fix_nan": Key(0, "replacing NaN in layers' outputs; we skip the step", UNUSED),
    "weights_reject_freq": Key(0, "resetting weak filters at intervals", UNUSED),
    "equidistant_point": Key(0, "the iteration from which small deltas are dropped", UNUSED),
    "badlabels_rejection_percentage": Key(0, "dropping the largest deltas", UNUSED),
    "num_sigmas_reject_badlabels": Key(0, "dropping outlying deltas", UNUSED),
    "max_epochs": Key(0, "nothing, in Darknet too: use max_batches", UNUSED),
    "inputs": Key(None, "the length of an input that is not an image", HARMLESS),
    "min_crop": Key(None, "the smallest crop, for classifiers", HARMLESS),
    "max_crop": Key(None, "the largest crop, for classifiers", HARMLESS),
    "augment_speed": Key(2, "the frame rate of track=1", HARMLESS),
    "seq_scales": Key(None, "the sequence lengths of track=1", HARMLESS),
    "contrastive_jit_flip": Key(0, "how the pairs of contrastive=1 are cropped", HARMLESS),
    "contrastive_color": Key(0, "how the pairs of contrastive=1 are coloured", HARMLESS),
    "loss_scale": Key(1, "Darknet's scaling of fp16 gradients", HARMLESS),
    "optimized_memory": Key(0, "where Darknet keeps its arrays", HARMLESS),
    "workspace_size_limit_mb": Key(1024, "the limit of Darknet's cuDNN workspace", HARMLESS),
    "use_cuda_graph": Key(0, "Darknet's CUDA graph at inference", HARMLESS),
    "max_chart_loss": Key(20, "the top of Darknet's loss chart", HARMLESS),
}

ANY_LAYER = {
    "stopbackward": Key(
        0,
        "1 cuts the gradient here and freezes the earlier layers, with their batch-norm "
        "statistics; a larger number only cuts the gradient, until that iteration",
    ),
    "onlyforward": Key(0, "1 lets no gradient into or through this layer"),
    "learning_rate": Key(1, "this layer's factor of the net's rate"),
    "dont_update": Key(0, "this layer is not updated until after this iteration"),
    "burnin_update": Key(0, "this layer is not updated for this many times burn_in"),
    "train_only_bn": Key(0, "1 trains only the batch-norm statistics, here and in earlier layers"),
    "dontload": Key(0, "skipping a layer in the .weights file", REFUSED),
    "dontloadscales": Key(0, "skipping a layer's batch norm in the .weights file", REFUSED),
    "clip": Key(0, "a limit on the weights", UNUSED),
    "stream": Key(None, "the layer's CUDA stream in Darknet", HARMLESS),
    "wait_stream": Key(None, "a CUDA stream for Darknet to wait for", HARMLESS),
}

_STRIDES = {
    "stride": Key(1, "the step between windows"),
    "stride_x": Key(Derived("stride"), "the step across"),
    "stride_y": Key(Derived("stride"), "the step down"),
}
_POOL = {
    "size": Key(Derived("stride"), "the window's side"),
    **_STRIDES,
    "padding": Key(Derived("size - 1"), "pixels added over both sides together"),
}
_REORG = {
    "stride": Key(1, "the side of the blocks"),
    "reverse": Key(0, "moving channels back into pixels", REFUSED),
}
_ACTIVATION = Key("linear", "applied to the result", choices=tuple(ACTIVATIONS))
_FROM = Key(None, "the other layer, by index, or counted back if negative; required")

_CONVOLUTIONAL = {
    "filters": Key(1, "the output's channels"),
    "size": Key(1, "the window's side"),
    **_STRIDES,
    "pad": Key(0, "1 sets padding to size / 2"),
    "padding": Key(0, "pixels added on each side"),
    "dilation": Key(1, "the distance between the window's pixels"),
    "groups": Key(1, "how many separate groups the channels form"),
    "batch_normalize": Key(0, "1 adds batch norm"),
    "activation": _ACTIVATION._replace(default="logistic"),
    "share_index": Key(None, "an earlier convolution whose weights and batch norm this one uses"),
    "xnor": Key(0, "XNOR convolution, on single bits", REFUSED),
    "bin_output": Key(0, "the single-bit output of an XNOR convolution", REFUSED),
    "binary": Key(0, "single-bit weights", REFUSED),
    "antialiasing": Key(0, "blurring before the stride", REFUSED),
    "flipped": Key(0, "weights that are stored transposed", REFUSED),
    "sway": Key(0, "tilted copies of filters", REFUSED),
    "rotate": Key(0, "rotated copies of filters", REFUSED),
    "stretch": Key(0, "stretched copies of filters", REFUSED),
    "stretch_sway": Key(0, "stretched and tilted copies of filters", REFUSED),
    "coordconv": Key(0, "coordinates as channels", REFUSED),
    "cbn": Key(0, "batch norm across subdivisions", REFUSED),
    "assisted_excitation": Key(0, "raising the output inside labelled boxes", UNUSED),
    "grad_centr": Key(0, "gradient centralisation", UNUSED),
    "reverse": Key(0, "inverting the size of updates", UNUSED),
    "dot": Key(0, "nothing, in Darknet too", UNUSED),
    "angle": Key(15, "the tilt of sway=1", HARMLESS),
}

ANY_HEAD = {
    "classes": Key(20, "the number of classes, the same in every head"),
    "jitter": Key(0.2, "how far each side of a crop moves, as a share of the image (last head)"),
    "resize": Key(1, "the largest random zoom (last head)"),
    "random": Key(0, "the largest random factor of the net's size; 1 means 1.4 (last head)"),
    "max": Key(None, "the most boxes kept per image; Darknet's default is 200 (last head)"),
    "map": Key(None, "a file that renumbers the classes of a word tree or dataset", REFUSED),
}
_FOCAL_LOSS = Key(0, "1 weighs the class deltas by focal loss")
_ANCHORS = {
    "num": Key(1, "the number of anchors"),
    "anchors": Key(0.5, "each anchor's width and height: in pixels, or for [region] in cells"),
}
_NMS = {
    "nms_kind": Key(
        "default", "the kind of NMS (last head)", choices=("default", "greedynms", "diounms")
    ),
    "beta_nms": Key(0.6, "the exponent of the distance term of diounms"),
}
_MASKED_HEAD = {
    **_ANCHORS,
    "mask": Key(Derived("all"), "which anchors are this head's, counted from 0"),
    "scale_x_y": Key(1, "how far a box's centre can reach, in cells"),
    "ignore_thresh": Key(0.5, "a prediction that fits a box with this IoU is not penalised"),
    "truth_thresh": Key(1, "a prediction that fits a box with this IoU is trained towards it"),
    "iou_thresh": Key(1, "an anchor that fits a box this well gets it, beside the best anchor"),
    "iou_thresh_kind": Key("iou", "the measure for iou_thresh", choices=IOU_KINDS),
    "iou_loss": Key("mse", "the boxes' loss", choices=("mse", *IOU_KINDS)),
    "iou_normalizer": Key(0.75, "the weight of the box deltas"),
    "obj_normalizer": Key(1, "the weight of the objectness deltas"),
    "cls_normalizer": Key(1, "the weight of the true class's delta, with counters_per_class"),
    "delta_normalizer": Key(1, "the weight of the head's whole gradient"),
    "max_delta": Key(math.inf, "the limit of the box deltas, and of the classes' weights"),
    "objectness_smooth": Key(0, "1 trains a fitting prediction's objectness towards its IoU"),
    "label_smooth_eps": Key(0, "moves the classes' targets towards 0.5 by this share"),
    "counters_per_class": Key(None, "each class's number of boxes; rare ones then weigh more"),
    **_NMS,
    "beta1": Key(None, "nothing, in Darknet too", HARMLESS),
}
_YOLO = {
    **_MASKED_HEAD,
    "new_coords": Key(0, "1 for Scaled-YOLOv4's boxes; the convolution before must be logistic"),
    "focal_loss": _FOCAL_LOSS,
    "show_details": Key(1, "0 prints the sum of squared deltas as the loss, whatever iou_loss is"),
    "loss": Key(
        "darknet",
        "Darknet's loss, or the [tuned recipe's](recipe.md#the-losses), in which each normalizer "
        "is simply its term's weight",
        OURS,
        ("darknet", "quality"),
    ),
    "anchor_ratio": Key(
        4,
        "with loss=quality, an anchor takes a box whose sides are within this factor of its own",
        OURS,
    ),
    "class_balance": Key(
        0,
        "with loss=quality, weighs each class by its number of training boxes to the minus this "
        "power",
        OURS,
    ),
    "joint_score": Key(
        0,
        "with loss=quality, 1 teaches each class's score, which is the objectness times the "
        "class's probability, in place of the objectness alone",
        OURS,
    ),
    "objectness_prior": Key(
        0, "if above 0, a new head starts out with this objectness, and even class scores", OURS
    ),
    "embedding_layer": Key(None, "contrastive embeddings, for tracking", REFUSED),
    "uc_normalizer": Key(1, "for [Gaussian_yolo] only", HARMLESS),
    "track_history_size": Key(5, "for tracking with embedding_layer", HARMLESS),
    "track_ciou_norm": Key(0.01, "for tracking with embedding_layer", HARMLESS),
    "sim_thresh": Key(0.8, "for tracking with embedding_layer", HARMLESS),
    "dets_for_track": Key(1, "for tracking with embedding_layer", HARMLESS),
    "dets_for_show": Key(1, "for tracking with embedding_layer", HARMLESS),
}
_GAUSSIAN_YOLO = {
    **_MASKED_HEAD,
    "uc_normalizer": Key(1, "the weight of the uncertainties' deltas"),
    "yolo_point": Key("center", "placing boxes by a corner", REFUSED),
}
_REGION = {
    **_ANCHORS,
    "thresh": Key(0.5, "a prediction that fits a box with this IoU is not penalised"),
    "softmax": Key(0, "1 makes the classes' scores add up to 1"),
    "bias_match": Key(0, "1 gives a box to the anchor, not the prediction, that fits it best"),
    "rescore": Key(0, "1 trains objectness towards the IoU"),
    "coord_scale": Key(1, "the weight of the box deltas"),
    "object_scale": Key(1, "the weight of objectness where there is a box"),
    "noobject_scale": Key(1, "the weight of objectness where there is none"),
    "class_scale": Key(1, "the weight of the class deltas"),
    "focal_loss": _FOCAL_LOSS,
    "tree": Key(None, "YOLO9000's word tree of classes", REFUSED),
    "coords": Key(4, "boxes of other than four numbers", REFUSED),
    "classfix": Key(0, "other rules for predictions that fit a box", REFUSED),
    "absolute": Key(0, "nothing, in Darknet too", HARMLESS),
    "log": Key(0, "nothing, in Darknet too", HARMLESS),
    "sqrt": Key(0, "nothing, in Darknet too", HARMLESS),
    "mask_scale": Key(1, "nothing, in Darknet too", HARMLESS),
}
_ANCHOR_FREE = {
    "bins": Key(
        0,
        "the box is so many bins for each of its left, top, right and bottom distances from the "
        "cell's centre, as in YOLOv8; with 0 it is x, y, log w and log h, as in YOLOX",
        OURS,
    ),
    "objectness": Key(0, "1 adds a channel by which each class's score is multiplied", OURS),
    "top_k": Key(10, "each box is taught to so many cells, the best aligned of all heads", OURS),
    "score_power": Key(0.5, "the exponent of a cell's score in its alignment with a box", OURS),
    "iou_power": Key(6, "the exponent of its IoU in that alignment", OURS),
    "cls_normalizer": Key(0.5, "the weight of the scores' cross-entropy", OURS),
    "iou_normalizer": Key(7.5, "the weight of the boxes' CIoU loss", OURS),
    "dfl_normalizer": Key(1.5, "the weight of the bins' distribution focal loss", OURS),
    **_NMS,
}

LAYERS = {
    "convolutional": Kind("Convolution, batch norm or a bias, and an activation.", _CONVOLUTIONAL),
    "maxpool": Kind(
        "The largest value in each window.",
        {
            **_POOL,
            "maxpool_depth": Key(0, "pooling over channels", REFUSED),
            "antialiasing": Key(0, "blurring before the stride", REFUSED),
            "maxpool_zero_nonmax": Key(0, "zeroing the input's other values", REFUSED),
            "out_channels": Key(1, "the channels that maxpool_depth=1 leaves", HARMLESS),
        },
    ),
    "local_avgpool": Kind("The mean of each window, without its padding.", _POOL),
    "avgpool": Kind("Each channel's mean over the whole image.", {}),
    "route": Kind(
        "The channels of earlier layers, side by side.",
        {
            "layers": Key(None, "the layers, by index, or counted back if negative; required"),
            "groups": Key(1, "how many parts each layer's channels are cut into"),
            "group_id": Key(0, "which of those parts is taken"),
        },
    ),
    "shortcut": Kind(
        "The sum of the layer before and of earlier ones, over the channels that they share.",
        {
            "from": Key(None, "the other layers, by index, or counted back if negative; required"),
            "activation": _ACTIVATION,
            "weights_type": Key(
                "none",
                "learned weights, for each layer or for each of its channels",
                choices=("none", "per_feature", "per_layer", "per_channel"),
            ),
            "weights_normalization": Key(
                "none",
                "how the weights are made to add up to 1",
                choices=("none", "relu", "avg_relu", "softmax"),
            ),
        },
    ),
    "sam": Kind(
        "An earlier layer times the layer before, value by value.",
        {"from": _FROM, "activation": _ACTIVATION},
    ),
    "scale_channels": Kind(
        "An earlier layer times the layer before, which has one value for each channel.",
        {
            "from": _FROM,
            "scale_wh": Key(0, "1 if the layer before has one value for each pixel instead"),
            "activation": _ACTIVATION,
        },
    ),
    "reorg": Kind("YOLOv2's shuffle of pixels into channels.", _REORG),
    "reorg3d": Kind("Space to depth: each block of pixels becomes one pixel's channels.", _REORG),
    "upsample": Kind(
        "Repeats each pixel.",
        {"stride": Key(2, "how many times, each way"), "scale": Key(1, "a factor of the values")},
    ),
    "dropout": Kind(
        "Zeroes random values in training.",
        {
            "probability": Key(0.2, "the share that is zeroed"),
            "dropblock": Key(0, "zeroing whole blocks instead of single values", UNUSED),
            "dropblock_size_abs": Key(0, "those blocks' side in pixels", UNUSED),
            "dropblock_size_rel": Key(0, "those blocks' side as a share of the layer's", UNUSED),
        },
    ),
}
HEADS = {
    "yolo": Kind("The head of YOLOv3 and later, on (classes + 5) x anchors channels.", _YOLO),
    "gaussian_yolo": Kind(
        "A head that also predicts each box's uncertainty and lowers its scores by that, on "
        "(classes + 9) x anchors channels.",
        _GAUSSIAN_YOLO,
    ),
    "region": Kind("YOLOv2's head, on (classes + 5) x num channels.", _REGION),
    "anchor_free": Kind(
        "The head of YOLOX and YOLOv8, with one prediction in each cell. Its channels are the box, "
        "any objectness, and the classes. They come from a linear convolution, or from a route of "
        "several, of which the last gives the classes. A net's heads share one loss, so their keys "
        "must agree. Darknet lacks this section: `export -format darknet` writes stock layers.",
        _ANCHOR_FREE,
    ),
}
REFUSED_SECTIONS = {
    **dict.fromkeys(("crnn", "rnn", "gru", "lstm", "conv_lstm"), "a recurrent layer"),
    "history": "earlier frames, for recurrent layers",
    "contrastive": "a contrastive loss, for tracking",
    "detection": "YOLOv1's head",
    "local": "YOLOv1's locally connected layer",
    "connected": "a fully connected layer",
    "softmax": "a classifier's output",
    "cost": "a classifier's loss",
    "crop": "a classifier's augmentation",
    "normalization": "local response normalisation",
    "batchnorm": "batch norm apart from a convolution",
    "activation": "an activation apart from a layer",
    "implicit": "YOLOR's learned constants",
    "empty": "a placeholder",
}
ALIASES = {
    "network": "net",
    "conv": "convolutional",
    "max": "maxpool",
    "avg": "avgpool",
    "local_avg": "local_avgpool",
    "conn": "connected",
    "soft": "softmax",
    "lrn": "normalization",
    "silence": "empty",
}

KEYS = {
    "net": NET,
    **{name: kind.keys | ANY_LAYER for name, kind in LAYERS.items()},
    **{name: kind.keys | ANY_HEAD | ANY_LAYER for name, kind in HEADS.items()},
}

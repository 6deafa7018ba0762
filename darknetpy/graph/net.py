"""The [net] section: the input's size and the training recipe."""

from dataclasses import dataclass

from darknetpy import limits
from darknetpy.errors import Place
from darknetpy.graph.keys import Keys

# These choose among a trained net's boxes. They change neither the weights nor the mAP.
SELECTION_KEYS = ("detect_thresh", "class_thresh", "nms_thresh", "nms_agnostic")
MOST_PRECISE_BN = 0.05  # of the run, so that a cfg that is cut short still learns


@dataclass(frozen=True)
class Schedule:
    policy: str
    learning_rate: float
    max_batches: int
    burn_in: int = 0
    power: float = 4
    step: int = 1
    scale: float = 1
    gamma: float = 1
    steps: tuple[int, ...] = ()
    scales: tuple[float, ...] = ()
    learning_rate_min: float = 1e-5
    sgdr_cycle: int = 1
    sgdr_mult: int = 2
    cooldown: float = 0  # a share of the run
    precise_bn: int = 0  # iterations

    @property
    def last_update(self) -> int:
        """The iterations after this one only measure batch norm's statistics."""
        return self.max_batches - min(self.precise_bn, int(MOST_PRECISE_BN * self.max_batches))

    def only_measures(self, iteration: int) -> bool:
        return self.last_update < iteration <= self.max_batches


@dataclass(frozen=True)
class Net:
    width: int
    height: int
    channels: int
    batch: int
    subdivisions: int
    momentum: float
    decay: float
    adam: bool  # true with adamw too
    adamw: bool  # true with muon too
    muon: bool
    b1: float
    b2: float
    eps: float
    ema_alpha: float
    schedule: Schedule
    remeasure_bn: int  # images
    flip: bool
    flip_vertical: bool
    rotate90: bool
    hue: float
    saturation: float
    exposure: float
    mosaic: bool
    mosaic_bound: bool
    mixup: bool
    blur: int
    gaussian_noise: int
    letter_box: bool
    resize_step: int
    tile: bool
    tile_overlap: float  # a share of the window
    window: int  # the side that training works on, or 0 for the whole input
    window_focus: float
    zoom: float
    close_mosaic: float
    pixel_range: tuple[float, float] | None  # of images with more than 8 bits
    detect_thresh: float
    class_thresh: tuple[float, ...]  # empty, or one for each class
    nms_thresh: float
    nms_agnostic: bool
    box_voting: int
    place: Place

    @property
    def window_size(self) -> tuple[int, int]:
        """The width and height that training works on."""
        side = self.window or max(self.width, self.height)
        return min(side, self.width), min(side, self.height)

    @property
    def counted_batch(self) -> int:
        """The images per iteration in a .weights file's `seen`: Darknet drops the remainder."""
        return self.batch // self.subdivisions * self.subdivisions


def read_net(keys: Keys) -> Net:
    for key, example in (("width", "416"), ("height", "416"), ("channels", "3")):
        keys.require(key, example)
    channels = keys.integer("channels")
    mixup = keys.integer("mixup", least=0, most=4)  # Darknet's 3 and 4 mean mosaic
    net = Net(
        width=keys.integer("width", most=limits.SIDE),
        height=keys.integer("height", most=limits.SIDE),
        channels=channels,
        batch=keys.integer("batch", most=limits.BATCH),
        subdivisions=keys.integer("subdivisions"),
        momentum=keys.real("momentum", 0, 1),
        decay=keys.real("decay", 0),
        adam=keys.flag("adam") | keys.flag("adamw") | keys.flag("muon"),
        adamw=keys.flag("adamw") | keys.flag("muon"),
        muon=keys.flag("muon"),
        b1=keys.real("b1", 0, 0.999999),
        b2=keys.real("b2", 0, 0.999999),
        eps=keys.real("eps", 1e-30),
        ema_alpha=keys.real("ema_alpha", 0, 1),
        schedule=_read_schedule(keys),
        remeasure_bn=keys.integer("remeasure_bn", least=0, most=limits.BATCH),
        flip=keys.flag("flip"),
        flip_vertical=keys.flag("flip_vertical"),
        rotate90=keys.flag("rotate90"),
        hue=keys.real("hue"),
        saturation=keys.real("saturation", 0.01),
        exposure=keys.real("exposure", 0.01),
        mosaic=keys.flag("mosaic") or mixup >= 3,
        mosaic_bound=keys.flag("mosaic_bound"),
        mixup=mixup == 1,
        blur=keys.integer("blur", least=0, most=1000),
        gaussian_noise=min(keys.integer("gaussian_noise", least=0), 127),
        letter_box=keys.flag("letter_box"),
        resize_step=keys.integer("resize_step"),
        tile=keys.flag("tile"),
        tile_overlap=keys.real("tile_overlap", 0, 0.9),
        window=keys.integer("window", least=0, most=limits.SIDE),
        window_focus=keys.real("window_focus", 0, 1),
        zoom=keys.real("zoom", 1, 10),
        close_mosaic=keys.real("close_mosaic", 0, 1),
        pixel_range=_read_pixel_range(keys),
        detect_thresh=keys.real("detect_thresh", 0, 1),
        class_thresh=_read_class_thresh(keys),
        nms_thresh=keys.real("nms_thresh", 0, 1),
        nms_agnostic=keys.flag("nms_agnostic"),
        box_voting=keys.integer("box_voting", least=0, most=limits.QUORUM),
        place=keys.section.place,
    )
    _check_training(keys, net)
    keys.finish()
    return net


def _read_class_thresh(keys: Keys) -> tuple[float, ...]:
    thresholds = keys.reals("class_thresh")
    if not all(0 <= thresh <= 1 for thresh in thresholds):
        raise keys.error("class_thresh", "each of class_thresh's numbers must be from 0 to 1.")
    return thresholds


def _read_pixel_range(keys: Keys) -> tuple[float, float] | None:
    if not (ends := keys.reals("pixel_range")):
        return None
    if len(ends) != 2 or not 1e-30 < ends[1] - ends[0] < 1e30:
        problem = "pixel_range takes a low value and then a higher one, as in pixel_range=0,4095."
        raise keys.error("pixel_range", problem)
    return ends[0], ends[1]


def _read_schedule(keys: Keys) -> Schedule:
    max_batches = keys.integer("max_batches", least=0)
    return Schedule(
        policy=keys.choice("policy"),
        learning_rate=keys.real("learning_rate", 0, 1e30),
        max_batches=max_batches,
        burn_in=keys.integer("burn_in", least=0),
        power=keys.real("power", 0),
        step=keys.integer("step"),
        scale=keys.real("scale", 0),
        gamma=keys.real("gamma"),
        # Steps are truncated, and may be negative.
        steps=tuple(map(int, keys.reals("steps"))),
        scales=keys.reals("scales"),
        learning_rate_min=keys.real("learning_rate_min", 0),
        sgdr_cycle=keys.integer("sgdr_cycle", derived=max(max_batches, 1)),
        sgdr_mult=keys.integer("sgdr_mult"),
        cooldown=keys.real("cooldown", 0, 1),
        precise_bn=keys.integer("precise_bn", least=0),
    )


def _check_training(keys: Keys, net: Net) -> None:
    schedule = net.schedule
    faults = {
        "batch": net.batch == 1
        and "batch=1 is for testing. To train, add -set batch=64 -set subdivisions=16, "
        "or set them in the cfg.",
        "subdivisions": net.subdivisions > net.batch
        and f"subdivisions={net.subdivisions} is more than batch={net.batch}. "
        f"Lower it, as with -set subdivisions={net.batch}.",
        "width": net.batch * net.width * net.height * net.channels > limits.BATCH_BYTES
        and f"a batch may have {limits.BATCH_BYTES >> 30} GB of images at most. Lower it.",
        "max_batches": schedule.max_batches == 0
        and "max_batches is 0 or missing. Give the number of iterations: -set max_batches=6000.",
        "gamma": schedule.policy == "exp"
        and not 0 <= schedule.gamma <= 1
        and "policy=exp needs a gamma from 0 to 1, or the rate would grow without end.",
        "scale": schedule.policy == "step"
        and schedule.scale > 1
        and "policy=step needs a scale up to 1, or the rate would grow without end.",
        "steps": schedule.policy == "steps"
        and not 0 < len(schedule.steps) <= len(schedule.scales)
        and "policy=steps needs a scale for each step, as in steps=4800,5400 and scales=.1,.1.",
    }
    for key, fault in faults.items():
        if fault:
            keys.remark(key, fault, "training error")
    if net.ema_alpha and schedule.max_batches <= 2000:
        text = "ema_alpha has no effect unless max_batches is above 2000, as in Darknet."
        keys.remark("ema_alpha", text, "training warning")

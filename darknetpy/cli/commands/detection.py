"""The commands that run, score or fit a detector."""

from argparse import ArgumentTypeError
from collections.abc import Callable

from darknetpy.cli.commands import scoring
from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, NETWORK, SELECTION, Flag, number, shared


def _boundary(kind: str) -> Callable[[str], object]:
    def convert(text: str) -> object:
        from darknetpy.inference import counting

        try:
            return getattr(counting, kind)(*map(float, text.split(",")))
        except ValueError:
            raise ArgumentTypeError(f"expected pixels between commas, not {text!r}") from None

    return convert


def _listed(text: str) -> list[str]:
    return [name.strip() for name in text.split(",")]


_BOXES = {"ext_output": Flag("print each box in pixels"), **SELECTION}
_VIDEO = {
    "out_filename": Flag(
        "save the video with its boxes, as .mp4, .m4v, .avi, .mkv or .mov", "FILE"
    ),
    "time_limit_sec": Flag("stop after this many seconds", "N", number(float, 0)),
}
_OUT = {
    "out": Flag("write the detections: a table if it ends in .csv, else Darknet's JSON", "FILE")
}
_IMAGES = {
    "pictures": Flag("draw every image into this folder", "DIR"),
    "save_labels": Flag("write a label file for each image that has none"),
    "overwrite": Flag("let -save_labels replace label files"),
    **_BOXES,
    **shared("skip_bad"),
    **NETWORK,
}
_DETECT = {
    **_OUT,
    "counts": Flag("write each image's count by class, or the lines' and zones' counts", "FILE"),
    "crops": Flag("save each object's picture, in a folder for each class", "DIR"),
    "classes": Flag("keep only these classes", "A,B", _listed),
    "track": Flag("give each object an id that it keeps from frame to frame"),
    "line": Flag(
        "count what crosses it; in is down, or right if it is steep; repeatable",
        "X,Y,X,Y",
        _boundary("Line"),
        repeats=True,
    ),
    "zone": Flag(
        "count what enters and leaves this rectangle or polygon; repeatable",
        "X,Y,X,Y...",
        _boundary("Zone"),
        repeats=True,
    ),
    "c": Flag("read this camera", "N", number(int, 0, 99)),
    **_VIDEO,
    "names": Flag("the class names (default: the model's, or data/coco.names)", "FILE"),
    **_IMAGES,
}
_TRAINED = "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights"

COMMANDS = (
    *scoring.COMMANDS,
    Command(
        "detector test",
        "detect",
        "find objects in images or folders, and draw predictions.jpg",
        ("data", "cfg", "weights", "image*"),
        _OUT | _IMAGES,
        f"{_TRAINED} dog.jpg -out result.json",
        takes_exports=True,
    ),
    Command(
        "detect",
        "detect",
        "find, crop, track and count objects in photos, videos and streams",
        ("cfg", "weights", "image*"),
        _DETECT,
        "project clip.mp4 -line 0,360,1280,360 -counts counts.csv -out_filename seen.mp4",
        takes_exports=True,
    ),
    Command(
        "detector demo",
        "demo",
        "find objects in a video file, a stream or a camera",
        ("data", "cfg", "weights", "video?"),
        {
            "c": Flag("the camera, if no video is named", "N", number(int, 0, 99), 0),
            **_VIDEO,
            "json_file_output": Flag("write each frame's detections as Darknet's JSON", "FILE"),
            "prefix": Flag("save each frame as NAME_00000001.jpg, and open no window", "NAME"),
            "dontdraw_bbox": Flag("leave the boxes out of the frames"),
            **_BOXES,
            **NETWORK,
        },
        f"{_TRAINED} street.mp4 -out_filename result.mp4",
        takes_exports=True,
    ),
    Command(
        "detector calc_anchors",
        "calc_anchors",
        "cluster the training boxes into anchors, and write anchors.txt",
        ("data",),
        {
            "cfg": Flag("fit this network, and propose masks that suit its strides", "FILE"),
            "write": Flag("put the anchors and masks into the cfg"),
            "show": Flag("draw the boxes and their clusters in anchors.png"),
            "num_of_clusters": Flag("how many anchors (default: the cfg's num, or 5)", "N", COUNT),
            **shared("width", "height", "seed", "skip_bad"),
        },
        "obj.data -cfg yolov4-tiny.cfg -show",
    ),
    Command(
        "partial",
        "partial",
        "cut a backbone from the first layers of trained weights",
        ("cfg", "weights", "output", "layers"),
        {},
        "yolov4-tiny.cfg yolov4-tiny.weights yolov4-tiny.conv.29 29",
    ),
)

"""The commands that run, score or fit a detector."""

from darknetpy.cli.commands import scoring
from darknetpy.cli.commands.command import Command
from darknetpy.cli.flags import COUNT, NETWORK, SELECTION, Flag, number, shared

_BOXES = {"ext_output": Flag("print each box in pixels"), **SELECTION}
_TEST = {
    **_BOXES,
    "out": Flag("write the detections as Darknet's JSON", "FILE"),
    "pictures": Flag("draw every image into this folder", "DIR"),
    "save_labels": Flag("write a label file for each image that has none"),
    "overwrite": Flag("let -save_labels replace label files"),
    **shared("skip_bad"),
    **NETWORK,
}
_TRAINED = "obj.data yolov4-tiny.cfg backup/yolov4-tiny_best.weights"

COMMANDS = (
    *scoring.COMMANDS,
    Command(
        "detector test",
        "detect",
        "find objects in images or folders, and draw predictions.jpg",
        ("data", "cfg", "weights", "image*"),
        _TEST,
        f"{_TRAINED} dog.jpg -out result.json",
        takes_exports=True,
    ),
    Command(
        "detect",
        "detect",
        "do as detector test does, without a .data file",
        ("cfg", "weights", "image*"),
        {"names": Flag("the class names (default: data/coco.names, if it fits)", "FILE"), **_TEST},
        "yolov4-tiny.cfg yolov4-tiny.weights dog.jpg -names coco.names",
        takes_exports=True,
    ),
    Command(
        "detector demo",
        "demo",
        "find objects in a video file, a stream or a camera",
        ("data", "cfg", "weights", "video?"),
        {
            "c": Flag("the camera, if no video is named", "N", number(int, 0, 99), 0),
            "out_filename": Flag(
                "save the video with its boxes, as .mp4, .m4v, .avi, .mkv or .mov", "FILE"
            ),
            "json_file_output": Flag("write each frame's detections as Darknet's JSON", "FILE"),
            "prefix": Flag("save each frame as NAME_00000001.jpg, and open no window", "NAME"),
            "time_limit_sec": Flag("stop after this many seconds", "N", number(float, 0)),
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

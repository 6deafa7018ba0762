"""The commands that improve a project's labels, images and classes."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.commands.projects import COPY, OF_A_SOURCE
from darknetpy.cli.flags import COUNT, NETWORK, SELECTION, Flag, number, shared

COMMANDS = (
    Command(
        "review",
        "review",
        "label photos and correct labels in your browser, with a model that learns as you go",
        ("source*",),
        {
            "out": Flag("the project's folder (default: project, or SOURCE if it is one)", "DIR"),
            "names": Flag("classes to begin with: a names file, or as in cat,dog", "NAMES"),
            "findings": Flag("an audit's findings (default: the latest)", "FILE"),
            "minutes": Flag("how long each training takes", "N", number(float, 0.01), 1),
            "manual": Flag("train only when the page's button is pressed"),
            "pretrained": Flag("a folder to look in first for the COCO detectors", "DIR"),
            "port": Flag("the port to listen on (default: a free one)", "N", number(int, 0, 65535)),
            **shared("dont_show", "skip_bad", "i", "nogpu", "threads"),
        },
        "photos clip.mp4 -out project",
    ),
    Command(
        "audit",
        "audit",
        "rank likely label errors for review, or with -apply correct them",
        ("data?", "cfg?", "weights?"),
        {
            "out": Flag("the folder for the findings", "DIR", default="audit"),
            "apply": Flag("carry out a reviewed findings.csv", "FILE"),
            **shared("dry_run", "skip_bad"),
            **NETWORK,
        },
        "project/obj.data project/model.cfg project/model.weights -out audit",
    ),
    Command(
        "label",
        "label",
        "pre-label new photos or videos with the project's model, for you to correct",
        ("project", "source*"),
        {
            "out": Flag("a new folder for the images and labels", "DIR", default="to-correct"),
            "count": Flag("pick only this many, as unlike the project's as can be", "N", COUNT),
            "cfg": Flag("another model: an export, or a cfg with -weights", "FILE"),
            "weights": Flag("that model's weights", "FILE"),
            **SELECTION,
            **shared("skip_bad"),
            **NETWORK,
        },
        "project new-photos walk.mp4 -count 100",
    ),
    Command(
        "add",
        "add",
        "take a labelled dataset's images, and any new classes, into a project",
        ("project", "source"),
        {
            **{name: OF_A_SOURCE[name] for name in ("valid", "names", "format", "shapes")},
            **COPY,
            **shared("seed", "skip_bad", "dry_run"),
        },
        "project to-correct",
    ),
    Command(
        "classes",
        "classes",
        "list, rename, merge, drop or add classes, in the labels, cfg and weights together",
        ("project",),
        {
            "rename": Flag("give a class another name; repeatable", "OLD=NEW", repeats=True),
            "merge": Flag("make several classes one; repeatable", "A,B=NEW", repeats=True),
            "drop": Flag("delete a class and its boxes; repeatable", "NAME", repeats=True),
            "add": Flag("add a class that has no box yet; repeatable", "NAME", repeats=True),
            **shared("dry_run"),
        },
        "project -merge cat,dog=pet -drop car",
    ),
    Command(
        "standalone",
        "standalone",
        "replace a project's links with copies of the images, so that it can be sent",
        ("project",),
        shared("dry_run"),
        "project",
    ),
    Command(
        "undo",
        "undo",
        "take back the last change that a command made to a project",
        ("project",),
        shared("dry_run"),
        "project",
    ),
)

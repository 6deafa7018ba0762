"""The commands that improve a project's labels, images and classes."""

from darknetpy.cli.commands.command import Command
from darknetpy.cli.commands.projects import COPY, OF_A_SOURCE
from darknetpy.cli.flags import COUNT, NETWORK, SELECTION, Flag, shared

COMMANDS = (
    Command(
        "audit",
        "audit",
        "rank likely label errors for review, or with -apply correct them",
        ("data?", "cfg?", "weights?"),
        {
            "out": Flag("the folder for the findings and their page", "DIR", default="audit"),
            "apply": Flag("carry out the decisions that the page saved", "FILE"),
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
            "cfg": Flag("with -weights, a model in place of the project's own", "FILE"),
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

"""darknetpy classes"""

from argparse import Namespace

from darknetpy import progress
from darknetpy.api.projects import classes
from darknetpy.errors import UsageError
from darknetpy.project.project import Project


def run(values: Namespace) -> None:
    names = Project(values.project).names
    rename: dict[str, str] = {}
    for text in [*(values.rename or ()), *(values.merge or ())]:
        olds, new = _sides(text, names)
        rename |= dict.fromkeys(olds, new)
    drop = [name for text in values.drop or () for name in _listed(text, names)]
    if rename or drop or values.add:
        add = values.add or ()
        classes(
            values.project, rename=rename, drop=drop, add=add, dry_run=values.dry_run, verbose=True
        )
    else:
        progress.say("\n".join(f"{label:4} {name}" for label, name in enumerate(names)))


def _listed(text: str, names: list[str]) -> list[str]:
    return [text] if text in names else [name.strip() for name in text.split(",")]


def _sides(text: str, names: list[str]) -> tuple[list[str], str]:
    """A name may itself hold an = or a comma."""
    if "=" not in text:
        raise UsageError(f"expected OLD=NEW, as in cat=pet or cat,dog=pet, not {text!r}.")
    cuts = [(_listed(text[:i], names), text[i + 1 :]) for i, c in enumerate(text) if c == "="]
    return next((cut for cut in cuts if set(cut[0]) <= set(names)), cuts[0])

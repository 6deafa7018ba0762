"""Taking in what has changed in the source that a project was made from."""

from collections.abc import Iterable
from dataclasses import replace

from darknetpy import progress
from darknetpy.curate.adding import NewImages, plan_addition, reading, with_classes
from darknetpy.dataset.twins import find_same
from darknetpy.formats.names import match_classes
from darknetpy.importers.importing import Import
from darknetpy.importers.labelled import Example
from darknetpy.project.change import Change
from darknetpy.project.origin import Origin, example_digest, import_settings
from darknetpy.project.project import Project


def refresh(project: Project, source: Import, link: bool, has_moved: bool) -> bool:
    """What the source says as it did before is passed over, so the project's corrections stay.

    False if it is another source: one in another place, with none of the same images.
    """
    change = Change(project, f"the changes of {source.source}", during_fit=True)
    origin = project.origin or Origin(import_settings(source), source.seed)
    with reading(replace(source, seed=origin.seed), link) as new:
        digests = [example_digest(example, new.names) for example in new.examples]
        if has_moved and not _images_of(digests) & _images_of(origin.examples):
            return False
        if project.origin:
            changed = _changed(new.examples, digests, set(origin.examples))
        else:
            changed = _lacking(new.examples, project)
        if not changed:
            return True
        origin.settings = import_settings(source)
        origin.examples = sorted(set(digests))
        project.origin = origin
        new = _with_project_names(replace(new, examples=changed), origin, project.names)
        plan_addition(change, new)
        if len(change) > 1:  # more than the record itself
            change.commit()
        else:
            progress.say("\n".join(change.lines))
    return True


def _images_of(digests: Iterable[str]) -> set[str]:
    return {digest.split()[0] for digest in digests}


def _changed(examples: list[Example], digests: list[str], before: set[str]) -> list[Example]:
    if gone := _images_of(before) - _images_of(digests):
        progress.say(f"The project keeps {len(gone):,} images that have left the source.")
    return [x for x, digest in zip(examples, digests, strict=True) if digest not in before]


def _lacking(examples: list[Example], project: Project) -> list[Example]:
    """A project of version 1 has no record, so a box that differs there may be a correction."""
    progress.notice(
        "this project does not record what its source held, so only new images are taken in. "
        "`darknetpy add` takes the source's labels too."
    )
    matches = find_same([x.image for x in examples], [x.image for x in project.images()])
    return [example for example, match in zip(examples, matches, strict=True) if match is None]


def _with_project_names(new: NewImages, origin: Origin, names: list[str]) -> NewImages:
    """The project may have renamed, merged or dropped some of the source's classes since."""
    with_boxes = {int(x) for example in new.examples for x in example.boxes[:, 0]}
    matches = match_classes(names, new.names)
    for label, (name, match) in enumerate(zip(new.names, matches, strict=True)):
        if match is not None:
            origin.classes.setdefault(name, names[match])
        elif label in with_boxes:
            origin.classes.setdefault(name, name)
    becomes = [origin.classes.get(name) for name in new.names]
    kept = list(dict.fromkeys(filter(None, becomes)))
    numbers = [kept.index(name) if name else None for name in becomes]
    examples = [with_classes(example, new.names, kept, numbers) for example in new.examples]
    return replace(new, examples=examples, names=kept, is_numbered=False)

"""Taking in what has changed in the source that a project was made from."""

from dataclasses import replace

from darknetpy import progress
from darknetpy.curate.adding import NewImages, plan_addition, reading, with_classes
from darknetpy.formats.names import match_classes
from darknetpy.importers.importing import Import
from darknetpy.project.change import Change
from darknetpy.project.origin import Origin, example_digest, import_settings
from darknetpy.project.project import Project


def refresh(project: Project, source: Import, link: bool) -> None:
    """For `fit`. What the source says as it did before is passed over, so corrections stay."""
    change = Change(project, f"the changes of {source.source}", during_fit=True)
    # An older project has no record, so there a box that differs may be a correction.
    has_record = project.origin is not None
    origin = project.origin = project.origin or Origin(import_settings(source), source.seed)
    with reading(replace(source, seed=origin.seed), link) as new:
        digests = [example_digest(example, new.names) for example in new.examples]
        before = set(origin.examples)
        if gone := {x.split()[0] for x in before} - {x.split()[0] for x in digests}:
            progress.say(f"The project keeps {len(gone):,} images that have left the source.")
        changed = [
            x for x, digest in zip(new.examples, digests, strict=True) if digest not in before
        ]
        if not changed:
            return
        origin.examples = sorted(set(digests))
        new = _with_project_names(replace(new, examples=changed), origin, project.names)
        plan_addition(change, new, replace_labels=has_record)
        if len(change) > 1:  # more than the record itself
            change.commit()
        else:
            progress.say("\n".join(change.lines))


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
    examples = [with_classes(example, numbers) for example in new.examples]
    return replace(new, examples=examples, names=kept, is_numbered=False)

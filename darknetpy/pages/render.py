"""Filling in a template. Every value is escaped, so a name can never become markup."""

from pathlib import Path

import jinja2

from darknetpy.formats.atomic import write_atomically


def write_page(path: Path, template: str, **values: object) -> None:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("darknetpy.pages"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["percent"] = _percent
    environment.filters["thousands"] = "{:,}".format
    text = environment.get_template(template).render(values)
    # A file's name need not be valid UTF-8.
    write_atomically(path, text.encode("utf-8", "backslashreplace"))


def _percent(share: float | None, digits: int = 1) -> str:
    return "–" if share is None else f"{100 * share:.{digits}f}"

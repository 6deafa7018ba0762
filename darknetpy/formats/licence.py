"""The licence of a model's pretrained weights: a comment in its cfg, which Darknet passes over."""

import re


def licence_line(name: str) -> str:
    return f"# licence: {name}"


def licence_of(cfg_text: str) -> str | None:
    """Its SPDX name, such as AGPL-3.0."""
    found = re.search(
        r"^[ \t]*#[ \t]*licen[cs]e:[ \t]*(\S.*)", cfg_text, re.MULTILINE | re.IGNORECASE
    )
    return found[1].strip() if found else None

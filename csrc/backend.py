"""pip's way in: setuptools, which also asks for the compilers that this machine lacks."""

from typing import Any

from setuptools import build_meta

from csrc.build import requirements


def get_requires_for_build_wheel(config_settings: Any = None) -> list[str]:
    return [*requirements(), *build_meta.get_requires_for_build_wheel(config_settings)]


get_requires_for_build_editable = get_requires_for_build_wheel


def __getattr__(hook: str) -> Any:
    return getattr(build_meta, hook)

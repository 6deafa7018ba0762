"""A class name means one thing in the whole package."""

import ast
from collections import Counter

from support import ROOT


def test_no_class_name_is_used_twice():
    modules = (ast.parse(path.read_bytes()) for path in (ROOT / "darknetpy").rglob("*.py"))
    names = Counter(
        x.name for module in modules for x in module.body if isinstance(x, ast.ClassDef)
    )
    assert names and [name for name, count in names.items() if count > 1] == []

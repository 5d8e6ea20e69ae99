"""Loads the bindings, and gives their functions and methods the keywords of `_keywords`."""

from typing import Any

from abreast import _errors, _keywords, _system

with _system.naming_missing_packages():
    from abreast import _core


def _add_keywords(owner: Any, name_of_owner: str) -> None:
    for name, op in list(vars(owner).items()):
        if hasattr(op, "__nb_signature__") and not name.startswith("_"):
            setattr(owner, name, _keywords.with_keywords(op, name_of_owner, _core.cast, _errors.TypeError))


_add_keywords(_core.Expr, "Expr")
_add_keywords(_core.RandomStream, "RandomStream")
_add_keywords(_core, "")

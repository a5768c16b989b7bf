"""api.md, from the source's signatures and docstrings. Nothing is imported, so no library's version shows in it."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import griffe

from reference_pages.markdown import fenced, table

INTRODUCTION = """\
`import stoker` needs no framework, and each name is imported when it is first used.
`stoker.__version__` is the version."""

_TABLES = {"parameters": "Argument", "other_parameters": "Argument", "attributes": "Attribute", "raises": "It raises"}
_STARS = {"var_positional": "*", "var_keyword": "**"}
_WIDTH = 88
# Methods that only PyTorch calls.
_HOOKS = ("check_worker_number_rationality",)


def _signature(name: str, function: Any) -> str:
    parts: list[str] = []
    for parameter in function.parameters:
        if parameter.kind.name == "keyword_only" and not any(part.startswith("*") for part in parts):
            parts.append("*")
        part = _STARS.get(parameter.kind.name, "") + parameter.name
        part += f": {parameter.annotation}" if parameter.annotation else ""
        part += f" = {parameter.default}" if parameter.default and parameter.kind.name not in _STARS else ""
        parts += [part] * (parameter.name != "self")
    result = f" -> {function.returns}" if function.returns and str(function.returns) != "None" else ""
    line = f"{name}({', '.join(parts)}){result}"
    lines = [f"{name}(", *(f"    {part}," for part in parts), f"){result}"]
    return fenced("py", line if len(line) <= _WIDTH else "\n".join(lines))


def _docstring(thing: Any) -> Iterator[str]:
    if thing.docstring is None:
        return
    # griffe takes "model, optimizer:" for a name and a type, so a comma that joins two names is hidden from it.
    joined = re.sub(r"(?m)^ {4}\w+(, \w+)+:", lambda names: names[0].replace(", ", "`,`"), thing.docstring.value)
    options: dict[str, Any] = {"returns_multiple_items": False, "returns_named_value": False, "warnings": False}
    for section in griffe.Docstring(joined, parent=thing).parse("google", **options):
        kind = section.kind.name
        if kind == "text":
            yield section.value
        elif kind in _TABLES:
            names = [str(getattr(row, "name", row.annotation)).replace("`,`", "`, `") for row in section.value]
            rows = [(f"`{name}`", row.description) for name, row in zip(names, section.value)]
            yield table([_TABLES[kind], "When" if kind == "raises" else "Meaning"], rows)
        elif kind in ("returns", "yields"):
            yield from (f"**{kind.capitalize()}:** {row.description}" for row in section.value)
        elif kind == "admonition":
            yield f"**{section.title}:** {section.value.description}"
        else:
            raise ValueError(f"the docstring of {thing.path} has a section that this page cannot show: {kind}")


def _members(owner: Any) -> list[Any]:
    """The public ones that have a docstring, also from Stoker's own base classes."""
    members = (owner.all_members[name] for name in sorted(owner.all_members) if not name.startswith("_"))
    return [member for member in members if member.docstring and member.name not in _HOOKS]


def _result_of(thing: Any) -> Iterator[Any]:
    """Stoker's own class that a call or a property gives, if it has attributes to describe."""
    annotation = thing.returns if thing.is_function else thing.annotation
    for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else []:
        if isinstance(part, griffe.ExprName) and part.canonical_path.startswith("stoker."):
            result = thing.modules_collection[part.canonical_path]
            if result.is_class and result.docstring and "Attributes:" in result.docstring.value:
                yield result


def _entry(name: str, thing: Any, level: int, is_result: bool = False) -> Iterator[str]:
    yield f"{'#' * level} `{name}`"
    call = thing.all_members.get("__init__") if thing.is_class else thing
    if call is not None and call.is_function and not is_result:
        yield _signature(name, call)
    yield from _docstring(thing)
    if thing.is_class:
        for member in _members(thing):
            yield from _entry(f"{thing.name}.{member.name}", member, level + 1)
    elif thing.is_module:
        for member in thing.classes.values():
            if not member.is_alias and "dataclass" in member.labels:
                yield from _entry(f"{thing.name}.{member.name}", member, level + 1)
    else:
        for result in _result_of(thing):
            yield from _entry(result.name, result, 3, is_result=True)


def page(source: Path) -> list[str]:
    logging.getLogger("griffe").setLevel(logging.ERROR)
    package: Any = griffe.load("stoker", search_paths=[source], allow_inspection=False)
    # `__all__` is made from these keys, which are the only list that can be read without importing.
    names = sorted((str(key).strip("'") for key in package["_HOMES"].value.keys), key=lambda name: name == "transforms")
    paragraphs = [paragraph for name in names for paragraph in _entry(f"stoker.{name}", package[name], 2)]
    return ["# Python API", INTRODUCTION, *paragraphs]

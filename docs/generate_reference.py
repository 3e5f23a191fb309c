"""Writes the reference pages of the commands, the params and the Python API from the code."""

import argparse
import ast
import inspect
import json
import re
from collections.abc import Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import PydanticUndefined

import surgest
from surgest.cli.parser import build_parser
from surgest.encoders.base import Encoder
from surgest.encoders.registry import encoder_types
from surgest.outcomes.kinds.registry import KINDS, Outcome, headlines, kind_options, kinds_with
from surgest.recognition.registry import RECOGNISERS, method_type
from surgest.workspace.analysis_settings import analysis_sections
from surgest.workspace.gate_settings import ByMeasure
from surgest.workspace.params import Params

DOCS = Path(__file__).parent
NOTICE = "<!-- `make docs` writes this page from the code. Change it there. -->"
COMMANDS = """# Commands

Data goes to standard output, and progress, warnings and errors go to standard error. Bad input exits with status 2,
and the message names the file, the row and the cause. A command writes its results in a private folder, and moves
them into place at the end, so they are either whole or absent. [Output files](outputs.md) describes them.
"""
PARAMS = """# Params

These are all the keys of `params.yaml`. An unknown key is an error that names the nearest known one. Where a section
has a `profile`, the defaults are those of its default one. The simulated cohort trains briefly: it takes the
`quick` profiles, and fewer repeats, seeds and reference models.
"""
PYTHON = """# Python

The public API is what `import surgest` offers. These names and their arguments keep working in later releases, and
every other module may change. Each command calls one of these functions, and bad input raises `InputError`.
[Analyse new videos](../how-to/analyse-videos.md#from-python) has an example.
"""


def pages() -> dict[Path, str]:
    parts = {"commands": [COMMANDS, *_targets(), *_commands(build_parser())], "params": _params(), "python": _api()}
    return {
        DOCS / f"reference/{name}.md": "\n".join([NOTICE, "", *lines]).rstrip() + "\n" for name, lines in parts.items()
    }


def _table(headings: list[str], rows: list[list[str]]) -> list[str]:
    lines = ["| " + " | ".join(cell.replace("|", "\\|") for cell in row) + " |" for row in (headings, *rows)]
    return [lines[0], "|" + "---|" * len(headings), *lines[1:], ""]


def _targets() -> list[str]:
    found = re.findall(r"^## (.*)\n([\w %-]+):", (DOCS.parent / "Makefile").read_text(), re.MULTILINE)
    rows = [[", ".join(f"`make {name.replace('%', 'NAME')}`" for name in names.split()), text] for text, names in found]
    return ["## Make targets", "", *_table(["In a workspace", "Does"], rows)]


def _commands(parser: argparse.ArgumentParser) -> Iterator[str]:
    arguments = [each for each in parser._actions if not isinstance(each, argparse._HelpAction)]
    if groups := [each for each in arguments if isinstance(each, argparse._SubParsersAction)]:
        for command in groups[0].choices.values():
            yield from _commands(command)
        return
    needed = [_argument(each) for each in arguments if each.required or not each.option_strings]
    usage = " ".join([parser.prog, *needed, *(["[options]"] if len(needed) < len(arguments) else [])])
    yield from (f"## {parser.prog}", "", str(parser.description), "", f"`{usage}`", "")
    if arguments:
        yield from _table(["Argument", "Meaning"], [[f"`{_argument(each)}`", each.help] for each in arguments])


def _argument(action: argparse.Action) -> str:
    value = action.metavar or (",".join(map(str, action.choices)) if action.choices else action.dest.upper())
    value = " ".join(value) if isinstance(value, tuple) else value
    value = {0: "", "?": f"[{value}]", "+": f"{value}...", "*": f"[{value}...]"}.get(action.nargs, value)
    return " ".join([*action.option_strings, value]).strip()


def _params() -> Iterator[str]:
    """A kind of section that occurs in several places is described where it first does."""
    yield PARAMS
    others = {
        name: method_type(name).model_fields["settings"] for name in RECOGNISERS if name not in Params.model_fields
    }
    analyses = {name: FieldInfo(annotation=kind, default=kind()) for name, kind in analysis_sections().items()}
    titles: dict[type[BaseModel], str] = {}
    # The values that each section's own table shows as its defaults.
    shown: dict[type[BaseModel], BaseModel | None] = {Params: None}

    def row(model: type[BaseModel], name: str, field: FieldInfo, path: str) -> list[str]:
        kinds = list(_sections(field.annotation))
        for kind in (each for each in kinds if each not in titles):
            choices = _choices(kind.model_fields["kind"].annotation) if len(kinds) > 1 else []
            titles[kind] = f"Encoder {', '.join(choices)}" if choices else f"{path}.{name}".lstrip(".")
            shown[kind] = field.default if isinstance(field.default, kind) else None
        is_own = name in model.model_fields
        meaning = _comment(model, name) if is_own else "With this, even as {}, that recogniser is trained too."
        meaning = inspect.getdoc(kinds[0]) if field is analyses.get(name) else meaning
        choices = [f"`{each}`" for each in _choices(field.annotation)]
        meaning += f" Choices: {', '.join(choices)}." if len(choices) > 1 else ""
        meaning += f" See {'; '.join(f'[{titles[each]}](#{_anchor(titles[each])})' for each in kinds)}." * bool(kinds)
        default = getattr(shown.get(model), name, field.default) if is_own else None
        is_described = isinstance(default, BaseModel) and (
            default == shown[type(default)] or hasattr(default, "profile")
        )
        return [f"`{name}`", "" if is_described else _default(default), meaning]

    def describe(model: type[BaseModel], path: str) -> Iterator[str]:
        fields, earlier = model.model_fields | (others | analyses if model is Params else {}), len(titles)
        # One that extends a section of the top level lists only what it adds.
        if any(each.annotation is model.__base__ for each in Params.model_fields.values()):
            fields = {name: fields[name] for name in inspect.get_annotations(model)}
        rows = [row(model, name, field, path) for name, field in fields.items()]
        if model is Outcome:
            rows[0][2] += f" Choices: {', '.join(f'`{name}`' for name in KINDS)}."
            for name, field in kind_options().items():
                rows.append(row(KINDS[kinds_with(name)[0]].options_type, name, field, path))
        if issubclass(model, ByMeasure):
            rows += [[f"`{name}`", _default(getattr(model(), name)), _goes_by(name)] for name in headlines()]
        yield from (f"## {path or 'The top level'}", "", *_table(["Key", "Default", "Meaning"], rows))
        for kind in list(titles)[earlier:]:
            yield from describe(kind, titles[kind])

    yield from describe(Params, "")


def _goes_by(headline: str) -> str:
    kinds = [f"`{name}`" for name, kind in KINDS.items() if kind.scoring_type.headline.name == headline]
    return f"For an outcome of the kind {' or '.join(kinds)}."


def _sections(annotation: Any) -> Iterator[type[BaseModel]]:
    if inspect.isabstract(annotation) and issubclass(annotation, Encoder):
        yield from dict.fromkeys(encoder_types(annotation).values())
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
    for argument in get_args(annotation):
        yield from _sections(argument)


def _choices(annotation: Any) -> list[str]:
    if get_origin(annotation) is Literal:
        return [str(each) for each in get_args(annotation)]
    return [each for argument in get_args(annotation) for each in _choices(argument)]


def _comment(model: type[BaseModel], name: str) -> str:
    """The one above the field, in the class that defines it."""
    lines = inspect.getsource(
        next(each for each in model.__mro__ if name in inspect.get_annotations(each))
    ).splitlines()
    place = next(index for index, line in enumerate(lines) if line.startswith(f"    {name}:"))
    above = list(takewhile(lambda line: line.startswith("    # "), reversed(lines[:place])))
    assert above, f"{model.__name__}.{name} needs a comment that says what it means"
    return " ".join(line.removeprefix("    # ") for line in reversed(above))


def _default(default: Any) -> str:
    def brief(value: Any) -> Any:
        if isinstance(value, BaseModel):
            return getattr(value, "model", None) or getattr(value, "kind", None) or value.model_dump()
        if isinstance(value, dict):
            return {key: brief(each) for key, each in value.items()}
        return [brief(each) for each in value] if isinstance(value, tuple) else value

    return "needed" if default is PydanticUndefined else "`" + json.dumps(brief(default)).replace('"', "") + "`"


def _anchor(title: str) -> str:
    return re.sub(r"[^\w -]", "", title).lower().replace(" ", "-")


def _api() -> Iterator[str]:
    yield PYTHON
    for name in surgest.__all__:
        own = getattr(surgest, name)
        yield from (f"## {name}", "")
        definition = ast.parse(inspect.getsource(own)).body[0]
        if isinstance(definition, ast.FunctionDef):
            yield from (f"`{_signature(definition)}`", "", f"{inspect.getdoc(own)}", "")
            continue
        yield from (f"{inspect.getdoc(own)}", "")
        members = [
            f"- `{ast.unparse(each.target)}: {ast.unparse(each.annotation)}`"
            for each in definition.body
            if isinstance(each, ast.AnnAssign)
        ]
        for each in definition.body:
            if isinstance(each, ast.FunctionDef) and (not each.name.startswith("_") or each.name == "__init__"):
                summary = (ast.get_docstring(each) or "").partition("\n")[0]
                members.append(f"- `{_signature(each)}` {summary}".rstrip())
        yield from (*members, "") if members else ()


def _signature(function: ast.FunctionDef) -> str:
    is_property = any("property" in ast.unparse(each) for each in function.decorator_list)
    arguments = re.sub(r"^(self|cls)(, )?", "", ast.unparse(function.args))
    returns = ast.unparse(function.returns)
    return f"{function.name}: {returns}" if is_property else f"{function.name}({arguments}) -> {returns}"


if __name__ == "__main__":
    for path, text in pages().items():
        path.write_text(text, encoding="utf-8")

"""A hash of the code that a module can reach. DVC does not follow imports, so this does."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

from surgest.ops.code_stripping import WithoutDocsAndTyping, WithoutImports, WithoutMessages
from surgest.storage.hashing import hash_paths, hash_values

PACKAGE = Path(__file__).parents[1]
TEMPLATES = "reports/templates"


class _Module(NamedTuple):
    code: str
    imports: tuple[str, ...]


def code_hash(module: str, package: Path = PACKAGE) -> str:
    """Changes with the module and all of surgest that it imports, but not with comments, docstrings or typing.

    The wording of messages counts only for code that writes pages, which may quote them, and trains nothing.
    """
    reached = sorted(reached_modules(module, package))
    writes_pages = "surgest.rendering.pages" in reached
    keep_messages = writes_pages and "surgest.training.loop" not in reached
    code = [(name, _read(_source(name, package), keep_messages).code) for name in reached]
    return hash_values(code, hash_paths(package / TEMPLATES) if writes_pages else None)


def source_hash() -> str:
    """Changes with every byte of the code and the templates."""
    return hash_paths(*sorted(PACKAGE.rglob("*.py")), PACKAGE / TEMPLATES)


def reached_modules(module: str, package: Path = PACKAGE) -> set[str]:
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name in reached or not _source(name, package).is_file():
            continue
        reached.add(name)
        pending += _read(_source(name, package), False).imports
    return reached


def _source(module: str, package: Path) -> Path:
    """Where the module would lie if it were ours. Packages' own files hold no code that a stage runs."""
    return (
        package / f"{module.removeprefix('surgest.').replace('.', '/')}.py"
        if module.startswith("surgest.")
        else package
    )


@cache
def _read(path: Path, keep_messages: bool) -> _Module:
    tree, imports = ast.parse(path.read_bytes()), list[str]()
    unused = {node.id for node in ast.walk(tree) if isinstance(node, ast.Name)}
    WithoutDocsAndTyping().visit(tree)
    if not keep_messages:
        WithoutMessages().visit(tree)
    # A module that is imported only for an annotation still counts, since the annotated object's methods run.
    for node in ast.walk(tree):
        if isinstance(node, ast.Name):
            unused.discard(node.id)
        elif isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    WithoutImports(unused).visit(tree)
    return _Module(ast.unparse(tree), tuple(imports))

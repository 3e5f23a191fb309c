"""A hash of the code that a module can reach. DVC does not follow imports, so this does."""

import ast
from functools import cache
from pathlib import Path
from typing import NamedTuple

from surgest.storage.hashing import hash_paths, hash_values

PACKAGE = Path(__file__).parents[1]
TEMPLATES = "reports/templates"


class _Module(NamedTuple):
    code: str
    imports: tuple[str, ...]


def code_hash(module: str, package: Path = PACKAGE) -> str:
    """Changes with the module and all of surgest that it imports, but not with comments or layout."""
    reached = sorted(reached_modules(module, package))
    templates = hash_paths(package / TEMPLATES) if "surgest.reports.pages" in reached else None
    return hash_values([(name, _read(_source(name, package)).code) for name in reached], templates)


def reached_modules(module: str, package: Path = PACKAGE) -> set[str]:
    reached, pending = set(), [module]
    while pending:
        name = pending.pop()
        if name in reached or not _source(name, package).is_file():
            continue
        reached.add(name)
        pending += _read(_source(name, package)).imports
    return reached


def _source(module: str, package: Path) -> Path:
    """Where the module would lie if it were ours. Packages' own files hold no code that a stage runs."""
    return (
        package / f"{module.removeprefix('surgest.').replace('.', '/')}.py"
        if module.startswith("surgest.")
        else package
    )


@cache
def _read(path: Path) -> _Module:
    tree, imports = ast.parse(path.read_bytes()), list[str]()
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom) and node.module:
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return _Module(ast.unparse(tree), tuple(imports))

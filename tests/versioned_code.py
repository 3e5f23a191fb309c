"""Hashes of the code behind each version of a costly stage or an audit. `python tests/versioned_code.py` records them.

Run it once you have decided, for each name that tests/stages/test_code.py reports, whether to raise its version.
"""

import ast
import json
from functools import cache
from pathlib import Path

from surgest.analyses.audit import Audit
from surgest.analyses.registry import analyses
from surgest.encoders.registry import ENCODERS
from surgest.experiments.folds import Fold
from surgest.experiments.kinds.registry import KINDS
from surgest.experiments.versions import method_versions
from surgest.recognition.registry import METHODS, RECOGNISERS
from surgest.storage.hashing import hash_values
from surgest.workspace.installation import PACKAGE

RECORD = Path(__file__).with_suffix(".json")
# The stages that depend on each version, where that is not just the stage of its name.
STAGES = {
    **dict.fromkeys(RECOGNISERS, ("train", "predict", "best_settings")),
    "style": ("style", "best_settings"),
    "outcome_model": ("outcome_model", "best_settings"),
}
# These import every model. A stage uses one of them, which is followed from its own module.
NOT_FOLLOWED = {"surgest.workspace.params", "surgest.experiments.kinds.registry"}
IMPORTED_BY_NAME = {"surgest.encoders.registry": [name.partition(":")[0] for name in ENCODERS.values()]}


def current_record(package=PACKAGE):
    """Return each version with a hash of its code, by name."""
    record = {}
    for name, version in method_versions().items():
        roots = [f"surgest.stages.{stage}" for stage in STAGES.get(name, [name])]
        roots += [KINDS[name].__module__] if name in KINDS else []
        roots += [METHODS[name].module] if name in METHODS else []
        assert all(source_of(root, package).is_file() for root in roots), roots
        record[name] = {"version": version, "code": code_hash(reached_modules(*roots, package=package), package)}
    for audit in (analysis for analysis in analyses() if isinstance(analysis, Audit)):
        code = code_hash(reached_modules(audit.__module__, package=package), package)
        record[f"audit_{audit.name}"] = {"version": audit.version, "code": code}
    # A module that makes folds also has the functions that evaluate them, whose results are cached.
    names = (".".join(["surgest", *path.relative_to(package).with_suffix("").parts]) for path in package.rglob("*.py"))
    evaluating = [name for name in names if f"{Fold.__module__}.Fold" in parsed(source_of(name, package))[1]]
    return record | {"fold_cache": {"version": Fold.version, "code": code_hash(evaluating, package)}}


def code_hash(modules, package):
    return hash_values({name: parsed(source_of(name, package))[0] for name in modules})[:16]


def reached_modules(*roots, package=PACKAGE):
    """Return these modules, and all of surgest's that they import, at any depth."""
    reached, pending = set(), list(roots)
    while pending:
        name = pending.pop()
        if name not in reached and name.startswith("surgest.") and source_of(name, package).is_file():
            reached.add(name)
            pending += [] if name in NOT_FOLLOWED else parsed(source_of(name, package))[1]
            pending += IMPORTED_BY_NAME.get(name, [])
    return reached


def source_of(module, package):
    return package.joinpath(*module.split(".")[1:]).with_suffix(".py")


def parsed(path):
    """Return a hash of a module without its comments, layout and docstrings, and the names that it imports."""
    return parsed_text(path.read_bytes())


@cache
def parsed_text(source):
    tree, imports = ast.parse(source), []
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            imports += [alias.name for alias in node.names]
        elif isinstance(node, ast.ImportFrom):
            imports += [node.module, *(f"{node.module}.{alias.name}" for alias in node.names)]
    return hash_values(plain(tree)), imports


def plain(node):
    """Return a syntax tree as JSON. Empty fields are left out, since newer versions of Python add some."""
    if isinstance(node, list):
        return [plain(each) for each in node if not (isinstance(each, ast.Expr) and type(each.value) is ast.Constant)]
    if isinstance(node, ast.AST):
        return [type(node).__name__, {name: part for name, value in ast.iter_fields(node) if (part := plain(value))}]
    return None if node is None else repr(node)


if __name__ == "__main__":
    lines = (f"  {json.dumps(name)}: {json.dumps(entry)}" for name, entry in current_record().items())
    RECORD.write_text("{\n" + ",\n".join(lines) + "\n}\n")

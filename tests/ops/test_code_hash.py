import shutil
from itertools import count

import pytest
from builders import write

from surgest.ops.code_hash import PACKAGE, code_hash

USED = '''"""A module."""
from collections.abc import Sequence
from typing import TYPE_CHECKING
if TYPE_CHECKING:
    from surgest.other import Other

class Options(Settings):
    """Some settings."""
    width: PositiveInt = 1

@dataclass
class Point:
    shared: ClassVar[int] = 2

class Network(nn.Module):
    mean: Tensor

def fit(rows: Sequence[int], other: "Other") -> float:
    """Fit it."""
    total: float = sum(rows)  # why
    if not rows:
        cause = "it has no rows"
        raise InputError(f"{other} cannot be fitted: {cause}")
    kind, description = "long", "Counting rows"
    if total < 0:
        raise Reached(total + 1)
    logger.info("Fitted %d rows.", store(rows))
    fan_out(work, rows, "Fitting folds", "threads")
    return embed("a surgeon of skill", total)
'''


@pytest.fixture
def hash_with(tmp_path):
    folders = (tmp_path / str(number) for number in count())

    def hashed(**changes):
        sources = {"stage": "def run():\n    from surgest.used import fit\n", "used": USED, "other": "y = 1"}
        folder = next(folders)
        for module, source in (sources | {"reports/pages": "", "training/loop": ""} | changes).items():
            write(folder / f"{module}.py", source)
        return code_hash("surgest.stage", folder)

    return hashed


def edited(old, new):
    assert old in USED
    return USED.replace(old, new)


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("# why", ""),
        ("A module.", "Another module."),
        ('"""Some settings."""', ""),
        ("Fit it.", "Train it."),
        ("Sequence", "Iterable"),
        (" -> float", ""),
        ("total: float", "total"),
        ("mean: Tensor", "pass"),
        ("from typing import TYPE_CHECKING\nif TYPE_CHECKING:\n    from surgest.other import Other\n", ""),
        ("Counting rows", "Counting"),
        ("it has no rows", "it is empty"),
        ('f"{other} cannot be fitted: {cause}"', '"nothing to fit"'),
        ("Fitted %d rows.", "%d rows are fitted."),
        ('"Fitting folds"', 'f"Training {other}"'),
    ],
)
def test_wording_and_typing_leave_the_hash_alone(hash_with, old, new):
    assert hash_with(used=edited(old, new)) == hash_with()


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("sum(rows)", "max(rows)"),
        ("PositiveInt", "int"),
        ("ClassVar[int]", "int"),
        ("InputError", "KeyError"),
        ("long", "short"),
        ("if not rows", "if rows"),
        ("total + 1", "total + 2"),
        ("store(rows)", "len(rows)"),
        ('"threads"', '"processes"'),
        ("a surgeon of skill", "a skilled surgeon"),
        ("if TYPE_CHECKING", "if True"),
    ],
)
def test_what_can_change_a_result_changes_the_hash(hash_with, old, new):
    assert hash_with(used=edited(old, new)) != hash_with()


def test_only_the_imports_that_run_are_followed(hash_with):
    assert hash_with(other="y = 2") == hash_with()
    # The annotated object's methods run.
    annotated = "from surgest.other import Other\ndef run(other: Other): other.work()"
    assert hash_with(stage=annotated, other="y = 2") != hash_with(stage=annotated)


@pytest.mark.parametrize(("also", "follows"), [("", True), (", surgest.training.loop", False)])
def test_a_stage_that_writes_pages_follows_messages_unless_it_trains(hash_with, also, follows):
    stage = f"import surgest.used, surgest.rendering.pages{also}"
    assert (hash_with(stage=stage, used=edited("cannot be", "is not")) != hash_with(stage=stage)) == follows
    assert hash_with(stage=stage, used=edited("Fit it.", "Train it.")) == hash_with(stage=stage)


def test_rewording_surgests_own_messages_does_not_rerun_encoding(tmp_path):
    copy = shutil.copytree(PACKAGE, tmp_path / "surgest", ignore=shutil.ignore_patterns("__pycache__"))
    for file, old in [
        ("core/names.py", "Comparing names"),
        ("core/names.py", "did you mean"),
        ("video/probe.py", "its header promises"),
        ("video/recording.py", "the picture before it is held"),
        ("stages/encode.py", "Encoding videos"),
    ]:
        source = (copy / file).read_text()
        assert old in source
        (copy / file).write_text(source.replace(old, "other words"))
    assert code_hash("surgest.stages.encode", copy) == code_hash("surgest.stages.encode")

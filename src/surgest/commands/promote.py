"""Promoting a workspace's models, and undoing that."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.experiments.candidates import Candidate, candidates
from surgest.experiments.kinds.base import ModelKind
from surgest.experiments.promotion.comparison import comparison_gates
from surgest.experiments.promotion.compatibility import OUTCOME, misfit, tied_to
from surgest.experiments.promotion.gates import Gate, audit_gates
from surgest.ops.dvc import stale_stages
from surgest.ops.lock import only_run
from surgest.ops.model_names import NAMES
from surgest.ops.promotion_log import Move, move_champions, standing_moves
from surgest.ops.registry import Registry, Version, warn_of_withdrawal
from surgest.stages import settings
from surgest.workspace.paths import Workspace

RESULTS = {True: "pass", False: "FAIL", None: "skipped"}
# It is stored in a tag, with the rest of the record.
MAX_REASON_LENGTH = 2000


@dataclass(frozen=True)
class Promotion:
    # Columns: model, version, gate, result and detail.
    gates: pd.DataFrame
    # By registered name, the new champions.
    promoted: dict[str, int]
    refused: list[str]

    def __str__(self) -> str:
        rows = [list(self.gates.columns), *self.gates.astype(str).to_numpy().tolist()]
        widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
        return "".join("  ".join(map(str.ljust, row, widths)).rstrip() + "\n" for row in rows)


def promote_models(
    name: str | None = None, *, force: str | None = None, reason: str | None = None, workspace: Path | str = "."
) -> Promotion:
    """Make the workspace's models, or the one named, champions where their gates pass.

    An outcome model and the recogniser that made its features go together or not at all. `force` is the reason
    for going ahead though a gate fails; `reason` is recorded in any case.
    """
    why, own = _reason(force, reason) or "its gates passed", Workspace(workspace)
    with only_run(own, "promote"):
        if not own.style_metrics.exists() or not own.recognition_metrics.exists() or not own.cards.exists():
            raise InputError("there is nothing to promote yet; run `dvc repro`")
        registry, chosen, found = Registry(own), own.params.recogniser, candidates(own)
        # Any edit of params.yaml reruns `settings`, and most change nothing.
        stale = [each for each in stale_stages(own) if each != "settings" or not settings.are_current(own)]
        versions = _registered(found, registry)
        # A champion that is turned off can get no successor, so it must hold no other model back.
        champions = {
            each: registry.aliased(each) if own.params.trains(model) else None for model, each in NAMES.items()
        }
        wanted = [_model(name)] if name else list(versions)
        if missing := [model for model in wanted if model not in versions]:
            raise InputError(f"this workspace has no {NAMES[missing[0]]}")

        rows, moves, refused, forced = [], dict[str, Move](), [], False
        for group in (group for group in _groups(versions, champions, chosen) if set(group) & set(wanted)):
            gates = {
                model: _gates(found[model].kind, registry, versions[model], champions[NAMES[model]], stale)
                for model in group
            }
            after = champions | {NAMES[model]: versions[model] for model in group}
            if (cause := misfit(after, chosen)) and cause != misfit(champions, chosen):
                gates[group[-1]].append(Gate("fits the others", False, cause))
            rows += [
                (NAMES[model], int(versions[model].version), gate.name, RESULTS[gate.passed], gate.detail)
                for model in group
                for gate in gates[model]
            ]
            changes = {
                NAMES[model]: Move(_number(champions[NAMES[model]]), _number(versions[model])) for model in group
            }
            changes = {each: move for each, move in changes.items() if move.before != move.after}
            failed = any(gate.passed is False for own_gates in gates.values() for gate in own_gates)
            if failed and not force:
                refused += list(changes)
            else:
                moves, forced = moves | changes, forced or failed
        table = pd.DataFrame(rows, columns=["model", "version", "gate", "result", "detail"])
        promotion = Promotion(table, {each: move.after for each, move in moves.items() if move.after}, refused)
        if moves:
            move_champions(registry, "promote", moves, why, forced, str(promotion))
        return promotion


def roll_back(
    name: str | None = None, *, reason: str | None = None, workspace: Path | str = "."
) -> dict[str, int | None]:
    """Undo the latest promotion, or the latest of the model named. Returns the champions that are back."""
    why, own = _reason(reason) or "none given", Workspace(workspace)
    with only_run(own, "rollback"):
        registry, wanted = Registry(own), NAMES[_model(name)] if name else None
        standing, chosen = standing_moves(registry), own.params.recogniser
        moves = next((each for each in reversed(standing) if wanted is None or wanted in each), None)
        if moves is None:
            raise InputError(f"there is no promotion{f' of {wanted}' if wanted else ''} to undo")
        now = {each: registry.aliased(each) for each in NAMES.values()}
        before = {
            each: registry.client.get_model_version(each, str(move.before)) if move.before else None
            for each, move in moves.items()
        }
        if wanted:
            tied = tied_to(now[OUTCOME], chosen) | tied_to(before[OUTCOME], chosen) if OUTCOME in moves else set()
            moves = {each: move for each, move in moves.items() if each in (tied if wanted in tied else {wanted})}
        _check_undoable(moves, now, now | {each: before[each] for each in moves}, chosen)
        move_champions(registry, "rollback", {each: Move(move.after, move.before) for each, move in moves.items()}, why)
        return {each: move.before for each, move in moves.items()}


def _check_undoable(
    moves: Mapping[str, Move], now: Mapping[str, Version], then: Mapping[str, Version], chosen: str
) -> None:
    for name, move in moves.items():
        if _number(now[name]) not in move:
            raise InputError(f"the champion of {name} has since become version {_number(now[name])}; undo that first")
        warn_of_withdrawal(then[name])
    if (cause := misfit(then, chosen)) and not misfit(now, chosen):
        raise InputError(f"{cause}; undo the later promotion first")


def _registered(own: Mapping[str, Candidate], registry: Registry) -> dict[str, Version]:
    versions = {}
    for model, candidate in own.items():
        if not (found := registry.versions(NAMES[model], identity=candidate.tags["identity"])):
            raise InputError(f"the workspace's {NAMES[model]} is not registered; run `dvc repro --force -s registry`")
        versions[model] = found[0]
    return versions


def _groups(versions: Mapping[str, Version], champions: Mapping[str, Version | None], chosen: str) -> list[list[str]]:
    """The champion's recogniser is tied to the outcome model too: moved alone, it would leave that one stranded."""
    names = tied_to(versions.get("outcome_model"), chosen) | tied_to(champions[OUTCOME], chosen)
    tied = [model for model in versions if NAMES[model] in names]
    return [*([model] for model in versions if model not in tied), *([tied] if tied else [])]


def _gates(
    kind: ModelKind[Any], registry: Registry, candidate: Version, champion: Version | None, stale: list[str]
) -> list[Gate]:
    if _number(champion) == _number(candidate):
        return [Gate("all", None, "it is the champion already")]
    if stale:
        return [Gate("up to date", False, f"{', '.join(stale[:3])} changed; run `dvc repro`")]
    return [*comparison_gates(kind, registry, candidate, champion), *audit_gates(kind)]


def _model(name: str) -> str:
    spellings = {
        each: model for model in NAMES for each in (model, NAMES[model], NAMES[model].removeprefix("surgest-"))
    }
    if name.lower() not in spellings:
        raise InputError(f"no model {name!r}; {suggest(name, NAMES.values())}")
    return spellings[name.lower()]


def _reason(*given: str | None) -> str:
    if any(each is not None and not each.strip() for each in given):
        raise InputError("a reason cannot be empty")
    if len(text := "; ".join(each.strip() for each in given if each)) > MAX_REASON_LENGTH:
        raise InputError(f"a reason may have at most {MAX_REASON_LENGTH} letters")
    return text


def _number(version: Version | None) -> int | None:
    return int(version.version) if version else None

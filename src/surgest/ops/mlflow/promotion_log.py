"""The record of who moved `champion`, when and why: one MLflow run for each promotion and each rollback."""

import getpass
import logging
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from typing import Any, Literal, NamedTuple

from surgest.ops.mlflow.registry import Registry, Version
from surgest.storage.schema import Stored

logger = logging.getLogger(__name__)

RECORD = "champion_record"
PREFIXES = {"promote": "promoted_", "rollback": "rolled_back_"}
# Of a tag, on any MLflow server. The run's table of gates is never cut.
MAX_TAG_LENGTH = 5000


class Move(NamedTuple):
    before: int | None
    after: int | None


class Record(Stored):
    # Version 1 had no waivers.
    format_version: int = 2
    action: Literal["promote", "rollback"]
    moves: dict[str, Move]
    who: str
    when: str
    why: str
    forced: bool = False
    # The reason, by gate.
    waived: dict[str, str] = {}


class Grounds(NamedTuple):
    """What a promotion rests on, beside its reason."""

    forced: bool = False
    waived: Mapping[str, str] = {}
    table: str = ""
    # By registered name, the tags that only that model's version gets.
    tags: Mapping[str, Mapping[str, str]] = {}


def move_champions(
    registry: Registry,
    action: Literal["promote", "rollback"],
    moves: Mapping[str, Move],
    why: str,
    grounds: Grounds | None = None,
) -> Record:
    """Move the champions, and return the record. That is written first, so a kill leaves no champion without it."""
    forced, waived, table, tags_by_name = grounds or Grounds()
    now, who = datetime.now(UTC).isoformat(timespec="seconds"), getpass.getuser()
    record = Record(action=action, moves=dict(moves), who=who, when=now, why=why, forced=forced, waived=dict(waived))
    facts = {"who": who, "when": now, "why": why, "forced": str(forced).lower()}
    tags = {RECORD: record.model_dump_json(), "action": action, **facts}
    run_id = registry.client.create_run(registry.experiment_id, tags=tags, run_name=action).info.run_id
    if table:
        registry.client.log_text(run_id, table, "gates.txt")
    for version in _versions(registry, record):
        facts_of_version = {"run": run_id, **facts, **tags_by_name.get(version.name, {})}
        registry.tag(
            version, {PREFIXES[action] + key: value[:MAX_TAG_LENGTH] for key, value in facts_of_version.items()}
        )
    for name, move in moves.items():
        registry.set_champion(name, move.after)
    registry.client.set_terminated(run_id)
    return record


def settle_interrupted(registry: Registry) -> Record | None:
    """Finish the latest record and return it, if its run was killed after moving an alias. Void it if before."""
    runs = _runs(registry)
    if not runs or runs[-1].info.status != "RUNNING":
        return None
    run_id, record = runs[-1].info.run_id, _record(runs[-1])
    now = {name: (champion := registry.aliased(name)) and int(champion.version) for name in record.moves}
    if any(now[name] == move.after != move.before for name, move in record.moves.items()):
        for name, move in record.moves.items():
            if now[name] == move.before:
                registry.set_champion(name, move.after)
        registry.client.set_terminated(run_id)
        logger.warning("The `%s` of %s was interrupted, and has now been finished.", record.action, record.when)
        return record
    prefix = PREFIXES[record.action]
    for version in _versions(registry, record):
        if version.tags.get(f"{prefix}run") == run_id:
            # The tag that names the run goes last, so that this can be interrupted too.
            for key in sorted(version.tags, key=lambda key: key == f"{prefix}run"):
                if key.startswith(prefix):
                    registry.client.delete_model_version_tag(version.name, version.version, key)
    registry.client.set_terminated(run_id, "KILLED")
    logger.warning("The `%s` of %s was interrupted before it moved any champion.", record.action, record.when)
    return None


def standing_moves(registry: Registry) -> list[dict[str, Move]]:
    """Return each promotion's moves that no rollback has undone, the oldest first."""
    standing: list[dict[str, Move]] = []
    for run in _runs(registry):
        record = _record(run)
        if record.action == "promote" and run.info.status != "KILLED":
            standing.append(dict(record.moves))
        elif run.info.status == "FINISHED":
            for name in record.moves:
                next((moves for moves in reversed(standing) if name in moves), {}).pop(name, None)
    return [moves for moves in standing if moves]


def _runs(registry: Registry) -> list[Any]:
    """Return the runs of promotions and rollbacks, the oldest first."""
    return registry.client.search_runs(
        [registry.experiment_id], f"tags.{RECORD} != ''", order_by=["start_time ASC"], max_results=50_000
    )


def _record(run: Any) -> Record:
    return Record.model_validate_json(run.data.tags[RECORD])


def _versions(registry: Registry, record: Record) -> Iterator[Version]:
    """Yield the versions that a promotion makes champions, or that a rollback takes down."""
    for name, (before, after) in record.moves.items():
        yield registry.client.get_model_version(name, str(after if record.action == "promote" else before))

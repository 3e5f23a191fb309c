"""The record of who moved `champion`, when and why: one MLflow run for each promotion and each rollback."""

import getpass
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from surgest.ops.registry import Registry
from surgest.storage.schema import Stored

RECORD = "champion_record"


class Move(NamedTuple):
    before: int | None
    after: int | None


class Record(Stored):
    action: Literal["promote", "rollback"]
    moves: dict[str, Move]
    who: str
    when: str
    why: str
    forced: bool = False


def move_champions(
    registry: Registry,
    action: Literal["promote", "rollback"],
    moves: Mapping[str, Move],
    why: str,
    forced: bool = False,
    gates: str = "",
) -> Record:
    """The record comes first: a run that is killed halfway leaves moves that `rollback` can undo."""
    now = datetime.now(UTC).isoformat(timespec="seconds")
    record = Record(action=action, moves=dict(moves), who=getpass.getuser(), when=now, why=why, forced=forced)
    facts = {"who": record.who, "when": now, "why": why, "forced": str(forced).lower()}
    tags = {RECORD: record.model_dump_json(), "action": action, **facts}
    run = registry.client.create_run(registry.experiment_id, tags=tags, run_name=action)
    if gates:
        registry.client.log_text(run.info.run_id, gates, "gates.txt")
    for name, (before, after) in moves.items():
        registry.set_champion(name, after)
        version = registry.client.get_model_version(name, str(after if action == "promote" else before))
        prefix = "promoted" if action == "promote" else "rolled_back"
        registry.tag(version, {f"{prefix}_{key}": value for key, value in facts.items()})
    registry.client.set_terminated(run.info.run_id)
    return record


def standing_moves(registry: Registry) -> list[dict[str, Move]]:
    """Of each promotion, the oldest first: the moves that no rollback has undone."""
    runs = registry.client.search_runs(
        [registry.experiment_id], f"tags.{RECORD} != ''", order_by=["start_time ASC"], max_results=50_000
    )
    standing: list[dict[str, Move]] = []
    for run in runs:
        record = Record.model_validate_json(run.data.tags[RECORD])
        if record.action == "promote":
            standing.append(dict(record.moves))
        elif run.info.status == "FINISHED":
            for name in record.moves:
                next((moves for moves in reversed(standing) if name in moves), {}).pop(name, None)
    return [moves for moves in standing if moves]

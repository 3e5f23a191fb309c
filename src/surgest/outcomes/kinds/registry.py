"""The kinds of outcome, by the name that params.yaml gives them."""

from collections.abc import Mapping
from typing import Any

from surgest.outcomes.kinds.base import OutcomeKind
from surgest.outcomes.kinds.binary import Binary
from surgest.outcomes.kinds.continuous import Continuous
from surgest.outcomes.kinds.ordinal import Ordinal
from surgest.outcomes.kinds.time_to_event import TimeToEvent
from surgest.outcomes.settings import Outcome

KINDS: dict[str, type[OutcomeKind]] = {
    "binary": Binary,
    "continuous": Continuous,
    "ordinal": Ordinal,
    "time_to_event": TimeToEvent,
}


def kind_of(outcome: Outcome) -> OutcomeKind:
    return KINDS[outcome.kind](outcome)


def stored_kind(entry: Mapping[str, Any]) -> OutcomeKind:
    """Of an entry of outcome.json, which holds an outcome's settings among other keys."""
    return kind_of(Outcome.model_validate({key: entry[key] for key in Outcome.model_fields if key in entry}))

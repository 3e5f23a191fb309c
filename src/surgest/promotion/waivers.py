"""The gates that a user waives, each with its reason."""

from collections.abc import Iterable, Mapping, Sequence

from surgest.core.errors import InputError
from surgest.core.names import folded, suggest

Waivers = Mapping[str, str] | Iterable[Sequence[str]]


def read_waivers(given: Waivers, gates: Sequence[str]) -> dict[str, str]:
    """Return each reason by its gate's name, which a user may also write with underscores or hyphens."""
    reasons: dict[str, str] = {}
    for typed, reason in given.items() if isinstance(given, Mapping) else given:
        if (gate := folded(typed.replace("_", " ").replace("-", " "))) not in gates:
            raise InputError(f"--waive: {typed!r} is no gate that can be waived here; {suggest(gate, gates)}")
        if gate in reasons:
            raise InputError(f"--waive: {gate!r} is given twice")
        if not reason.strip():
            raise InputError(f"--waive: the reason for {gate!r} cannot be empty")
        reasons[gate] = reason.strip()
    return reasons

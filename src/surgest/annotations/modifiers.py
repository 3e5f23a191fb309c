"""BORIS's modifiers, which may tell two gestures of one behaviour apart."""

import re

import pandas as pd

from surgest.annotations.source import Source
from surgest.core.names import listed
from surgest.core.taxonomy import Spellings

# As a track: `modifiers` for all of them, or the heading of one set's column.
MODIFIER_TRACK = re.compile(r"(?i)modifiers?\s*#?\s*([1-9]\d?)?")


def with_modifiers(source: Source, table: pd.DataFrame, spellings: Spellings | None, notes: list[str]) -> pd.DataFrame:
    """A label becomes `cut (cold)` if a track asks for that, or if the taxonomy knows the combination."""
    if not table["modifiers"].any():
        return table
    asked = [match[1] for name in source.settings.track if (match := MODIFIER_TRACK.fullmatch(name))]
    pairs, labels, dropped = list(zip(table["label"], table["modifiers"], strict=True)), {}, []
    for label, modifiers in dict.fromkeys(pairs):
        sets = enumerate(modifiers.split("|"), start=1)
        own = ", ".join(each for number, each in sets if each and (not asked or None in asked or str(number) in asked))
        forms = (f"{label} ({own})", f"{own} {label}", f"{label} {own}") if own else (label,)
        known = next((form for form in forms if spellings and spellings.label(form)), None)
        labels[label, modifiers] = known or (forms[0] if asked else label)
        if own and not (known or asked):
            dropped.append(forms[0])
    if dropped:
        notes.append(
            f"{source.name}: the modifiers of {listed(map(repr, dropped))} are dropped; to keep them apart, "
            f"make those labels or aliases in the taxonomy, or name `modifiers` with {source.option('track')}"
        )
    return table.assign(label=pd.Series([labels[pair] for pair in pairs], table.index, "str"))

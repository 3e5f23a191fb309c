"""Names that a page does not mark as such: in a sentence, or as the categories of a column such as `hospital`."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cache, cached_property
from pathlib import Path
from typing import Self

import pandas as pd

from surgest.cohort.surgeons import surgeons_of
from surgest.core.names import folded
from surgest.rendering.formatting import title_in
from surgest.storage.pseudonyms import Kind, Pseudonyms

# Anything shorter, such as a site `A` or a case `12`, would be found in every sentence or figure.
DISTINCT = re.compile(r"[^\W\d_]{3}|\d{6}|^(?=.{4})(?=.*\d).*[^\W\d_]")
# The share of a category's cases that makes it one site's own. It is under 1, since a name may be misspelt.
MIN_AGREEMENT = 0.9


@dataclass(frozen=True)
class UnmarkedNames:
    """The pseudonyms of the names that may stand in any text of a report."""

    # The pseudonym of each name that is replaced wherever it stands as a word.
    words: Mapping[str, str] = field(default_factory=dict)
    # By column of the case table, the pseudonym of each of its categories.
    groups: Mapping[str, Mapping[str, str]] = field(default_factory=dict)
    # What pages call those columns.
    titles: Mapping[str, str] = field(default_factory=dict)

    @classmethod
    def of(cls, cases: pd.DataFrame, naming: Mapping[str, tuple[Kind, pd.Series]], pseudonyms: Pseudonyms) -> Self:
        """Collect the names of `cases`, by case id, and those of the `naming` columns, each given with its kind."""
        by_kind: dict[Kind, pd.Series | pd.Index] = {
            "patient": cases["patient"],
            "case": cases.index,
            "surgeon": surgeons_of(cases),
            "site": cases["site"],
        }
        words = {name: pseudonyms.of(kind, name) for kind, names in by_kind.items() for name in set(names) - {""}}
        known = {folded(name): pseudonym for name, pseudonym in words.items()}
        groups = {
            column: {
                name: known.get(folded(name)) or pseudonyms.of(kind, name) for name in set(values.dropna().map(_text))
            }
            for column, (kind, values) in naming.items()
        }
        words = {name: pseudonym for of_column in groups.values() for name, pseudonym in of_column.items()} | words
        return cls(
            {name: pseudonym for name, pseudonym in words.items() if DISTINCT.search(name) and name not in _prose()},
            groups,
        )

    def of_group(self, column: str, group: str) -> str:
        return self.groups.get(column, {}).get(group, group)

    def in_text(self, text: str) -> str:
        return self._pattern.sub(lambda match: self._replacements[match[0]], text) if self._replacements else text

    @cached_property
    def _replacements(self) -> dict[str, str]:
        """Return the pseudonym of each word, and of each model's input such as `hospital: A`, however short."""
        inputs = {
            f"{called}: {name}": f"{called}: {pseudonym}"
            for column, of_column in self.groups.items()
            for called in (column, title_in(column, self.titles))
            for name, pseudonym in of_column.items()
        }
        return {**self.words, **inputs}

    @cached_property
    def _pattern(self) -> re.Pattern[str]:
        longest_first = sorted(self._replacements, key=len, reverse=True)
        return re.compile(rf"(?<![^\W_])(?<!\d\.)(?:{'|'.join(map(re.escape, longest_first))})(?![^\W_])")


def repeats_sites(values: pd.Series, sites: pd.Series) -> bool:
    """Return whether a column mostly holds the sites' own names."""
    values = values.dropna()
    return len(values) > 0 and bool((values.map(_text).map(folded) == sites[values.index].map(folded)).mean() > 0.5)


def names_sites(values: pd.Series, sites: pd.Series) -> bool:
    """Return whether a column repeats the sites, or has a category of its own for most of them."""
    if values.isna().all() or pd.api.types.is_numeric_dtype(values):
        return repeats_sites(values, sites)
    counts = pd.crosstab(values, sites[values.index])
    is_at_one_site = counts.max(axis="columns") > MIN_AGREEMENT * counts.sum(axis="columns")
    with_category = counts[is_at_one_site].idxmax(axis="columns").nunique()
    follows_sites = (
        with_category > max(1, counts.shape[1] / 2) and counts[is_at_one_site].sum(axis=None) > values.count() / 2
    )
    return bool(follows_sites) or repeats_sites(values, sites)


def _text(category: str | float) -> str:
    return category if isinstance(category, str) else f"{category:g}"


@cache
def _prose() -> set[str]:
    """Return the words of the pages' own sentences, in which a site called `other` must not be replaced."""
    templates = Path(__file__).parents[1].rglob("*.html")
    text = " ".join(path.read_text(encoding="utf-8") for path in templates)
    return {"yes", *re.findall(r"\b[a-z]+\b", text)}

"""A draft as it is written: its paragraphs, its citations, and where it answers each item of the checklist."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from string import ascii_lowercase
from typing import Literal, NamedTuple

import pandas as pd

from surgest.rendering.checklist import ITEMS
from surgest.rendering.exhibits import Exhibit
from surgest.rendering.formatting import COMMAND, capitalised, joined
from surgest.rendering.references import REFERENCES


class Block(NamedTuple):
    kind: Literal["title", "part", "section", "text", "warning", "question"]
    text: str


class Draft:
    def __init__(self, exhibits: Sequence[Exhibit], answers: Mapping[str, str]) -> None:
        """`answers` are the authors' own words, by item. One for a whole item, such as 8, also answers 8a to 8c."""
        self.blocks: list[Block] = []
        self._exhibits, self._answers, self._cited = exhibits, answers, list[str]()
        self._part = self._place = "Title"
        self._written, self._asked = defaultdict[str, list[str]](list), defaultdict[str, list[str]](list)
        self._inapplicable: dict[str, str] = {}

    def part(self, title: str) -> None:
        self._part = self._place = title
        self.blocks.append(Block("part", title))

    def section(self, title: str) -> None:
        self._place = f"{self._part}: {title}"
        self.blocks.append(Block("section", title))

    def say(self, *sentences: str, items: str = "", kind: Literal["title", "text", "warning"] = "text") -> None:
        """One paragraph of the sentences that are not empty. It is evidence for the `items`, such as "12a 12b"."""
        if text := " ".join(filter(None, sentences)):
            self.blocks.append(Block(kind, COMMAND.sub(r"\1", text)))
            for item in items.split():
                self._written[item].append(self._place)

    def ask(self, items: str, question: str = "") -> None:
        """What only the authors can say. Their answer from params.yaml takes the place of the question."""
        for item in items.split():
            key = item if item in self._answers else item.rstrip(ascii_lowercase)
            if key in self._answers:
                is_new = Block("text", self._answers[key]) not in self.blocks
                self.blocks += [Block("text", self._answers[key])] * is_new
                self._written[item].append(self._place)
            else:
                self._asked[item].append(self._place)
                self.advise(question or f"State {ITEMS[item][1]}.", item)

    def advise(self, text: str, item: str = "") -> None:
        self.blocks.append(Block("question", f"[Authors{f', item {item}' if item else ''}: {text}]"))

    def skip(self, items: str, reason: str) -> None:
        self._inapplicable |= dict.fromkeys(items.split(), reason)

    def add_remaining_answers(self) -> None:
        """An answer to an item about which the draft asks nothing must not be lost."""
        unused = {key: text for key, text in self._answers.items() if Block("text", text) not in self.blocks}
        if unused:
            self.section("Further statements")
        for key, text in unused.items():
            self.say(text, items=" ".join(item for item in ITEMS if key in (item, item.rstrip(ascii_lowercase))))

    def cite(self, *keys: str) -> str:
        self._cited += [key for key in keys if key not in self._cited]
        return f"[{','.join(str(number) for number in sorted(self._cited.index(key) + 1 for key in keys))}]"

    def see(self, *keys: str) -> str:
        """A reference such as " (Table 2 and Figure 3)", to those of the exhibits that exist."""
        labels = [each.label for key in keys for each in self._exhibits if each.key == key]
        return f" ({joined(labels)})" if labels else ""

    @property
    def references(self) -> list[str]:
        return [f"{number}. {REFERENCES[key]}" for number, key in enumerate(self._cited, start=1)]

    def checklist(self) -> pd.DataFrame:
        rows = []
        for item, (topic, asks) in ITEMS.items():
            evidence = [*self._written[item], *(each.label for each in self._exhibits if item in each.items)]
            if self._asked[item]:
                status = "Drafted in part; for the authors" if evidence else "For the authors"
            else:
                status = "Drafted" if evidence else "Not applicable"
            places = "; ".join(dict.fromkeys([*evidence, *self._asked[item]]))
            where = places or self._inapplicable[item]
            rows.append({"Item": item, "Topic": topic, "Asks for": capitalised(asks), "Status": status, "Where": where})
        return pd.DataFrame(rows)

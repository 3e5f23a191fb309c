"""Model cards. A card is a list of items, each worded by a template, so that its page, CSV and JSON say the same."""

from collections.abc import Mapping
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import pandas as pd
from markupsafe import Markup

from surgest.analyses.outcomes.answer import study_findings
from surgest.core.wording import counted
from surgest.rendering.answer import Answer
from surgest.rendering.pages import SITE, render
from surgest.storage.files import write_json
from surgest.storage.user_files.sheets import to_csv

FORMAT_VERSION = 1


def write_card(folder: Path, model: str, template: str, answers: Mapping[str, str] | None = None, **facts: Any) -> None:
    """As MODEL.html, .json and .csv. `answers` adds the authors' own words to the items, by number."""
    items: list[dict[str, Any]] = []
    private: list[int] = []
    results: list[str] = []

    def item(number: int, topic: str, asks: str = "", *, names: bool = False, caller: Any) -> str:
        """`asks` is what only the study's authors can say. `names` is for an item that names sites."""
        answer = " ".join(text for key, text in (answers or {}).items() if key.rstrip(ascii_lowercase) == str(number))
        own = Markup(caller()).striptags()
        results.extend([own] if topic in ("Abstract", "Performance") else [])
        text = f"{own} {answer}".strip()
        items.append({"item": number, "topic": topic, "text": text, "for_the_authors": "" if answer else asks})
        private.extend([number] if names or answer else [])
        return ""

    render(f"analyses/{template}/card.html", item=item, study_findings=study_findings, **facts)
    card = {"format_version": FORMAT_VERSION, "model": model, "simulated": facts["simulated"], "items": items}
    write_json(folder / f"{model}.json", card)
    (folder / f"{model}.csv").write_text(to_csv(pd.DataFrame(items)), encoding="utf-8")
    menu = {f"../{page}": title for page, title in SITE.items()}
    page = render(
        "card.html",
        model=model,
        answer=_answer(items, results),
        items=items,
        private=private,
        simulated=facts["simulated"],
        menu=menu,
    )
    (folder / f"{model}.html").write_text(page, encoding="utf-8")


def _answer(items: list[dict[str, Any]], results: list[str]) -> Answer:
    unanswered = sum(bool(each["for_the_authors"]) for each in items)
    return Answer(
        "This model is for research. It must not guide a patient's care or judge a surgeon.",
        results,
        next_step=f"Answer the {counted(unanswered, 'item')} that only you can, under `cards.tripod` in params.yaml."
        if unanswered
        else "Run `make audit`, and then `make promote` to make this version the champion if it passes the gates.",
    )

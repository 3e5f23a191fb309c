"""Model cards. A card is a list of items, each worded by a template, so that its page, CSV and JSON say the same."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
from markupsafe import Markup

from surgest.reports.pages import render
from surgest.storage.files import write_json
from surgest.storage.sheets import to_csv

FORMAT_VERSION = 1


def write_card(folder: Path, model: str, template: str, answers: Mapping[str, str], **facts: Any) -> None:
    """As MODEL.html, .json and .csv. `answers` adds the authors' own words to the items, by number."""
    items: list[dict[str, Any]] = []

    def item(number: int, topic: str, asks: str = "", *, caller: Any) -> str:
        """`asks` is what only the study's authors can say."""
        answer = answers.get(str(number), "")
        text = " ".join([Markup(caller()).striptags(), answer]).strip()
        items.append({"item": number, "topic": topic, "text": text, "for_the_authors": "" if answer else asks})
        return ""

    render(f"cards/{template}", item=item, **facts)
    card = {"format_version": FORMAT_VERSION, "model": model, "simulated": facts["simulated"], "items": items}
    write_json(folder / f"{model}.json", card)
    (folder / f"{model}.csv").write_text(to_csv(pd.DataFrame(items)), encoding="utf-8")
    page = render("card.html", model=model, items=items, simulated=facts["simulated"], home="../index.html")
    (folder / f"{model}.html").write_text(page, encoding="utf-8")

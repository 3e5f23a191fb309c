"""Pages, figures and tables under pseudonyms. A short name is replaced only where it is marked as one."""

import base64
import io
from functools import cache
from typing import cast

import pandas as pd
from bs4 import BeautifulSoup, Comment, NavigableString, Tag
from defusedxml.minidom import parseString

from surgest.core.names import folded
from surgest.rendering.canvas import CSV, NAME_MARK, SVG, data_address
from surgest.rendering.unmarked_names import UnmarkedNames
from surgest.storage.pseudonyms import Kind, Pseudonyms
from surgest.storage.user_files.sheets import from_inert

NAME_COLUMNS: dict[str, Kind] = {"case_id": "case", "surgeon": "surgeon", "site": "site"}
# Columns that hold names in some rows: the column that says which, and what its values mean.
SOMETIMES_NAMES: dict[str, tuple[str, dict[str, Kind]]] = {
    "record": ("level", {"cases": "case", "registered": "case", "surgeons": "surgeon"}),
    "name": ("kind", {"sites": "site"}),
    "group": ("attribute", {"site": "site", "surgeon": "surgeon"}),
}
PSEUDONYMISED = (
    "In this copy, the names of cases, surgeons and sites are replaced by pseudonyms. It is pseudonymised personal "
    "data, and not anonymous: whoever has the key, or knows the cases, may tell who is meant."
)
# A pseudonym may be longer than the name for which the figure left room.
MARGIN_POINTS = 70
NO_OTHER_NAMES = UnmarkedNames()


def deidentified_page(page: str, pseudonyms: Pseudonyms, others: UnmarkedNames = NO_OTHER_NAMES) -> str:
    soup = BeautifulSoup(page, "html.parser")
    for comment in soup.find_all(string=lambda text: isinstance(text, Comment)):
        comment.extract()
    for private in soup.select("[data-private]"):
        private.string = cast(str, private["data-private"])
    for heading in soup.select("h1"):
        heading.insert_after(soup.new_tag("p", attrs={"class": "notice"}, string=PSEUDONYMISED))
    for claim in soup.select(".names-people"):
        claim.decompose()
    for name in soup.select("[data-name]"):
        name.string = pseudonyms.of(cast(Kind, name["data-name"]), name.text)
    for group in soup.select("[data-group-of]"):
        group.string = others.of_group(cast(str, group["data-group-of"]), group.text)
    for words in soup.find_all(string=lambda text: type(text) is NavigableString):
        if (replaced := others.in_text(words)) != words:
            words.replace_with(replaced)
    for tag, attribute in [(tag, name) for name in ("alt", "title") for tag in soup.select(f"[{name}]")]:
        tag[attribute] = others.in_text(cast(str, tag[attribute]))
    _sort_by_name(soup)
    for tag, attribute in [(tag, name) for name in ("src", "href") for tag in soup.select(f'[{name}^="data:"]')]:
        kind, _, content = str(tag[attribute]).removeprefix("data:").partition(";base64,")
        text = base64.b64decode(content).decode()
        tag[attribute] = data_address(
            kind, {SVG: _deidentified_svg, CSV: deidentified_csv}[kind](text, pseudonyms, others)
        )
    return str(soup)


def deidentified_csv(text: str, pseudonyms: Pseudonyms, others: UnmarkedNames = NO_OTHER_NAMES) -> str:
    table = pd.read_csv(io.StringIO(text), dtype=str, keep_default_na=False, header=None)
    header, rows, order = table.iloc[:1], table.iloc[1:].copy(), []
    place_of = {name: place for place, name in header.iloc[0].items()}
    for column, place in place_of.items():
        says, meanings = SOMETIMES_NAMES.get(column, ("", {}))
        if column in NAME_COLUMNS or says in place_of:
            kinds = rows[place_of[says]].map(folded).map(meanings.get) if says else [NAME_COLUMNS[column]] * len(rows)
            cells = zip(kinds, rows[place], strict=True)
            rows[place] = [pseudonyms.of(kind, from_inert(cell)) if pd.notna(kind) else cell for kind, cell in cells]
            order += [place] if pd.notna(pd.Series(kinds)).any() else []
    if {"attribute", "group"} <= place_of.keys() and rows[place_of["attribute"]].isin(list(others.groups)).any():
        pairs = zip(rows[place_of["attribute"]], rows[place_of["group"]], strict=True)
        rows[place_of["group"]] = [
            others.of_group(column, from_inert(cell)) if column in others.groups else cell for column, cell in pairs
        ]
        order.append(place_of["group"])
    # Rows in the order of the real names would give those away.
    table = pd.concat([header, rows.sort_values(order, kind="stable")])
    return table.map(cache(others.in_text)).to_csv(index=False, header=False, lineterminator="\n")


def _sort_by_name(soup: BeautifulSoup) -> None:
    """Sort rows, items and plain lists by their pseudonyms, since the order of the real names would give them away."""
    rows = [cast(Tag, cell.parent) for cell in soup.select("td:first-child:has(> [data-name])")]
    for chosen in (rows, soup.select("li:has([data-name])")):
        for row in sorted(chosen, key=lambda row: row.select("[data-name]")[0].text):
            cast(Tag, row.parent).append(row)
    run: list[Tag] = []
    for name in soup.select("[data-name]"):
        run.append(name)
        if name.next_sibling != ", ":
            for tag, text in zip(run, sorted(tag.text for tag in run), strict=True):
                tag.string = text
            run = []


def _deidentified_svg(svg: str, pseudonyms: Pseudonyms, others: UnmarkedNames) -> str:
    document = parseString(svg)
    groups = [group for group in document.getElementsByTagName("g") if group.getAttribute("id").startswith(NAME_MARK)]
    for group in groups:
        lines = [text.firstChild for text in group.getElementsByTagName("text") if text.firstChild]
        pseudonym = pseudonyms.of(group.getAttribute("id").split("-")[1], " ".join(line.data for line in lines))
        for line in lines:
            line.data = pseudonym if line is lines[0] else ""
    for line in (text.firstChild for text in document.getElementsByTagName("text") if text.firstChild):
        if line.nodeType == line.TEXT_NODE:
            line.data = others.in_text(line.data)
    if groups:
        root = document.documentElement
        _, _, width, height = map(float, root.getAttribute("viewBox").split())
        root.setAttribute("viewBox", f"{-MARGIN_POINTS} 0 {width + 2 * MARGIN_POINTS} {height}")
    return document.toxml()

"""What each column of a table of detections holds: as the user describes it, or as its header says."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import pandas as pd

from surgest.annotations.headers import UNITS, is_header, label_columns, owner_columns
from surgest.annotations.source import Unit
from surgest.annotations.track_settings import DetectionColumn
from surgest.core.columns import description_of, drafted
from surgest.core.errors import InputError
from surgest.core.wording import listed
from surgest.storage.user_files.sheets import NOT_KNOWN, Grid, Sheet, header_key

Columns = Mapping[str, DetectionColumn]
INSTANT = re.compile(
    rf"(?:time|timestamp|t)(?:in)?({'|'.join(UNITS)})?|(frame)(?:id|no|nr|number|index|idx)?|(seconds)"
)
THINGS, SCORES = ("tool", "instrument", "object"), ("score", "confidence", "conf", "probability")
SIZES = ("w", "h"), ("width", "height")
CENTRES = ("cx", "cy"), ("xcenter", "ycenter")
# From the headers of each layout of a box to their roles. MOT's `x` and `y` are no part of its box, so it comes first.
BOXES: dict[tuple[str, ...], tuple[str, ...]] = {
    ("bbleft", "bbtop", "bbwidth", "bbheight"): ("x1", "y1", "w", "h"),
    **dict.fromkeys(
        (("x1", "y1", "x2", "y2"), ("xmin", "ymin", "xmax", "ymax"), ("left", "top", "right", "bottom")),
        ("x1", "y1", "x2", "y2"),
    ),
    **{(*corner, *size): ("x1", "y1", "w", "h") for corner in ("xy", ("left", "top")) for size in SIZES},
    **dict.fromkeys(CENTRES, ("cx", "cy")),
}
CORNERS = "x1", "y1", "x2", "y2"
# These say nothing of when a label is in view, or of where.
HARMLESS = re.compile(
    r"(track|tracker|object|detection|det|instance|class|category)?(id|index|idx)|cls|unnamed:\d+|area"
    r"|(image|img|frame)?(w|h|width|height)|(image|img|frame)(name|file|path)|image|path|comments?|notes?|remarks?"
)
YES, NO = ("1", "1.0", "true", "yes"), ("0", "0.0", "false", "no")
# A file of MOT's has no header, and counts its frames from 1.
MOT = ["frame", "id", "bb_left", "bb_top", "bb_width", "bb_height", "conf", "class"]
MOT_LABEL = "object"


@dataclass(frozen=True)
class Roles:
    """The header of each role that a table has, the unit of its time, and the columns that bear on no result."""

    headers: dict[str, str]
    unit: Unit | None
    unread: list[str]

    def __str__(self) -> str:
        unread = [f"not read: {listed(self.unread)}"] if self.unread else []
        return "; ".join([*(f"{role}: {header}" for role, header in self.headers.items()), *unread])


def has_instants(cells: Sequence[str], columns: Columns | None = None) -> bool:
    """Return whether a row is the header of a table of detections."""
    described, others = _split(cells, columns or {})
    keys = set(map(header_key, cells))
    is_timed = "time" in described or _instants(others)
    is_labelled = is_timed and ("label" in described or _labels(others) or "bbleft" in keys)
    # BORIS's table of events has a time and a label too.
    is_boris = "behaviortype" in keys or {"status", "behavior"} <= keys
    return bool(is_labelled) and not (is_header(cells) or is_boris)


def mot_grid(grids: Sequence[Grid]) -> Grid | None:
    """Return a file of MOT's detections, tracks or ground truth under a header, or None if it is no such file."""
    number = r"-?[\d.]+(?:e[+-]?\d+)?"
    # A row ends in the class and the visibility, or in the class, if any, and two coordinates that are not used.
    row = re.compile(rf"\d+,-?\d+(,{number}){{5}},-?\d+,(-1,-1|-1|[01](\.\d+)?)")
    for grid in grids:
        if (lines := [",".join(cells) for cells in grid.top() if any(cells)]) and all(map(row.fullmatch, lines)):

            def rows(grid: Grid = grid) -> Iterator[list[str]]:
                yield MOT
                for cells in grid.rows():
                    yield [*cells[:7], MOT_LABEL if cells[7:8] == ["-1"] else "".join(cells[7:8])] if cells else []

            return replace(grid, rows=rows)
    return None


def with_corners(sheet: Sheet) -> Sheet:
    """Return the sheet with a column for each corner, where Ultralytics has put a whole box in one cell."""
    boxes = sheet.cells.get(sheet.column_named("box") or "")
    if boxes is None or not boxes.str.contains("x1").any():
        return sheet
    corners = {name: boxes.str.extract(rf"{name}['\"]?:\s*([^,}}\s]+)")[0].fillna("") for name in CORNERS}
    return replace(sheet, cells=sheet.cells.drop(columns=boxes.name).assign(**corners))


def roles_in(sheet: Sheet, columns: Columns) -> Roles:
    """Return the roles of a table's columns. Raise an InputError if one that could change the result has none."""
    cells = sheet.cells
    described, others = _split(list(cells), columns)
    keys, instants, labels = {_key(header): header for header in others}, _instants(others), _labels(others)
    # A model's number for a class is read only where no column has its name.
    numbered = [header for header in labels if cells[header].str.fullmatch(r"\d*(\.0)?").all()]
    box = next((box for box in BOXES if {*box} <= keys.keys()), ())
    named = {
        "time": [header for header, _ in instants],
        "label": sorted(labels, key=numbered.__contains__),
        "score": [keys[name] for name in SCORES if name in keys],
        **{role: [keys[key]] for key, role in zip(box, BOXES.get(box, ()), strict=True)},
        **{role: [header] for role, header in owner_columns(others).items() if role in ("case_id", "media")},
    }
    if described.keys() & {"cx", "cy", *CORNERS}:
        named |= {
            role: [keys[name] for name in (role, size) if name in keys] for role, size in zip(*SIZES, strict=True)
        }
    headers = {role: candidates[0] for role, candidates in named.items() if candidates} | described
    for centre, low, high, size in (("cx", "x1", "x2", "w"), ("cy", "y1", "y2", "h")):
        is_whole = centre in headers or (low in headers and (high in headers or size in headers))
        if not is_whole and headers.keys() & {"cx", "cy", *CORNERS}:
            raise InputError(f"{sheet.name}: its box needs the role {centre}, or {low} with {high} or {size}")
    # Beside a whole box, other layouts of it add nothing.
    spare = {*named["time"], *numbered, *(keys.get(key) for each in (*BOXES, "z") for key in each if box)}
    unknown = [
        header
        for header in others
        if header not in (*headers.values(), *spare)
        and not HARMLESS.fullmatch(header_key(header))
        and _may_matter(cells[header])
    ]
    # Every row of a list of events counts, whatever else is noted of it.
    if unknown and not (header_key(headers.get("label", "")).startswith("event") and _are_texts(sheet, unknown)):
        raise InputError(
            f"{sheet.name}: it is not known what {listed(map(repr, unknown))} may say of which rows count. A column is "
            "a `score`, says whether the label is `present`, is part of the box, or is one to `ignore`. "
            + drafted("tracks", {header: _likely_role(sheet, cells[header], headers) for header in unknown})
        )
    time = description_of(headers["time"], columns)
    unit = (time and time.unit) or dict(_instants([headers["time"]])).get(headers["time"])
    return Roles(headers, unit, [header for header in cells if header not in headers.values()])


def _are_texts(sheet: Sheet, headers: Sequence[str]) -> bool:
    """Return whether none of these columns may be a score, or a yes or no."""
    return all(_likely_role(sheet, sheet.cells[header], {}) == "ignore" for header in headers)


def _may_matter(texts: pd.Series) -> bool:
    """Return whether a column tells rows apart, or has one value that may be a low score or a no."""
    values = pd.Series(texts.unique(), dtype="str").str.lower()
    values = values[~values.isin(NOT_KNOWN)]
    return len(values) > 1 or bool(values.isin(NO).any() or values.str.fullmatch(r"0?[.,]\d+").any())


def _likely_role(sheet: Sheet, texts: pd.Series, headers: Mapping[str, str]) -> str:
    """Return the role to draft for a column, from its values."""
    texts = texts[~texts.str.lower().isin(NOT_KNOWN)]
    if texts.str.lower().isin((*YES, *NO)).all():
        return "present"
    return "score" if "score" not in headers and sheet.numbers(texts).between(0, 1).all() else "ignore"


def _split(cells: Sequence[str], columns: Columns) -> tuple[dict[str, str], list[str]]:
    """Return the described headers by their roles, and the headers that are not described."""
    descriptions = {cell: description_of(cell, columns) for cell in cells}
    described: dict[str, str] = {
        column.role: cell for cell, column in descriptions.items() if column and column.role != "ignore"
    }
    # A second column with one role is as unknown as one with none.
    others = [cell for cell, column in descriptions.items() if not column or described.get(column.role, cell) != cell]
    return described, others


def _key(header: str) -> str:
    """Return a header's key, which is the same for a corner that Ultralytics nests, such as `box.x1`."""
    return header_key(header).removeprefix("box").lstrip(".")


def _instants(cells: Sequence[str]) -> list[tuple[str, Unit | None]]:
    """Return the columns of instants, each with its unit if it states one. A time comes before a frame."""
    matches = ((cell, INSTANT.fullmatch(header_key(cell))) for cell in cells)
    columns = [(cell, UNITS.get(match[1] or match[2] or match[3])) for cell, match in matches if match]
    return sorted(columns, key=lambda column: column[1] == "frames")


def _labels(cells: Sequence[str]) -> list[str]:
    """Return the columns that may hold the label, the likeliest first."""
    labels = [cell for cell in cells if header_key(cell).removesuffix("name") in THINGS]
    while likeliest := label_columns([cell for cell in cells if cell not in labels]):
        labels += likeliest
    return labels

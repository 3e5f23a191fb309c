"""The temporal segments of VIA 3, the VGG Image Annotator: its projects and both of its CSV exports."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import POINT, Mark, Marks, file_name, in_layout, nothing_in, table_of
from surgest.annotations.source import Source
from surgest.core.errors import raise_faults
from surgest.storage.user_files.sheets import find_headers, sheet_below
from surgest.storage.user_files.text import parse_json

CSV_HEADER, ATTRIBUTES = "# CSV_HEADER =", "# ATTRIBUTE ="
SEGMENT = ("temporal_segment_start", "temporal_segment_end")
# The timeline that a new project starts with.
NO_LABEL = ("", "_DEFAULT")


class _Lenient(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)


class _Attribute(_Lenient):
    aname: str
    options: dict[str, str] = {}


class _Entry(_Lenient):
    vid: str = ""
    # Its times in seconds, its shape in the picture, and its attributes' values.
    z: list[float] = []
    xy: list[Any] = []
    av: dict[str, str] = {}


class _File(_Lenient):
    fname: str


class _View(_Lenient):
    fid_list: list[str]


class _Project(_Lenient):
    attribute: dict[str, _Attribute]
    file: dict[str, _File]
    view: dict[str, _View]
    metadata: dict[str, _Entry]


def _is_project(source: Source) -> bool:
    return isinstance(source.json, dict) and source.json.keys() >= {"attribute", "view", "metadata"}


def _is_export(source: Source) -> bool:
    return CSV_HEADER in source.text[:1_000_000] and bool(find_headers(source.grids, _is_header))


def _is_header(cells: list[str]) -> bool:
    return any(cell.startswith(CSV_HEADER) for cell in cells) and "metadata" in cells


def read(source: Source) -> Marks:
    return Marks(table_of(_export(source) if _is_export(source) else _project(source)), typed=True, from_player=True)


def _project(source: Source) -> Iterator[Mark]:
    project = in_layout(source, _Project, source.json, "VIA's projects")
    videos = {
        key: "|".join(file_name(project.file[each].fname) for each in view.fid_list if each in project.file)
        for key, view in project.view.items()
    }
    yield from (nothing_in(video, video) for video in videos.values())
    for number, entry in enumerate(project.metadata.values(), start=1):
        yield from _marks(number, videos.get(entry.vid, ""), entry, project.attribute)


def _export(source: Source) -> Iterator[Mark]:
    def parsed(layout: Any, text: str, row: int) -> Any:
        return in_layout(source, layout, parse_json(text, f"{source.name}, row {row}"), "VIA's exports")

    attributes: dict[str, _Attribute] = {}
    for row, line in enumerate(source.lines, start=1):
        if line.startswith(ATTRIBUTES):
            attributes = parsed(dict[str, _Attribute], line.removeprefix(ATTRIBUTES).rstrip(",;"), row)
    sheet = sheet_below(*find_headers(source.grids, _is_header)[0])
    raise_faults(sheet.faults)
    if not ("file_list" in sheet.cells and ("temporal_coordinates" in sheet.cells or {*SEGMENT} <= {*sheet.cells})):
        raise source.error("its CSV_HEADER names no file_list or no times; give VIA's project")
    for row, cells in sheet.cells.to_dict("index").items():
        times = (
            cells.get("temporal_coordinates")
            or f"[{','.join(cells.get(each, '0').replace(',', '.') for each in SEGMENT)}]"
        )
        shape = cells.get("spatial_coordinates") or "[]"
        entry = parsed(_Entry, f'{{"z":{times},"xy":{shape},"av":{cells["metadata"]}}}', row)
        yield from _marks(row, "|".join(map(file_name, parsed(list[str], cells["file_list"], row))), entry, attributes)


def _marks(row: int, video: str, entry: _Entry, attributes: Mapping[str, _Attribute]) -> Iterator[Mark]:
    shared = Mark(row, *(entry.z[0], entry.z[-1]) if entry.z else (math.nan, math.nan), "", session=video, media=video)
    labels = {key: value for key, value in entry.av.items() if value not in NO_LABEL}
    if entry.xy or not entry.z or not labels:
        yield shared._replace(left_out="shape or note" if labels or entry.xy else "empty annotation")
        return
    for key, value in labels.items():
        attribute = attributes.get(key, _Attribute(aname=key))
        yield shared._replace(
            label=attribute.options.get(value, value), lane=attribute.aname, left_out=POINT * (len(entry.z) == 1)
        )


FORMAT = Format("VIA", {"json": _is_project, "text": _is_export}, read)

"""The temporal segments of VIA 3, the VGG Image Annotator: its projects and both of its CSV exports."""

import csv
import math
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, ConfigDict

from surgest.annotations.marks import POINT, Mark, Marks, file_name, nothing_in, table_of, validated
from surgest.annotations.source import Source
from surgest.storage.text import parse_json

CSV_HEADER, ATTRIBUTES = "# CSV_HEADER =", "# ATTRIBUTE ="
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


def is_project(content: Any) -> bool:
    return isinstance(content, dict) and content.keys() >= {"attribute", "view", "metadata"}


def is_export(source: Source) -> bool:
    return CSV_HEADER in source.text[:1_000_000]


def read(source: Source) -> Marks:
    return Marks(table_of(_export(source) if is_export(source) else _project(source)), typed=True, from_player=True)


def _project(source: Source) -> Iterator[Mark]:
    project = validated(source, _Project, source.json, "VIA's projects")
    videos = {
        key: "|".join(file_name(project.file[each].fname) for each in view.fid_list if each in project.file)
        for key, view in project.view.items()
    }
    yield from (nothing_in(video, video) for video in videos.values())
    for number, entry in enumerate(project.metadata.values(), start=1):
        yield from _marks(number, videos.get(entry.vid, ""), entry, project.attribute)


def _export(source: Source) -> Iterator[Mark]:
    header: list[str] = []
    attributes: dict[str, _Attribute] = {}

    def parsed(layout: Any, text: str, row: int) -> Any:
        return validated(source, layout, parse_json(text, f"{source.name}, row {row}"), "VIA's exports")

    for row, line in enumerate(source.lines, start=1):
        if line.startswith(CSV_HEADER):
            header = line.removeprefix(CSV_HEADER).strip().split(",")
        elif line.startswith(ATTRIBUTES):
            attributes = parsed(dict[str, _Attribute], line.removeprefix(ATTRIBUTES).rstrip(","), row)
        elif line.strip(',"') and not line.lstrip('"').startswith("#"):
            try:
                cells = dict(zip(header, next(csv.reader([line])), strict=False))
                files, values = cells["file_list"], cells["metadata"]
                times = cells.get("temporal_coordinates") or (
                    f"[{cells['temporal_segment_start']},{cells['temporal_segment_end']}]"
                )
            except (KeyError, csv.Error) as error:
                raise source.error(
                    f"row {row} lacks the cells that its CSV_HEADER names; give VIA's project"
                ) from error
            entry = parsed(_Entry, f'{{"z":{times},"xy":{cells.get("spatial_coordinates") or []},"av":{values}}}', row)
            yield from _marks(row, "|".join(map(file_name, parsed(list[str], files, row))), entry, attributes)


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

"""Every format's reader and writer, and telling a file's format from its content."""

import re
from collections.abc import Callable
from itertools import islice

from surgest.annotations import headers
from surgest.annotations.formats import (
    boris,
    boris_binary,
    cvat,
    elan,
    elan_text,
    frame_labels,
    frame_ranges,
    label_studio,
    multibypass140,
    spreadsheet,
    via,
    webvtt,
)
from surgest.annotations.formats.export import Export
from surgest.annotations.marks import Marks
from surgest.annotations.source import FORMATS, Format, Source
from surgest.storage.user_files.sheets import find_headers

READERS: dict[Format, Callable[[Source], Marks]] = {
    "spreadsheet": spreadsheet.read,
    "boris": boris.read,
    "elan": elan.read,
    "label-studio": label_studio.read,
    "cvat": cvat.read,
    "via": via.read,
    "webvtt": webvtt.read,
    "jigsaws": frame_ranges.read_jigsaws,
    "sar-rarp50": frame_ranges.read_sar_rarp50,
    "cholec80": frame_labels.read_cholec80,
    "multibypass140": multibypass140.read,
    "lines": frame_labels.read_lines,
}
WRITERS: dict[str, Callable[[Export], str]] = {
    "elan": elan.write,
    "boris": boris.write,
    "label-studio": label_studio.write,
    "webvtt": webvtt.write,
}
LINES_SEEN = 1000


def read_marks(source: Source) -> Marks:
    return READERS[source.settings.format or _recognised(source)](source)


def _recognised(source: Source) -> Format:
    start = source.text.lstrip()[:100]
    if not start and not source.is_workbook:
        raise source.error("is empty")
    if re.match(r"<(\?xml|!|ANNOTATION_DOCUMENT|annotations)", start):
        return "cvat" if re.search(r"<annotations[\s>/]", source.text[:1000]) else "elan"
    if re.match(r'\{\s*["}]|\[\s*[\[\]{]', start):
        if (found := _of_json(source)) is None:
            raise source.error(
                "is JSON in no format that surgest knows, which are BORIS, Label Studio, VIA and MultiBypass140"
            )
    elif start.startswith("WEBVTT"):
        return "webvtt"
    elif via.is_export(source):
        return "via"
    elif find_headers(source.grids, boris.is_header):
        return "boris"
    elif find_headers(source.grids, headers.is_header):
        return "spreadsheet"
    elif boris_binary.tables_in(source):
        return "boris"
    elif source.is_workbook:
        return "spreadsheet"
    elif elan_text.fits(source):
        return "elan"
    else:
        found = _of_lines(source)
    if found is None:
        raise source.error(
            f"is in no format that surgest knows: {spreadsheet.lacking(source)}. "
            f"Or name its format with {source.option('format')}: {', '.join(FORMATS)}"
        )
    return found


def _of_json(source: Source) -> Format | None:
    if any(map(label_studio.is_task, source.json if isinstance(source.json, list) else [source.json])):
        return "label-studio"
    if via.is_project(source.json):
        return "via"
    if isinstance(source.json, dict) and "behaviors_conf" in source.json:
        return "boris"
    return (
        "multibypass140" if isinstance(source.json, dict) and source.json.keys() & set(multibypass140.TRACKS) else None
    )


def _of_lines(source: Source) -> Format | None:
    lines = list(islice(filter(None, source.lines), LINES_SEEN))

    def mostly(pattern: str | re.Pattern[str]) -> bool:
        """Only most lines have to fit, so that the reader can report the bad ones."""
        return 2 * sum(bool(re.fullmatch(pattern, line[:200])) for line in lines) > len(lines)

    if mostly(frame_ranges.JIGSAWS_LINE):
        return "jigsaws"
    if mostly(frame_ranges.SAR_RARP50_LINE):
        return "sar-rarp50"
    # Two times and a label, but in what unit, and from what first frame?
    if mostly(r"\d[\d.:]*[\s,;|]+\d[\d.:]*[\s,;|]+\S.*"):
        return None
    if frame_labels.CHOLEC80_HEADER.fullmatch(lines[0]):
        return "cholec80"
    # Numbered labels, such as `1 peel`, repeat; frame numbers do not.
    repeats = 2 * len(set(lines)) <= len(lines)
    if mostly(frame_labels.CHOLEC80_LINE) and not repeats:
        return "cholec80"
    return "lines" if mostly(r"[^\x00-\x1f,;`{}]+") and (repeats or mostly(r"\S+")) else None

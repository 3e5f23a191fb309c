"""The formats of annotation files, and telling a file's format from its content."""

from surgest.annotations.formats import (
    boris,
    cvat,
    elan,
    frame_labels,
    frame_ranges,
    label_studio,
    multibypass140,
    spreadsheet,
    via,
    webvtt,
)
from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import Marks
from surgest.annotations.source import Source
from surgest.core.names import suggest

# The first that recognises a file reads it, so a format comes before any laxer one.
FORMATS = {
    "webvtt": webvtt.FORMAT,
    "boris": boris.FORMAT,
    "label-studio": label_studio.FORMAT,
    "via": via.FORMAT,
    "multibypass140": multibypass140.FORMAT,
    "spreadsheet": spreadsheet.FORMAT,
    "cvat": cvat.FORMAT,
    "elan": elan.FORMAT,
    "jigsaws": frame_ranges.JIGSAWS,
    "sar-rarp50": frame_ranges.SAR_RARP50,
    "cholec80": frame_labels.CHOLEC80,
    "lines": frame_labels.LINES,
}
WRITERS = {name: each.write for name, each in FORMATS.items() if each.write}


def read_marks(source: Source) -> Marks:
    """Return a file's marks, read in the format that the user names, or else in the one that its content shows."""
    if (name := source.settings.format) and name not in FORMATS:
        raise source.error(f"{source.option('format')} names the unknown format {name!r}; {suggest(name, FORMATS)}")
    return (FORMATS[name] if name else _recognised(source)).read(source)


def _recognised(source: Source) -> Format:
    if not source.text.strip() and not source.is_workbook:
        raise source.error("is empty")
    candidates = [each for each in FORMATS.values() if source.syntax in each.recognisers]
    if recognised := next((each for each in candidates if each.recognisers[source.syntax](source)), None):
        return recognised
    if source.syntax == "json":
        *titles, last = (each.title for each in candidates)
        raise source.error(f"is JSON in no format that surgest knows, which are {', '.join(titles)} and {last}")
    raise source.error(
        f"is in no format that surgest knows: {spreadsheet.missing_columns(source)}. "
        f"Or name its format with {source.option('format')}: {', '.join(FORMATS)}"
    )

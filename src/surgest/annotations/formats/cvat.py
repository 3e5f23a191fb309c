"""CVAT's XML, "for images" or "for video": tags on frames, tracks, their attributes, and loose shapes."""

import re
from collections.abc import Iterator
from typing import NamedTuple
from xml.etree.ElementTree import Element

import pandas as pd

from surgest.annotations.formats.frame_labels import held_labels
from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import FrameCount, Mark, Marks, file_name, nothing_in, table_of
from surgest.annotations.source import Source
from surgest.core.names import folded
from surgest.core.wording import counted, listed
from surgest.storage.user_files.text import parse_xml

OF_PICTURES = "its task was made of single pictures, whose numbers are not the video's"
# An attribute with more values than this is an id, a measure or free text.
MAX_VALUES = 100


class _Track(NamedTuple):
    number: int
    element: Element
    # Each shape after its frame, in order.
    shapes: list[tuple[int, Element]]


def _is_export(source: Source) -> bool:
    return bool(re.search(r"<annotations[\s>/]", source.text[:1000]))


def read(source: Source) -> Marks:
    root = parse_xml(source.text, source.name)
    if root.tag != "annotations":
        raise source.error(f"is XML, but not CVAT's: it holds <{root.tag}>")
    if len(root.findall("meta/project/tasks/task")) > 1:
        raise source.error("holds a whole CVAT project, whose tasks share one count of frames; export each task alone")
    match = re.search(r"step=(\d{1,9})", root.findtext("meta//frame_filter") or "")
    step = max(1, int(match[1])) if match else 1

    of_pictures = root.findtext("meta//mode") == "annotation"
    frames = FrameCount(of_video=False, why=OF_PICTURES) if of_pictures else FrameCount()
    marks, media = Marks(table_of([]), counted=frames, row_length=step), file_name(root.findtext("meta//source") or "")
    on_images = [(_frame(source, image, "id"), each) for image in root.findall("image") for each in image]
    tags = [(frame, each) for frame, each in on_images if each.tag == "tag"]
    tags += [(_frame(source, tag, "frame"), tag) for tag in root.findall("tag")]
    loose = [(frame, each.get("label", ""), each) for frame, each in on_images if each.tag != "tag"]
    tracks = []
    for number, track in enumerate(root.findall("track"), start=1):
        shapes = [(_frame(source, each, "frame"), each) for each in track if each.tag != "attribute"]
        # The export for video writes each shape that is in no track as a track of one frame.
        if len(seen := [(frame, each) for frame, each in shapes if not _is_outside(each)]) == 1 and all(
            frame <= seen[0][0] + step for frame, _ in shapes
        ):
            loose.append((seen[0][0], track.get("label", ""), seen[0][1]))
        else:
            tracks.append(_Track(number, track, sorted(shapes, key=lambda shape: shape[0])))

    elements = [each for _, each in tags] + [
        each for track in tracks for each in (track.element, *dict(track.shapes).values())
    ]
    attributes = _telling_attributes(source, elements, marks)
    parts = [table_of(mark for track in tracks for name in (None, *attributes) for mark in _runs(track, name, step))]
    for name in (None, *attributes) if tags else ():
        rows = [(frame, _value(tag, name) if name else tag.get("label", "")) for frame, tag in tags]
        labels = pd.DataFrame(rows, columns=["frame", "label"]).drop_duplicates()
        runs, marks.row_length = held_labels(source, labels.assign(row=labels.index + 1), step)
        parts.append(runs.assign(lane=name or "tags"))
    if loose:
        marks.notes.append(f"{source.name}: left out: {counted(len(loose), 'shape')} in no track")
        marks.detections = _detections(root, loose, frames, step)
        parts += [] if tracks or tags else [table_of([nothing_in("")])]
    if tracks:
        marks.track_notes.append(f"{source.name}: its tracks give the time in view, but no path")
    marks.table = table_of(pd.concat(parts, ignore_index=True).assign(media=media))
    return marks


def _telling_attributes(source: Source, elements: list[Element], marks: Marks) -> list[str]:
    """Return the names of the attributes that are tracks: those that the user names, and those whose words change."""
    values: dict[str, set[str]] = {}
    for attribute in (each for element in elements for each in element.findall("attribute")):
        values.setdefault(attribute.get("name", ""), set()).add((attribute.text or "").strip())
    asked = [name for name in values if folded(name) in map(folded, source.settings.track)]
    changing = [name for name, texts in values.items() if name and name not in asked and len(texts) > 1]
    measures = [
        name
        for name in changing
        if len(values[name]) > MAX_VALUES or any(re.fullmatch(r"-?\d*\.\d*[1-9]\d*", text) for text in values[name])
    ]
    if measures:
        note = f"{source.name}: the attributes {listed(map(repr, measures))} hold no labels, and are not read"
        marks.notes.append(note)
        marks.track_notes.append(note)
    return asked + [name for name in changing if name not in measures]


def _value(element: Element, name: str, default: str = "") -> str:
    """Return an attribute's value as a label. That of a checkbox is its name, or empty if it is not ticked."""
    texts = [(each.text or "").strip() for each in element.findall("attribute") if each.get("name") == name]
    return {"true": name, "false": "", "__undefined__": ""}.get(texts[0], texts[0]) if texts else default


def _runs(track: _Track, attribute: str | None, step: int) -> Iterator[Mark]:
    """Yield a mark for each time that a track is in view or, of an attribute, keeps one value."""
    label, start, held = track.element.get("label", ""), 0, None
    value = _value(track.element, attribute) if attribute else label
    for frame, shape in [*track.shapes, *((last + step, None) for last, _ in track.shapes[-1:])]:
        if attribute and shape is not None:
            value = _value(shape, attribute, value)
        shown = None if shape is None or _is_outside(shape) or (attribute and not value) else value
        if shown != held:
            if held is not None:
                yield Mark(
                    track.number, start, frame, held, lane=attribute or "tracks", category=label if attribute else ""
                )
            start, held = frame, shown


def _detections(root: Element, loose: list[tuple[int, str, Element]], frames: FrameCount, step: int) -> pd.DataFrame:
    """Return the shapes that are in no track as detections. Only a box has a centre."""
    table = pd.DataFrame([(frame, label) for frame, label, _ in loose], columns=["start_s", "label"])
    corners = pd.DataFrame([shape.attrib for _, _, shape in loose], columns=["xtl", "ytl", "xbr", "ybr"])
    left, top, right, bottom = (pd.to_numeric(corners[name], errors="coerce") for name in corners)
    table = table.assign(x=(left + right) / 2, y=(top + bottom) / 2, score=1.0, lane="tracks")
    width = root.findtext("meta//original_size/width") or ""
    table.attrs = {"frames": frames, "step": step, "width": int(width) if re.fullmatch(r"\d{1,6}", width) else None}
    return table


def _is_outside(shape: Element) -> bool:
    # A skeleton says so of each of its points.
    return all(each.get("outside") == "1" for each in ([shape] if "outside" in shape.attrib else shape))


def _frame(source: Source, element: Element, attribute: str) -> int:
    if not re.fullmatch(r"\d{1,12}", text := element.get(attribute, "")):
        raise source.error(f"a <{element.tag}> has the {attribute} {text[:40]!r}, which is no frame number")
    return int(text)


FORMAT = Format("CVAT", {"xml": _is_export}, read)

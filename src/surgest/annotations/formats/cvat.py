"""CVAT's XML, "for images" or "for video": tags on frames, and tracks."""

import re
from collections.abc import Iterator
from xml.etree.ElementTree import Element

import pandas as pd

from surgest.annotations.formats.frame_labels import held_labels
from surgest.annotations.formats.interface import Format
from surgest.annotations.marks import FrameCount, Mark, Marks, file_name, table_of
from surgest.annotations.source import Source
from surgest.core.wording import counted
from surgest.storage.user_files.text import parse_xml

OF_PICTURES = "its task was made of single pictures, whose numbers are not the video's"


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

    tagged = [(image, tag) for image in root.findall("image") for tag in image.findall("tag")]
    tags = pd.DataFrame(
        [(_frame(source, image, "id"), tag.get("label", "")) for image, tag in tagged]
        + [(_frame(source, tag, "frame"), tag.get("label", "")) for tag in root.findall("tag")],
        columns=["frame", "label"],
    ).drop_duplicates()
    parts, row_length = [table_of(_tracks(source, root, step))], float(step)
    if len(tags):
        runs, row_length = held_labels(source, tags.assign(row=tags.index + 1), step)
        parts.append(runs.assign(lane="tags"))
    shapes = [each for each in root.findall("image/*") if each.tag != "tag"]
    notes = [f"{source.name}: left out: {counted(len(shapes), 'shape')} in no track"] if shapes else []
    table = pd.concat(parts, ignore_index=True).assign(media=file_name(root.findtext("meta//source") or ""))
    of_pictures = root.findtext("meta//mode") == "annotation"
    frames = FrameCount(of_video=False, why=OF_PICTURES) if of_pictures else FrameCount()
    return Marks(table_of(table), notes=notes, counted=frames, row_length=row_length)


def _tracks(source: Source, root: Element, step: int) -> Iterator[Mark]:
    """Yield a mark for each time that a track is in view."""
    for number, track in enumerate(root.findall("track"), start=1):
        shapes = sorted((_frame(source, each, "frame"), _is_outside(each)) for each in track if each.tag != "attribute")
        start = None
        for frame, outside in [*shapes, *((last + step, True) for last, _ in shapes[-1:])]:
            if outside and start is not None:
                yield Mark(number, start, frame, track.get("label", ""), lane="tracks")
            start = None if outside else frame if start is None else start


def _is_outside(shape: Element) -> bool:
    # A skeleton says so of each of its points.
    return all(each.get("outside") == "1" for each in ([shape] if "outside" in shape.attrib else shape))


def _frame(source: Source, element: Element, attribute: str) -> int:
    if not re.fullmatch(r"\d{1,12}", text := element.get(attribute, "")):
        raise source.error(f"a <{element.tag}> has the {attribute} {text[:40]!r}, which is no frame number")
    return int(text)


FORMAT = Format("CVAT", {"xml": _is_export}, read)

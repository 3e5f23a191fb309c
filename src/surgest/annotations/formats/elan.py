"""ELAN's annotation files."""

import math
import mimetypes
import re
from collections import defaultdict
from collections.abc import Iterator
from itertools import pairwise
from urllib.parse import unquote
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np

from surgest.annotations.formats import elan_text
from surgest.annotations.formats.interface import Export, Format
from surgest.annotations.marks import MODEL_LABELLED, Mark, Marks, exported_origin, file_name, table_of
from surgest.annotations.source import Source
from surgest.core.limits import MAX_DEPTH
from surgest.storage.user_files.text import parse_xml

CONFIDENCE_TYPE = "surgest confidence"
SCHEMA = {
    "xmlns:xsi": "http://www.w3.org/2001/XMLSchema-instance",
    "xsi:noNamespaceSchemaLocation": "http://www.mpi.nl/tools/elan/EAFv3.0.xsd",
}
Span = tuple[float, float]


def read(source: Source) -> Marks:
    if not source.text.lstrip().startswith("<"):
        return elan_text.read(source)
    root = parse_xml(source.text, source.name)
    if root.tag != "ANNOTATION_DOCUMENT":
        raise source.error(f"is XML, but no ELAN or CVAT file: it holds <{root.tag}>")
    if (header := root.find("HEADER")) is not None and header.get("TIME_UNITS", "milliseconds") != "milliseconds":
        raise source.error(f"its TIME_UNITS are {header.get('TIME_UNITS')!r}, and ELAN itself writes milliseconds")
    media = root.findall("HEADER/MEDIA_DESCRIPTOR")
    videos = [each for each in media if not each.get("MIME_TYPE", "").startswith("audio")] or media
    origins_ms = {_number(each.get("TIME_ORIGIN", "0")) for each in videos} or {0.0}
    if len(origins_ms) > 1 or math.isnan(origin_ms := origins_ms.pop()):
        raise source.error("its videos have no one TIME_ORIGIN; in ELAN, unlink all but the one to be analysed")
    names = "|".join(file_name(unquote(each.get("MEDIA_URL", ""))) for each in videos)
    marked = any(
        MODEL_LABELLED in text
        for text in (root.get("AUTHOR", ""), *(each.text or "" for each in root.iter("PROPERTY")))
    )

    spans, tiers = _spans(root), root.findall("TIER")
    rated = [tier for tier in tiers if tier.get("LINGUISTIC_TYPE_REF") == CONFIDENCE_TYPE]
    confidences = {each.get("ANNOTATION_REF"): _number(_value(each)) for tier in rated for each in _annotations(tier)}
    marks = []
    for tier in (tier for tier in tiers if tier.get("LINGUISTIC_TYPE_REF") != CONFIDENCE_TYPE):
        for number, annotation in enumerate(_annotations(tier), start=1):
            start_ms, end_ms = spans.get(annotation.get("ANNOTATION_ID", ""), (math.nan, math.nan))
            marks.append(
                Mark(
                    *(number, (start_ms + origin_ms) / 1000, (end_ms + origin_ms) / 1000, _value(annotation)),
                    confidences.get(annotation.get("ANNOTATION_ID"), math.nan),
                    lane=tier.get("TIER_ID", ""),
                    media=names,
                    origin=exported_origin(marked),
                    problem="has no time, nor neighbours that have one" if math.isnan(start_ms + end_ms) else "",
                    left_out="" if _value(annotation) else "empty annotation",
                )
            )
    return Marks(table_of(marks), typed=True, from_player=True)


def write(export: Export) -> str:
    root = Element(
        "ANNOTATION_DOCUMENT", SCHEMA, AUTHOR=export.credit, DATE=f"{export.date}Z", FORMAT="3.0", VERSION="3.0"
    )
    header, order = SubElement(root, "HEADER", MEDIA_FILE="", TIME_UNITS="milliseconds"), SubElement(root, "TIME_ORDER")
    if video := export.one_video("ELAN"):
        kind = mimetypes.guess_type(video.name)[0] or "video/*"
        SubElement(header, "MEDIA_DESCRIPTOR", MEDIA_URL=video.absolute().as_uri(), MIME_TYPE=kind)
    SubElement(header, "PROPERTY", NAME="origin").text = export.credit
    SubElement(header, "PROPERTY", NAME="lastUsedAnnotationId").text = str(2 * len(export.timeline))
    gestures = SubElement(root, "TIER", TIER_ID="gestures", LINGUISTIC_TYPE_REF="gestures", ANNOTATOR=export.credit)
    confidences = SubElement(
        root, "TIER", TIER_ID="confidence", LINGUISTIC_TYPE_REF=CONFIDENCE_TYPE, PARENT_REF="gestures"
    )
    entries = {label: f"cve{number}" for number, label in enumerate(export.labels)}

    def annotate(tier: Element, tag: str, number: int, value: str, **references: str) -> None:
        annotation = SubElement(SubElement(tier, "ANNOTATION"), tag, references, ANNOTATION_ID=f"a{number}")
        SubElement(annotation, "ANNOTATION_VALUE").text = value

    for index, (start_ms, end_ms, gesture) in enumerate(export.in_milliseconds()):
        first, second = 2 * index + 1, 2 * index + 2
        for number, time_ms in ((first, start_ms), (second, end_ms)):
            SubElement(order, "TIME_SLOT", TIME_SLOT_ID=f"ts{number}", TIME_VALUE=str(time_ms))
        slots = {"TIME_SLOT_REF1": f"ts{first}", "TIME_SLOT_REF2": f"ts{second}"}
        annotate(gestures, "ALIGNABLE_ANNOTATION", first, gesture.label, CVE_REF=entries[gesture.label], **slots)
        if gesture.confidence is not None:
            annotate(confidences, "REF_ANNOTATION", second, f"{gesture.confidence:.6f}", ANNOTATION_REF=f"a{first}")
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        LINGUISTIC_TYPE_ID="gestures",
        TIME_ALIGNABLE="true",
        CONTROLLED_VOCABULARY_REF="labels",
    )
    SubElement(
        root,
        "LINGUISTIC_TYPE",
        LINGUISTIC_TYPE_ID=CONFIDENCE_TYPE,
        TIME_ALIGNABLE="false",
        CONSTRAINTS="Symbolic_Association",
    )
    SubElement(root, "LANGUAGE", LANG_ID="und")
    SubElement(root, "CONSTRAINT", STEREOTYPE="Symbolic_Association", DESCRIPTION="One for each gesture")
    vocabulary = SubElement(root, "CONTROLLED_VOCABULARY", CV_ID="labels")
    for label, name in export.labels.items():
        entry = SubElement(vocabulary, "CV_ENTRY_ML", CVE_ID=entries[label])
        SubElement(entry, "CVE_VALUE", LANG_REF="und", DESCRIPTION=name).text = label
    indent(root)
    return f'<?xml version="1.0" encoding="UTF-8"?>\n{tostring(root, "unicode")}\n'


def _spans(root: Element) -> dict[str, Span]:
    """Return each annotation's times in milliseconds. One with no times takes its share of its parent's, as in ELAN."""
    times = {each.get("TIME_SLOT_ID"): _number(each.get("TIME_VALUE", "")) for each in root.iter("TIME_SLOT")}
    spans: dict[str, Span] = {}
    children: dict[tuple[str, int], list[Element]] = defaultdict(list)
    for place, tier in enumerate(root.findall("TIER")):
        aligned = tier.findall("ANNOTATION/ALIGNABLE_ANNOTATION")
        following = {each.get("TIME_SLOT_REF1"): each.get("TIME_SLOT_REF2") for each in aligned}
        for slot in [slot for slot in following if not math.isnan(times.get(slot, math.nan))]:
            chain = [slot, following.pop(slot)]
            while chain[-1] in following and math.isnan(times.get(chain[-1], math.nan)):
                chain.append(following.pop(chain[-1]))
            if len(chain) > 2:
                times |= zip(
                    chain[1:], np.linspace(times[slot], times.get(chain[-1], math.nan), len(chain))[1:], strict=True
                )
        for each in aligned:
            start, end = (times.get(each.get(f"TIME_SLOT_REF{side}"), math.nan) for side in (1, 2))
            spans[each.get("ANNOTATION_ID", "")] = start, end
        for each in tier.findall("ANNOTATION/REF_ANNOTATION"):
            children[each.get("ANNOTATION_REF", ""), place].append(each)
    for _ in range(MAX_DEPTH):
        for key in [key for key in children if key[0] in spans]:
            siblings = list(_in_order(children.pop(key)))
            spans |= zip(siblings, pairwise(np.linspace(*spans[key[0]], len(siblings) + 1).tolist()), strict=True)
    return spans


def _in_order(siblings: list[Element]) -> Iterator[str]:
    after = {each.get("PREVIOUS_ANNOTATION"): each.get("ANNOTATION_ID", "") for each in siblings}
    latest = None
    while latest in after:
        yield (latest := after.pop(latest))


def _annotations(tier: Element) -> list[Element]:
    return tier.findall("ANNOTATION/*")


def _value(annotation: Element) -> str:
    return annotation.findtext("ANNOTATION_VALUE", "").strip()


def _number(text: str) -> float:
    return float(text) if re.fullmatch(r"-?\d{1,15}(\.\d+)?", text) else math.nan


# Any XML that is not CVAT's comes here, so that `read` can say what it holds.
FORMAT = Format("ELAN", {"xml": lambda _: True, "text": elan_text.fits}, read, write)

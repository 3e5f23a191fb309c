"""Every recognition method, by name. Each is imported only when it is used."""

from importlib import import_module
from typing import TYPE_CHECKING, Annotated, NamedTuple

from pydantic import AfterValidator

from surgest.core.names import suggest

if TYPE_CHECKING:
    from surgest.recognition.method import Method


class Entry(NamedTuple):
    title: str
    module: str
    class_name: str
    # If it fits a decoder after training: that one's section of params.yaml, and its folder under models/.
    decoder: str | None = None
    # The recogniser whose out-of-distribution detector it uses, if it has none of its own.
    judged_by: str | None = None


# Those that `recogniser` in params.yaml can choose.
RECOGNISERS = {
    "frame_model": Entry(
        "Frame model", "surgest.recognition.frame.method", "FrameMethod", decoder="change_points", judged_by="segmenter"
    ),
    "segmenter": Entry("Segmenter", "surgest.recognition.segmenter.method", "SegmenterMethod"),
    "ms_tcn": Entry("MS-TCN", "surgest.recognition.ms_tcn", "MsTcnMethod"),
}
LIVE, PHASES = "live", "phases"
METHODS = RECOGNISERS | {
    LIVE: Entry("Live model", "surgest.recognition.segmenter.method", "LiveMethod"),
    PHASES: Entry("Phase model", "surgest.recognition.segmenter.method", "PhaseMethod"),
}
# `make tune` leaves these as params.yaml has them.
UNSEARCHED = (LIVE, PHASES)
TITLES = {name: entry.title for name, entry in METHODS.items()}


def method_type(name: str) -> "type[Method]":
    return getattr(import_module(METHODS[name].module), METHODS[name].class_name)


def judge_of(name: str) -> str:
    """The recogniser that says whether a video is out of distribution for this one."""
    return METHODS[name].judged_by or name


def known_recogniser(name: str) -> str:
    if name not in RECOGNISERS:
        raise ValueError(f"no recogniser {name!r}; {suggest(name, RECOGNISERS)}")
    return name


RecogniserName = Annotated[str, AfterValidator(known_recogniser)]

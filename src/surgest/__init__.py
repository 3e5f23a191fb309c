"""From operating videos to gesture timelines and patient outcomes.

The names here are the public API; every other module may change. Each is imported on first use, so that
`import surgest` loads no heavy library.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from surgest.analysis import analyze_videos, export_bundle
    from surgest.conversion import convert_annotation, read_timelines
    from surgest.doctor import check_workspace, draft_cases
    from surgest.errors import InputError
    from surgest.features.table import feature_table
    from surgest.ops.scaffold import init_workspace
    from surgest.promotion.champions import promote_models, roll_back
    from surgest.recognition.change_points import segment_probabilities
    from surgest.recognition.probabilities import Probabilities, read_probabilities
    from surgest.recognition.scores import score_timelines
    from surgest.review.server import serve_review
    from surgest.sharing import export_reports
    from surgest.sources import import_cohort, simulate_cohort
    from surgest.style_queries import export_style, forecast_gestures, sample_style, similar_surgeons
    from surgest.table_study import study_outcome
    from surgest.taxonomy import Taxonomy
    from surgest.timeline import Gesture, Timeline
    from surgest.video.frames import write_frames
    from surgest.watching import watch_source
    from surgest.withdrawal import withdraw_cases

__all__ = [
    "Gesture",
    "InputError",
    "Probabilities",
    "Taxonomy",
    "Timeline",
    "analyze_videos",
    "check_workspace",
    "convert_annotation",
    "draft_cases",
    "export_bundle",
    "export_reports",
    "export_style",
    "feature_table",
    "forecast_gestures",
    "import_cohort",
    "init_workspace",
    "promote_models",
    "read_probabilities",
    "read_timelines",
    "roll_back",
    "sample_style",
    "score_timelines",
    "segment_probabilities",
    "serve_review",
    "similar_surgeons",
    "simulate_cohort",
    "study_outcome",
    "watch_source",
    "withdraw_cases",
    "write_frames",
]

_MODULES = {
    "Gesture": "timeline",
    "InputError": "errors",
    "Probabilities": "recognition.probabilities",
    "Taxonomy": "taxonomy",
    "Timeline": "timeline",
    "analyze_videos": "analysis",
    "check_workspace": "doctor",
    "convert_annotation": "conversion",
    "draft_cases": "doctor",
    "export_bundle": "analysis",
    "export_reports": "sharing",
    "export_style": "style_queries",
    "feature_table": "features.table",
    "forecast_gestures": "style_queries",
    "import_cohort": "sources",
    "init_workspace": "ops.scaffold",
    "promote_models": "promotion.champions",
    "read_probabilities": "recognition.probabilities",
    "read_timelines": "conversion",
    "roll_back": "promotion.champions",
    "sample_style": "style_queries",
    "score_timelines": "recognition.scores",
    "segment_probabilities": "recognition.change_points",
    "serve_review": "review.server",
    "similar_surgeons": "style_queries",
    "simulate_cohort": "sources",
    "study_outcome": "table_study",
    "watch_source": "watching",
    "withdraw_cases": "withdrawal",
    "write_frames": "video.frames",
}


def __getattr__(name: str) -> Any:
    if name not in _MODULES:
        raise AttributeError(f"module 'surgest' has no attribute {name!r}")
    return getattr(import_module(f"surgest.{_MODULES[name]}"), name)

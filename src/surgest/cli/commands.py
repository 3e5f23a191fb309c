"""Each command is a thin call of a public function. Imports are late, so that `--help` is quick."""

import json
import logging
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

import surgest
from surgest.runtime.startup import garbage_collection_paused

if TYPE_CHECKING:
    import pandas as pd

    from surgest.core.taxonomy import Taxonomy

logger = logging.getLogger(__name__)

PRINTED_ROWS = 200
NEXT_STEPS = """Three things to try next:
  make review        Watch the cases beside their gestures in a browser, and correct them.
  make audit         Check whether the results hold across sites and groups, and whether they expose anyone.
  make manuscript    Write the tables, the figures and a draft of the Methods and Results.
"""


def init(folder: Path) -> None:
    """Make an empty workspace, with git and DVC set up."""
    surgest.init_workspace(folder)
    logger.info("Put cases.csv, videos and annotations in %s, then run `dvc repro` in %s", folder / "data/raw", folder)


def simulate(**options: Any) -> None:
    """Fill a workspace with a simulated cohort."""
    logger.info("The simulated cohort is ready; run `dvc repro` in %s", surgest.simulate_cohort(**options).resolve())


def import_(**options: Any) -> None:
    """Fill a workspace from a public data set, and set its params."""
    logger.info("The cohort is ready; run `dvc repro` in %s", surgest.import_cohort(**options).resolve())


def run() -> int:
    """Run the pipeline in this folder as `dvc repro` does, but sooner, and with the time that is left."""
    with garbage_collection_paused():
        from surgest.commands.run import run_pipeline
        from surgest.workspace.paths import Workspace

    workspace = Workspace(Path.cwd())
    if not (status := run_pipeline(workspace)):
        _print(f"\nThe report is at {workspace.report}\n\n{NEXT_STEPS}")
    return status


def analyze(**options: Any) -> None:
    """Write each video's timeline, probabilities, features, outcome and page."""
    with garbage_collection_paused():
        analyze_videos = surgest.analyze_videos
    _print("".join(f"{folder / 'index.html'}\n" for folder in analyze_videos(**options)))


def deidentify(**options: Any) -> None:
    """Copy videos under pseudonyms, keeping only what is shown to be the inside of the body."""
    with garbage_collection_paused():
        from surgest.video.deidentification.files import SHARED_VIDEO

        deidentify_videos = surgest.deidentify_videos
    _print("".join(f"{folder / SHARED_VIDEO}\n" for folder in deidentify_videos(**options)))


def validate(**options: Any) -> None:
    """Score a frozen model on a cohort that it never saw. Nothing is trained."""
    with garbage_collection_paused():
        validate_model = surgest.validate_model
    validate_model(**options)
    logger.info("Of these files, only %s is free of cases and small cells.", options["out"] / "summary.json")
    _print(f"{options['out'] / 'index.html'}\n")


def combine(**options: Any) -> None:
    """Pool the summaries of one model's validations by random effects."""
    surgest.combine_validations(**options)
    _print(f"{options['out'] / 'index.html'}\n")


def review(**options: Any) -> None:
    """Serve the page on which cases are watched and corrected."""
    surgest.serve_review(announce=_announce, **options)


def ui(**options: Any) -> None:
    """Serve MLflow's pages of the workspace's runs and registered models, to you alone."""
    from surgest.commands.ui import serve_registry

    serve_registry(announce=_announce, **options)


def _announce(address: str) -> None:
    print(address, flush=True)
    logger.info("Open this address in a browser on this machine. Ctrl+C stops it.")


def watch(**options: Any) -> None:
    """Recognise gestures live, and print them as JSON lines."""
    for event in surgest.watch_source(**options):
        print(json.dumps(event), flush=True)


def report(**options: Any) -> None:
    """Copy the workspace's reports to hand on, under pseudonyms if asked."""
    _print(f"{surgest.export_reports(**options)}\n")


def manuscript(**options: Any) -> None:
    """Write the tables, the figures, a draft of the Methods and Results, and the TRIPOD+AI checklist."""
    with garbage_collection_paused():
        write_manuscript = surgest.write_manuscript
    _print(f"{write_manuscript(**options).absolute()}\n")


def frames(**options: Any) -> None:
    """Write the pictures on the sampling grid, at display size."""
    logger.info("Wrote %d pictures to %s", surgest.write_frames(**options), options["out"])


def convert(taxonomy: str | None = None, **options: Any) -> None:
    """Print any annotation file as timeline CSV, or as a file for ELAN, BORIS, Label Studio or a player."""
    _print(surgest.convert_annotation(taxonomy=_taxonomy(taxonomy), **options))


def plan(as_json: bool = False, **options: Any) -> None:
    """Print how many cases, events and surgeons a study needs, before anyone annotates."""
    from surgest.outcomes.sample_size.plan import PlannedStudy

    planned = surgest.plan_study(**options)
    _print(json.dumps(planned, indent=2) + "\n" if as_json else PlannedStudy(**planned).as_text())


def doctor(folder: Path = Path(), **options: Any) -> None:
    """Check a workspace and show its labels on its videos; or print a case table for a folder of videos."""
    from surgest.cohort.paths import case_table_in

    is_workspace = (folder / "params.yaml").is_file()
    if is_workspace and case_table_in(folder / "data/raw"):
        _print(f"{surgest.check_workspace(folder, **options)}\n")
    else:
        videos = folder / "data/raw" if is_workspace else folder
        _print_table(surgest.draft_cases(videos))
        logger.info("Save this table as %s.", videos / "cases.csv")


def check_gpu(**options: Any) -> int:
    """Train and predict with every model on the GPU, and compare with the CPU."""
    from surgest.commands.check_gpu import AGREES, check_gpu

    table = check_gpu(**options)
    _print(table.dropna(axis=1, how="all").to_string(na_rep="-", float_format="{:.3f}".format) + "\n")
    return int((table["result"] != AGREES).any())


def segment(probabilities: Path, **options: Any) -> None:
    """Print the change-point timeline of a probability CSV."""
    from surgest.annotations.timeline_csv import timeline_csv

    _print(timeline_csv(surgest.segment_probabilities(surgest.read_probabilities(probabilities), **options)))


def score(truth: Path, predicted: Path, taxonomy: str | None = None, **options: Any) -> None:
    """Print accuracy, Edit and F1 of predicted timelines, as JSON."""
    from surgest.commands.convert import read_timeline_pair

    chosen = _taxonomy(taxonomy)
    scores = surgest.score_timelines(*read_timeline_pair(truth, predicted, chosen), taxonomy=chosen, **options)
    _print(json.dumps(scores, indent=2) + "\n")


def features(timelines: Path, taxonomy: str | None = None, **options: Any) -> None:
    """Print the feature table of a timeline CSV, one row for each case."""
    from surgest.commands.convert import read_plain_timelines
    from surgest.features.table import with_landmark, with_mixed_origins, without_unfamiliar

    chosen = _taxonomy(taxonomy)
    by_case = read_plain_timelines(timelines, chosen)
    table = without_unfamiliar(surgest.feature_table(by_case, chosen, **options), by_case)
    table = with_landmark(table, by_case, chosen, options.get("first_s"))
    _print_table(with_mixed_origins(table, by_case).reset_index())


def outcomes(taxonomy: str | None = None, during_case: str | None = None, **options: Any) -> None:
    """Cross-validate outcome models on a table of cases and features, and test each feature."""
    for name in {"levels", "models"} & options.keys():
        options[name] = [each.strip() for each in options[name].split(",")]
    timed = None if during_case is None else during_case == "yes"
    surgest.study_outcome(taxonomy=_taxonomy(taxonomy), during_case=timed, **options)
    _print(f"{options['out'] / 'index.html'}\n")


def style_sample(**options: Any) -> None:
    """Print gesture sequences in a surgeon's manner."""
    _print_table(surgest.sample_style(**_with_start(**options)))


def style_forecast(**options: Any) -> None:
    """Print the chances of the next gestures after a given start."""
    _print_table(surgest.forecast_gestures(**_with_start(**options)))


def _with_start(timeline: Path | None = None, **options: Any) -> dict[str, Any]:
    if timeline:
        from surgest.commands.style import read_start

        options["start"] = read_start(timeline, options.get("model", "."))
    return options


def style_similar(**options: Any) -> None:
    """Print the other surgeons, the most similar first."""
    _print_table(surgest.similar_surgeons(**options))


def style_export(**options: Any) -> None:
    """Write the style model without its surgeons' names and vectors."""
    logger.info("Wrote %s, which names no surgeon.", surgest.export_style(**options))


def promote(**options: Any) -> int:
    """Make the workspace's models champions, where their gates pass."""
    promotion = surgest.promote_models(**options)
    _print(str(promotion))
    for name, version in promotion.promoted.items():
        logger.info("Version %d is the champion of %s.", version, name)
    if promotion.refused:
        remedy = "`--waive GATE REASON` overrides one gate and `--force REASON` all, on the record"
        logger.error("Refused: %s. %s.", ", ".join(promotion.refused), remedy)
    return 1 if promotion.refused else 0


def rollback(**options: Any) -> None:
    """Undo the latest promotion."""
    for name, version in surgest.roll_back(**options).items():
        logger.info("%s is the champion of %s.", f"Version {version}" if version else "No version", name)


def export(**options: Any) -> None:
    """Write one bundle with which `analyze` runs on another machine."""
    _print(f"{surgest.export_bundle(**options)}\n")


def withdraw(**options: Any) -> int:
    """Remove a patient's cases from the workspace, with their cached and versioned copies."""
    _print(str(surgest.withdraw_cases(**options)))
    if not options.get("confirmed"):
        logger.warning("Nothing has been removed yet. It cannot be undone: to go ahead, add --yes.")
        return 1
    logger.info("Now run `dvc repro`, and see to the models and places above.")
    return 0


def upgrade(**options: Any) -> int:
    """Bring a workspace's params, dvc.yaml and Makefile up to date, keeping your edits, and show what will rerun."""
    done = surgest.upgrade_workspace(**options)
    _print(str(done))
    if options.get("dry_run"):
        logger.info("Nothing has been changed, since this is a dry run.")
        return 1 if done.conflicts else 0
    for name in done.conflicts:
        logger.warning(
            "%s is unchanged. The new version is in %s.new: mend it, also wherever it has <<<<<<<, "
            "move it over %s, and run `surgest upgrade --resolved`.",
            *[name] * 3,
        )
    if done.updated:
        logger.info("Updated %s. Run `dvc repro`, and commit what `git status` shows.", ", ".join(done.updated))
    return 1 if done.conflicts else 0


def stage(name: str, models: Sequence[str] = ()) -> None:
    """Run one stage in this folder; `dvc repro` and make call this."""
    with garbage_collection_paused():
        from surgest.stages.runner import run_stage
        from surgest.workspace.paths import Workspace

    run_stage(name, Workspace("."), models)


def _taxonomy(name_or_file: str | None) -> "Taxonomy | None":
    if name_or_file is None:
        return None
    if not name_or_file.endswith((".yaml", ".yml")):
        return surgest.Taxonomy.named(name_or_file)
    from surgest.workspace.params import Params

    return Params.read(Path(name_or_file)).taxonomy


def _print_table(table: "pd.DataFrame") -> None:
    from surgest.storage.user_files.sheets import to_csv

    # A wide table's text would take several times the memory of its numbers.
    for start in range(0, max(1, len(table)), PRINTED_ROWS):
        _print(to_csv(table.iloc[start : start + PRINTED_ROWS], header=not start))


def _print(text: str) -> None:
    """Write to standard output in UTF-8 whatever the locale, since the other commands read that."""
    sys.stdout.buffer.write(text.encode(errors="surrogateescape"))

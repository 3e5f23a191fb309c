"""The commands' arguments."""

import argparse
from collections.abc import Callable
from functools import partial
from importlib.metadata import version
from pathlib import Path
from typing import Any

from surgest.cli import commands

CROP_HELP = "left, right, top or bottom; or x,y,width,height in pixels or shares"
KEY_HELP = "of the pseudonyms (default: one that is made for this user)"
TAXONOMY_HELP = "dissection, jigsaws, sar-rarp50, or a params.yaml (default: the labels seen)"


def build_parser() -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser("surgest", description="From operating videos to gesture timelines and outcomes.")
    parser.add_argument("--version", action="version", version=f"surgest {version('surgest')}")
    subparsers = parser.add_subparsers(metavar="COMMAND", required=True)

    command = partial(_command, subparsers)
    command("init", commands.init).add_argument("folder", metavar="DIR", type=Path, help="the new workspace")

    add = command("simulate", commands.simulate).add_argument
    add("--into", metavar="DIR", type=Path, required=True, help="the workspace, made if need be")
    add("--surgeons", metavar="N", type=int, help="dealt to four sites in turn (default 12)")
    add("--cases-per-surgeon", metavar="N", type=int, help="default 5")
    add("--duration-s", metavar="S", type=float, help="a case's usual length in seconds (default 50)")
    add("--effect", metavar="E", type=float, help="how strongly gestures bear on the outcomes; 0 is none (default 1)")
    add("--no-video", dest="video", action="store_false", help="write annotations and outcomes only")
    add("--sensors", action="store_true", help="write the instruments' kinematics too, and recognise from them")
    add("--hand-held", action="store_true", help="film through a round scope that sways, zooms and rolls")
    add("--operation-s", metavar="S", type=float, help="film whole operations so long, with phases around the step")
    add("--seed", type=int, help="default 0")
    add("--if-untouched", action="store_true", help="refuse if params.yaml was changed in any way, as `make run` does")

    add = command("import", commands.import_).add_argument
    add("kind", metavar="KIND", help="cholec80, jigsaws, socal, multibypass140 or sar-rarp50")
    add("source", metavar="SRC", type=Path, help="your download, in the publisher's layout")
    add("--into", metavar="DIR", type=Path, required=True, help="the workspace, made if need be")
    add("--task", metavar="T", help="one of JIGSAWS's, such as Suturing (default: all); or the phase to study")
    add("--inputs", choices=["video", "kinematics", "both"], help="what JIGSAWS's recogniser reads (default video)")
    add("--tracks", action="store_true", help="SOCAL's tools as tracks of their own, in place of labels for their sets")
    add("--in-place", action="store_true", help="leave the videos where they are")

    command("run", commands.run)

    add = command("analyze", commands.analyze).add_argument
    add("videos", metavar="VIDEO", type=Path, nargs="+", help="or the sensor table of a case that has no video")
    add("--out", metavar="DIR", type=Path, required=True, help="gets one folder for each video")
    add("--model", metavar="REF", help="a bundle, an alias such as champion, or a workspace (default: this folder)")
    add("--window", metavar="W", help="such as 12:30-23:10, or a phase; join several with | (default: the step)")
    add(
        "--out-of-body",
        metavar="W",
        help="the times outside the body, which are not analysed: proposed, none, or yours",
    )
    add("--site", metavar="NAME", help="crop as params.yaml says for this site")
    add("--covariates", metavar="TABLE.csv", type=Path, help="a row for each video, if the outcome model takes any")
    add("--sensors", metavar="TABLE", action="append", help="once for each video, in their order")
    add("--sensors-offset", dest="sensors_offset_s", metavar="S", type=float, help="the video's time at a table's 0")
    add("--length-unit", choices=["m", "cm", "mm"], help="of the tables' positions (default: the cohort's)")
    add("--tracks", metavar="FILE", action="append", help="once for each video; join several files with |")
    add("--replace", action="store_true", help="overwrite the results of another recording that has the same name")
    _add_video_options(add)
    _add_sharing_options(add, "name cases by pseudonyms, and add the copy of each video that `deidentify` makes")
    _add_copy_options(add)

    add = command("deidentify", commands.deidentify).add_argument
    add("videos", metavar="VIDEO", type=Path, nargs="+", help="each is a recording of its own")
    add("--out", metavar="DIR", type=Path, required=True, help="gets one folder for each video")
    add("--key", metavar="FILE", type=Path, help=KEY_HELP)
    _add_copy_options(add)
    _add_video_options(add)

    add = command("validate", commands.validate).add_argument
    add("cohort", metavar="COHORT", type=Path, help="a workspace that need not have run, a case table or a plain table")
    add("--model", metavar="REF", help="a bundle, an alias, a workspace (default: this folder) or a table's study")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    add("--attribute", dest="attributes", metavar="COLUMN", action="append", help="for subgroups; may be repeated")

    add = command("combine", commands.combine).add_argument
    add("validations", metavar="DIR", type=Path, nargs="+", help="holds a summary.json, or is one; names its cohort")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")

    add = command("review", commands.review).add_argument
    add("folder", metavar="DIR", type=Path, nargs="?", default=Path(), help="a workspace, or the output of analyze")
    add("--port", type=int, help="default: a free one")

    add = command("ui", commands.ui).add_argument
    add("folder", metavar="DIR", type=Path, nargs="?", default=Path(), help="a workspace (default: this folder)")
    add("--port", type=int, help="default: a free one")

    add = command("watch", commands.watch).add_argument
    add("source", metavar="SOURCE", help="a file, a named pipe, - for standard input, or a device such as /dev/video0")
    add("--model", metavar="REF", help="a bundle or a workspace (default: this folder)")
    add("--site", metavar="NAME", help="crop as params.yaml says for this site")
    add("--crop", metavar="C", help=CROP_HELP)
    add("--flag", action="store_true", help="report running features outside the range of good outcomes")
    add("--no-wait", dest="real_time", action="store_false", help="read a file as fast as it can be")

    add = command("report", commands.report).add_argument
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    _add_sharing_options(add, "replace the names of cases, surgeons and sites by pseudonyms")

    add = command("manuscript", commands.manuscript).add_argument
    add("--out", metavar="DIR", type=Path, help="default reports/manuscript")

    add = command("frames", commands.frames).add_argument
    add("parts", metavar="VIDEO", type=Path, nargs="+", help="several are the parts of one recording")
    add("--fps", dest="rate_hz", metavar="R", type=float, required=True, help="samples a second")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    _add_video_options(add)

    add = command("convert", commands.convert).add_argument
    add("path", metavar="FILE", type=Path, help="an annotation file")
    add("--track", metavar="NAME", action="append", help="a tier, observation, subject, task or case; may be repeated")
    add("--fps", metavar="R", type=float, help="at which its frame numbers count")
    add("--first-frame", type=int, choices=[0, 1], help="the number of a spreadsheet's first frame (default 0)")
    add("--unit", choices=["s", "ms", "min", "mm.ss", "frames"], help="of a spreadsheet's bare numbers (default s)")
    add("--format", metavar="F", help="such as spreadsheet, elan or cholec80 (default: by its content)")
    add("--video", metavar="FILE", type=Path, action="append", help="times its frames; repeat it for each part")
    add("--taxonomy", metavar="T", help=TAXONOMY_HELP)
    add("--to", metavar="F", help="a format to write, such as elan, boris, label-studio or webvtt (default csv)")
    add("--to-fps", metavar="R", type=float, help="the rate of the Label Studio project that it is for")

    _add_plan_options(command("plan", commands.plan).add_argument)

    add = command("doctor", commands.doctor).add_argument
    add("folder", metavar="DIR", type=Path, nargs="?", default=Path(), help="default: this folder")
    add("--case", dest="cases", metavar="ID", action="append", help="show this case; may be repeated")

    add = command("segment", commands.segment).add_argument
    add("probabilities", metavar="PROBABILITIES.csv", type=Path, help="as `analyze` writes it")
    add("--penalty", metavar="P", type=float, help="higher gives fewer gestures (default 0.5, the paper's)")
    add("--gamma", metavar="G", type=float, help="of the RBF kernel (default: the median heuristic)")

    add = command("score", commands.score).add_argument
    add("truth", metavar="TRUTH", type=Path, help="the annotated timelines")
    add("predicted", metavar="PREDICTED", type=Path, help="the predicted timelines")
    add("--fps", dest="rate_hz", metavar="R", type=float, required=True, help="samples a second")
    add("--pooled", action="store_true", help="pool the cases' counts (default: the mean of cases)")
    add("--taxonomy", metavar="T", help=TAXONOMY_HELP)

    add = command("features", commands.features).add_argument
    add("timelines", metavar="TIMELINES.csv", type=Path, help="of one case or of several")
    add("--taxonomy", metavar="T", help=TAXONOMY_HELP)
    add("--first-s", metavar="N", type=float, help="count only each case's first N seconds, for a landmark analysis")

    add = command("outcomes", commands.outcomes).add_argument
    add("table", metavar="TABLE.csv", type=Path, help="case_id, site, surgeon, the outcome, and features")
    add("--outcome", metavar="COLUMN", required=True, help="yes or no, a number, a time, or a grade")
    add("--kind", help="of outcome, as in params.yaml (default: what its cells and the next three options show)")
    add("--event", metavar="COLUMN", help="the outcome is a time, and this is 1 where the event was seen")
    add("--horizon", metavar="TIME", type=float, help="at which to predict and calibrate (default: about the median)")
    add("--levels", metavar="A,B,C", help="the outcome is ordinal, with these levels from lowest to highest")
    add("--primary", metavar="FEATURE", action="append", help="named beforehand, for effects.csv; may be repeated")
    add("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    add(
        "--better",
        choices=["higher", "lower"],
        help="which is the good outcome; yes and a longer time are higher (default: neither)",
    )
    add("--covariate", dest="covariates", metavar="COLUMN", action="append", help="a clinical column; may be repeated")
    add("--use-covariates", action="store_true", help="the model takes the covariates too")
    add("--family", dest="families", metavar="NAME", action="append", help="limit the model to families of features")
    add("--ignore", metavar="COLUMN", action="append", help="no feature, such as another outcome; may be repeated")
    add(
        "--feature",
        dest="features",
        metavar="COLUMN",
        action="append",
        help="your own, beside surgest's; may be repeated",
    )
    add("--models", metavar="A,B", help="of linear, boosting and transformer (default linear,boosting)")
    add("--during-case", choices=["yes", "no"], help="whether the times are seconds from the case's start")
    add("--length", metavar="COLUMN", help="the case's length (default: span_s, or a name like it)")
    add("--taxonomy", metavar="T", help="names the gestures: " + TAXONOMY_HELP)
    add("--protocol", choices=["grouped", "paper"], help="paper lets test surgeons train (default grouped)")
    add("--seed", type=int, help="default 0")

    add = command("promote", commands.promote).add_argument
    add("name", metavar="NAME", nargs="?", default=None, help="such as surgest-segmenter (default: all)")
    add("--waive", nargs=2, metavar=("GATE", "REASON"), action="append", help="go ahead though this gate refuses")
    add("--force", metavar="REASON", help="go ahead though any gate refuses")
    add("--reason", metavar="TEXT", help="for the record")

    add = command("rollback", commands.rollback).add_argument
    add("name", metavar="NAME", nargs="?", default=None, help="undo the latest promotion of this model")
    add("--reason", metavar="TEXT", help="for the record")

    add = command("export", commands.export).add_argument
    add("--out", metavar="FILE", type=Path, help="default bundle.zip")
    add("--model", metavar="REF", help="an alias or a workspace (default: champion, or the latest if there is none)")
    add(
        "--fingerprints",
        action=argparse.BooleanOptionalAction,
        help="let `validate`, and anyone else who holds a video, tell whether it trained the models (default: no)",
    )
    add("--waive", nargs=2, metavar=("GATE", "REASON"), action="append", help="go ahead though `privacy` refuses")

    add = command("check-gpu", commands.check_gpu).add_argument
    add("--small", action="store_true", help="with tiny models; with no GPU, it compares the CPU with itself")

    add = command("withdraw", commands.withdraw).add_argument
    add("case_ids", metavar="CASE_ID", nargs="+", help="the other cases of the same patient go too")
    add("--yes", dest="confirmed", action="store_true", help="do it (default: only say what would go)")

    add = command("upgrade", commands.upgrade).add_argument
    add("workspace", metavar="DIR", type=Path, nargs="?", default=Path(), help="default: this folder")
    add("--dry-run", action="store_true", help="only say what would change and what would rerun")
    add("--resolved", action="store_true", help="you have merged the files that had conflicts; take them as they are")

    about = "Sample, forecast and compare with the style model."
    _add_style(subparsers.add_parser("style", help=about, description=about))

    add = command("stage", commands.stage).add_argument
    add("name", metavar="NAME", help="as dvc.yaml or the Makefile gives it")
    add("models", metavar="MODEL", nargs="*", help="for the stages that train, predict or search")
    return parser


def _add_video_options(add: Callable[..., Any]) -> None:
    add("--crop", metavar="C", help=CROP_HELP)
    add("--allow-cut-short", action="store_true", help="use what can be decoded of a file that is cut short")


def _add_sharing_options(add: Callable[..., Any], effect: str) -> None:
    add("--deidentify", action="store_true", help=effect)
    add("--key", metavar="FILE", type=Path, help=KEY_HELP)


def _add_copy_options(add: Callable[..., Any]) -> None:
    add("--blank-times", metavar="W", help="further times to be black in the copy, such as 0:00-0:30|58:00-60:00")
    add("--blank-region", dest="blank_regions", metavar="C", action="append", help="black too; written as --crop is")
    add("--keep-times", metavar="W", help="for one video that cannot be judged: the times that you vouch for")


def _add_plan_options(add: Callable[..., Any]) -> None:
    add("--kind", help="of outcome: binary (the default), continuous, ordinal or time_to_event")
    add("--event-share", metavar="P", type=float, help="of cases with the event, or whose event is seen (default 0.3)")
    add("--level-shares", metavar="P,P,...", type=_shares, help="of an ordinal outcome (default: four equal ones)")
    add("--auc", metavar="A", type=float, help="expected of a binary outcome's model (default 0.7)")
    add("--c-index", metavar="C", type=float, help="the same for a time to event or an ordinal outcome (default 0.7)")
    add("--r-squared", metavar="R2", type=float, help="the same for a continuous outcome (default 0.15)")
    add("--parameters", metavar="N", type=int, help="that the model may choose from (default 10)")
    add("--ratio", metavar="R", type=float, help="the odds or hazard ratio for one SD of a feature (default 1.5)")
    add("--difference", metavar="D", type=float, help="the same for a continuous outcome, in its SDs (default 0.3)")
    add("--cases-per-surgeon", metavar="N", type=int, help="default 20")
    add("--icc", metavar="R", type=float, help="the outcome's share of variance between surgeons (default 0.05)")
    add("--feature-icc", metavar="R", type=float, help="the same for the feature (default 0.5)")
    add("--power", metavar="P", type=float, help="default 0.8")
    add("--alpha", metavar="A", type=float, help="two-sided, for all primary features together (default 0.05)")
    add("--primary-features", metavar="N", type=int, help="how many will be tested (default 1)")
    add("--json", dest="as_json", action="store_true", help="print JSON (default: a table and its assumptions)")


def _add_style(parser: argparse.ArgumentParser) -> None:
    command = partial(_command, parser.add_subparsers(metavar="ACTION", required=True))
    sample, forecast = command("sample", commands.style_sample), command("forecast", commands.style_forecast)
    similar, export = command("similar", commands.style_similar), command("export", commands.style_export)
    for each in (sample, forecast):
        either = each.add_mutually_exclusive_group()
        either.add_argument("--start", metavar="LABELS", type=_labels, help="the gestures so far, such as G1,G5,G8")
        either.add_argument("--timeline", metavar="FILE", type=Path, help="the same as a timeline CSV")
        each.add_argument("--video", metavar="FILE", type=Path, help="the timeline's video, seen as its gestures end")
    sample.add_argument("--keep", metavar="N", type=int, help="of the timeline's gestures; the rest are drawn anew")
    for add in (sample.add_argument, forecast.add_argument):
        add("--surgeon", metavar="NAME", help="default: anyone")
        add("--task", metavar="T", help="needed if the model knows several")
    sample.add_argument("--count", metavar="N", type=int, help="sequences (default 5)")
    sample.add_argument("--max-gestures", metavar="N", type=int, help="in one sequence (default 500)")
    sample.add_argument("--seed", type=int, help="default 0")
    similar.add_argument("--surgeon", metavar="NAME", required=True, help="with whom the others are compared")
    export.add_argument("--out", metavar="DIR", type=Path, required=True, help="the folder to write")
    export.add_argument(
        "--waive", nargs=2, metavar=("GATE", "REASON"), action="append", help="go ahead though `privacy` refuses"
    )
    for add in (sample.add_argument, forecast.add_argument, similar.add_argument, export.add_argument):
        add("--model", metavar="REF", help="a trained workspace, or an exported folder (default: this folder)")


def _command(subparsers: Any, name: str, run: Callable[..., int | None]) -> argparse.ArgumentParser:
    # No abbreviations: a later flag could make one ambiguous, and so break a script.
    added = subparsers.add_parser(
        name, help=run.__doc__, description=run.__doc__, allow_abbrev=False, argument_default=argparse.SUPPRESS
    )
    added.set_defaults(run=run)
    return added


def _shares(text: str) -> list[float]:
    try:
        return [float(share) for share in text.split(",")]
    except ValueError:
        raise argparse.ArgumentTypeError(
            f"must be numbers with commas between, such as 0.5,0.3,0.2 (got {text})"
        ) from None


def _labels(text: str) -> list[str]:
    """Return the labels in a list. A display name may hold a comma, so | separates them where it occurs."""
    return [label.strip() for label in text.split("|" if "|" in text else ",") if label.strip()]

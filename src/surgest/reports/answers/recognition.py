"""How well gestures and phases are recognised, and whether predicted timelines can stand in for annotated ones."""

from collections.abc import Mapping, Sequence

from surgest.core.wording import counted
from surgest.rendering.answer import INTERVALS, Answer, Metrics, lies_above
from surgest.rendering.formatting import figure_of, joined, number, percent

SHOWN_GESTURES = 2


def recognition_answer(
    metrics: Metrics, live: Metrics, raters: Metrics, names: Mapping[str, str], reads: Sequence[str], split_by: str
) -> Answer:
    """`metrics` are one recogniser's, and `names` the gestures'."""
    source = joined(reads) + (" alone" if len(reads) == 1 else "")
    aucs = {label: auc for label, auc in metrics["class_auc"].items() if auc is not None}
    hardest = [f"“{names[label]}”" for label in sorted(aucs, key=aucs.__getitem__)[:SHOWN_GESTURES]]
    details = [
        f"Over {counted(metrics['cases'], 'annotated video')}, its accuracy is {figure_of(metrics, 'accuracy', 1)}."
        + (f" It is weakest at {joined(hardest)}." if len(aucs) > SHOWN_GESTURES else "")
    ]
    if live:
        details.append(f"When it must answer live, it is right {percent(live['at_once']['accuracy'])} of the time.")
    yardstick = (
        f"Always naming the commonest gesture is right {percent(metrics['commonest_label']['accuracy'])} of the time."
    )
    if second := raters.get("scores", {}).get("second_rater"):
        yardstick += f" A second rater agrees with the first {percent(second['accuracy'])} of the time."
    return Answer(
        f"From {source}, the model names the right gesture {percent(metrics['accuracy'])} of the time, for a "
        f"{split_by} that it has not seen.",
        details,
        f"{yardstick} {INTERVALS}",
        "Watch a few cases beside their predicted gestures with `make review`. To learn whether annotating more "
        "would help, run `make audit-scaling`.",
    )


def phase_answer(metrics: Metrics) -> Answer:
    details = []
    if windows := metrics["windows"]:
        start, end = (number(windows[edge]["median_size"], 1) for edge in ("start_error_s", "end_error_s"))
        details.append(
            f"It missed the step under study in {windows['missed']} of {counted(windows['cases'], 'case')}. Where it "
            f"found the step, the start was off by a median of {start} s, and the end by {end} s."
        )
    return Answer(
        f"In {counted(metrics['cases'], 'annotated operation')}, a model that had not learned from the case named "
        f"the right phase {percent(metrics['accuracy'])} of the time.",
        details,
        f"Always naming the commonest phase is right {percent(metrics['commonest_label']['accuracy'])} of the time.",
        "The page on phases lists the cases whose step is absent, repeated or uncertain. Check them with `make "
        "review`.",
    )


def compare_answer(metrics: Metrics) -> Answer:
    first, *_ = variants = metrics["variants"]
    better = [name for name, figures in variants.items() if lies_above(figures, "auc_gain", 0)]
    return Answer(
        f"These variants do better than the first: {'; '.join(better)}."
        if better
        else "No variant is shown to do better than the first.",
        [f"The first, {first}, has an AUC of {figure_of(variants[first], 'auc', 3)}."],
        f"An AUC of 0.5 is guessing, and 1 is always right. {INTERVALS}",
        "To use a variant, set it under `frame_model` in params.yaml. Then judge it on held-out cases, since its "
        "cross-validated figures include the videos by which you chose it.",
    )

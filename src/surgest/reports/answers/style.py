"""What the style model foresees, and what training it privately costs."""

from surgest.rendering.answer import INTERVALS, Answer, Metrics, lies_above
from surgest.rendering.formatting import figure_of, number, percent

TOP1 = "next_gesture_top1"


def style_answer(metrics: Metrics) -> Answer:
    if "skipped" in metrics:
        return Answer(f"No style model was trained: {metrics['skipped']}.")
    better, baselines = metrics["beats_every_baseline"], metrics["baselines"]
    details = []
    if "surgeon" in (closer := metrics["closer_to_own"]):
        follows = "do" if lies_above(closer, "surgeon", 0.5) else "are not shown to"
        details.append(f"The sequences that it makes up in a surgeon's manner {follows} resemble that surgeon's most.")
    if "without_pictures" in metrics:
        details.append(
            "It also sees the last second of video, which counting does not. Without that, it foresees "
            f"{percent(metrics['without_pictures'][TOP1])}."
        )
    return Answer(
        f"The style model foresees {percent(metrics[TOP1])} of next gestures. Its forecasts are "
        f"{'' if better else 'not shown to be '}better than those from counting which gesture follows which.",
        details,
        f"Counting foresees up to {percent(max(each[TOP1] for each in baselines.values()))}, and always naming the "
        f"commonest gesture {percent(baselines['majority'][TOP1])}. Forecasts are compared by the chance that they "
        "gave to what really came next.",
        "Draw sequences in a surgeon's manner with `surgest style sample`."
        if better
        else "Draw no conclusion about a surgeon's style from this model. More annotated cases of each may help.",
    )


def epsilon_answer(metrics: Metrics) -> Answer:
    if "skipped" in metrics:
        return Answer(f"The cost of private training cannot be measured: {metrics['skipped']}.")
    first, *_, last = metrics["points"]
    attacks = [figure_of(point["attack"]["reference_models"], "auc") for point in (first, last)]
    attacked = f"An attacker who asks whether a case was used gets an AUC of {attacks[0]}, against {attacks[1]}."
    return Answer(
        f"At the strongest protection tried, epsilon {first['epsilon']:g}, the style model foresees "
        f"{percent(first['utility'][TOP1])} of next gestures, against {percent(last['utility'][TOP1])} with none.",
        [attacked if metrics["controls"]["passed"] else "A control of the attack failed, so its figures say nothing."],
        "Private training adds noise, so that no one patient changes the model much; a lower epsilon adds more. "
        f"Counting pairs of gestures foresees {percent(metrics['baselines']['bigram'][TOP1])}, and an attacker who "
        f"guesses gets an AUC of {number(0.5)}. {INTERVALS}",
        "If the style model is to leave your group, set `style.private.epsilon` in params.yaml to the lowest value "
        "whose forecasts you can still use.",
        not metrics["controls"]["passed"],
    )

"""Whether the models, or what is made of the cases, expose anyone."""

from surgest.privacy.verdicts import DETECTED, NONE_DETECTED
from surgest.recognition import registry
from surgest.rendering.answer import Answer, Metrics
from surgest.rendering.formatting import in_sentence, joined, percent

MODELS = registry.TITLES | {"style": "Style model", "outcome": "Outcome model"}


def privacy_answer(metrics: Metrics) -> Answer:
    models = metrics["models"]
    leaking = [f"the {in_sentence(MODELS[name])}" for name, model in models.items() if model["verdict"] == DETECTED]
    details = []
    if metrics["verdict"] == DETECTED:
        verdict = f"Membership detected: an attacker can tell which cases trained {joined(leaking)}."
        details.append(
            "Someone who has such a model and a case's data can tell, better than by guessing, whether the model "
            "learned from that case or from its surgeon."
        )
    elif metrics["verdict"] == NONE_DETECTED:
        verdict = "No leak of membership was detected, with as much power as this cohort allows."
        details.append(
            "These attacks could not tell which cases trained a model. That does not make the models anonymous."
        )
    else:
        cause = metrics.get("skipped", "one of its own controls failed")
        verdict = f"The audit is inconclusive, since {cause}."
        if leaking:
            details.append(f"Even so, an attacker can tell which cases trained {joined(leaking)}.")
    if left_out := [f"the {in_sentence(MODELS[name])}" for name in metrics.get("not_audited", ())]:
        details.append(f"The audit did not cover {joined(left_out)}.")
    attacks = metrics["reidentification"].values()
    yardstick = "An attack's AUC is 0.5 when it guesses, and 1 when it is always right."
    if successful := [each for each in attacks if each["above_chance"]]:
        best = max(successful, key=lambda each: each["accuracy"])
        details.append(
            f"A case with no name on it gives its surgeon away {percent(100 * best['accuracy'])} of the time."
        )
        yardstick += (
            f" Guessing names the right one of {best['surgeons']} surgeons {percent(100 * best['chance'])} of the time."
        )
        if best["chance_given_site"] > best["chance"]:
            yardstick += (
                f" Someone who knows the site guesses rightly {percent(100 * best['chance_given_site'])} of the time."
            )
    elif attacks:
        details.append("No attack is shown to name a case's surgeon better than guessing does.")
    return Answer(
        verdict,
        details,
        yardstick,
        "Treat models, timelines and reports as personal data, and keep them as you keep the videos. Before a model "
        "leaves, apply one of the remedies that the privacy page lists, and run `make audit-privacy` again.",
        metrics["verdict"] != NONE_DETECTED or bool(successful),
    )

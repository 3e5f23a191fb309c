"""What more cases would bring."""

from markupsafe import Markup

from surgest.recognition.registry import TITLES
from surgest.rendering.answer import INTERVALS, Answer, Metrics
from surgest.rendering.formatting import MEASURES, between, has_interval, in_sentence, named, number

# A curve's trend is told in the first of these measures that it has.
LEADS = ("accuracy", "auc", "spearman", "c_index")


def scaling_answer(metrics: Metrics) -> Answer:
    drawn = {
        kind: {name: each for name, each in own.items() if "points" in each} for kind, own in metrics["curves"].items()
    }
    if not any(drawn.values()):
        return Answer(
            "There are too few cases to say what more would bring.",
            next_step="Annotate at least eight videos, and run `make audit-scaling` again.",
        )
    name = metrics["site_recogniser"]
    chosen, moving = (
        drawn["recognisers"].get(name),
        {site: own for site, own in drawn["sites"].items() if _direction(own)},
    )
    details: list[str] = [f"For the {in_sentence(TITLES[name])}, {trend(chosen)}"] if chosen else []
    details += [
        Markup("At {}, {}").format(named(site, "site"), trend(own, "of its own cases")) for site, own in moving.items()
    ]
    if drawn["sites"] and not moving:
        details.append("At no site are its own cases shown to change the accuracy.")
    details += [f"For {outcome}, {trend(own)}" for outcome, own in drawn["outcomes"].items()]
    if chosen and _direction(chosen) > 0:
        verdict = "Recognition was still improving as cases were added, so annotating more is likely to help."
        next_step = "Annotate more videos with `make review`, first those of new surgeons and sites."
    else:
        verdict = "This audit cannot tell whether annotating more videos would improve recognition."
        next_step = "Run it again once the cohort has grown. `surgest plan` says how many cases an outcome study needs."
    return Answer(
        verdict,
        details,
        f"A change counts only if its interval excludes 0, since a small test set moves by chance. {INTERVALS}",
        next_step,
    )


def trend(curve: Metrics, unit: str = "cases") -> str:
    """The rest of a sentence on what the last cases brought."""
    gain, last = curve["gain"], curve["points"][-1]
    before, lead = curve["points"][gain["since"]], next(name for name in LEADS if name in last)
    decimals, measure = 1 if lead == "accuracy" else 2, in_sentence(MEASURES[lead])
    going = f"going from {number(before['cases'], 0)} to {number(last['cases'], 0)} {unit}"
    change = between(gain["mean"], gain["low"], gain["high"], decimals)
    if not (direction := _direction(curve)):
        return f"{going} is not shown to change the {measure}: the difference is {change}."
    start, end = (number(point[lead]["mean"], decimals) for point in (before, last))
    return f"{going} {'raises' if direction > 0 else 'lowers'} the {measure} from {start} to {end}, by {change}."


def cases_in_words(needed: Metrics, curve: Metrics) -> str:
    """How many cases reach a target. A curve tests only some of the cases, so the figure of them all comes first."""
    reached = curve["cross_validated"]
    if reached is not None and reached >= needed["target"]:
        return f"Reached already: over all {curve['cases']} cases, the accuracy is {number(reached, 1)}"
    cases, low, high = needed["cases"], needed.get("low"), needed.get("high")
    if cases is None or low is None or high is None:
        return "Cannot tell"
    return f"About {cases}" + (f" ({low} to {high})" if high > low else "")


def _direction(curve: Metrics) -> int:
    gain = curve["gain"]
    if not has_interval(gain["mean"], gain["low"], gain["high"]):
        return 0
    return int(gain["low"] > 0) - int(gain["high"] < 0)

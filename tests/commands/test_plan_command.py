"""`surgest plan` passes each flag to the formulas, and refuses what cannot be planned."""

import json
import re
from pathlib import Path

import pytest

from surgest import InputError, plan_study

KINDS = ["binary", "continuous", "ordinal", "time_to_event"]


def cases(**arguments):
    return {aim: size["cases"] for aim, size in plan_study(**arguments)["needs"].items()}


def test_the_manual_shows_what_the_command_prints(surgest):
    page = (Path(__file__).parents[2] / "docs/how-to/plan-a-study.md").read_text()
    command, table = re.findall(r"^```(?:sh|text)\n(.*?)^```", page, re.MULTILINE | re.DOTALL)[:2]
    done = surgest(*command.split()[1:])
    assert (done.status, done.err) == (0, "") and done.out.startswith(table)


@pytest.mark.parametrize("kind", KINDS)
def test_the_table_and_the_json_agree_and_the_assumptions_give_the_same_plan(surgest, kind):
    plan, text = json.loads(surgest("plan", "--kind", kind, "--json").out), surgest("plan", "--kind", kind).out
    assert plan == plan_study(**plan["assumptions"])
    assert ("Events" in text) == (kind in ("binary", "time_to_event"))
    for line, size in zip(text.splitlines()[1:], plan["needs"].values(), strict=False):
        assert re.findall(r"\d+", line.replace(",", "")) == [str(n) for n in size.values() if n is not None]


def test_independent_cases_give_the_published_sizes(surgest):
    flags = ["--kind", "continuous", "--r-squared", 0.2, "--parameters", 25, "--icc", 0, "--json"]
    development = json.loads(surgest("plan", *flags).out)["needs"]["development"]
    assert development == {"cases": 918, "events": None, "surgeons": 46}
    assert cases(event_share=0.018, auc=0.8, icc=0)["validation_of_discrimination"] == 4252
    assert "Hsieh's formula gives 317 cases" in plan_study(event_share=0.5, ratio=1.4993, power=0.95)["notes"][-1]


MODELS = {"development", "validation", "validation_of_discrimination"}
EFFECTS = {"effect", "effect_within_surgeons"}


@pytest.mark.parametrize(
    ("kind", "harder", "raised"),
    [
        ("binary", {"event_share": 0.1}, MODELS | EFFECTS),
        ("time_to_event", {"event_share": 0.1}, MODELS | EFFECTS),
        ("ordinal", {"level_shares": [0.9, 0, 0.1]}, MODELS | EFFECTS),
        ("binary", {"auc": 0.6}, MODELS),
        ("ordinal", {"c_index": 0.6}, MODELS),
        ("binary", {"parameters": 20}, {"development"}),
        ("binary", {"ratio": 0.8}, EFFECTS),
        ("continuous", {"difference": -0.2}, EFFECTS),
        ("binary", {"icc": 0.1}, MODELS | {"effect"}),
        ("binary", {"feature_icc": 0.7}, EFFECTS),
        ("binary", {"power": 0.9}, EFFECTS),
        ("binary", {"alpha": 0.01}, EFFECTS),
        ("binary", {"primary_features": 5}, EFFECTS),
    ],
)
def test_a_harder_assumption_raises_only_the_sizes_that_rest_on_it(kind, harder, raised):
    before, after = cases(kind=kind), cases(kind=kind, **harder)
    assert {aim for aim in before if after[aim] > before[aim]} == raised
    assert all(after[aim] == before[aim] for aim in before.keys() - raised)


@pytest.mark.parametrize("flag", ["--cases-per-surgeon", "--feature-icc"])
def test_an_effect_within_surgeons_needs_variation_within_them(surgest, flag):
    done = surgest("plan", flag, 1)
    assert re.search(r"within surgeons +- +- +-\n", done.out) and "varies among them" in " ".join(done.out.split())


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ("--event-share 1.2", "--event-share must be a number from"),
        ("--event-share 1", "below 1"),
        ("--kind time_to_event --event-share 0", "--event-share must"),
        ("--auc 0.5", "--auc must be a number from 0.51"),
        ("--ratio 1", "--ratio 1 is no effect"),
        ("--ratio 1.000000001", "No study could be large enough"),
        ("--ratio -2", "--ratio must"),
        ("--kind continuous --difference 0", "--difference 0 is no effect"),
        ("--kind continuous --difference 1e-200", "No study could be large enough"),
        ("--kind continuous --difference 5", "--difference must"),
        ("--kind continuous --auc 0.8", "--auc does not belong to --kind continuous, which takes --r-squared"),
        ("--level-shares 0.5,0.5", "--level-shares does not belong to --kind binary"),
        ("--kind ordinal --level-shares 0.5,0.3", "add up to 1, not 0.8"),
        ("--kind ordinal --level-shares 0.5,nan", "not nan"),
        ("--kind ordinal --level-shares 1,0", "two levels"),
        ("--icc nan", "--icc must be a number from 0 to 1 (got nan)"),
        ("--power 80", "--power must"),
        ("--alpha inf", "--alpha must"),
        ("--parameters 0", "--parameters must be a whole number"),
        ("--cases-per-surgeon 0", "--cases-per-surgeon must"),
    ],
)
def test_impossible_input_names_its_cause(surgest, flags, cause):
    done = surgest("plan", *flags.split())
    assert (done.status, done.out) == (2, "") and cause in done.err


@pytest.mark.parametrize(("name", "value"), [("kind", "survival"), ("parameters", 2.5), ("auc", "high")])
def test_python_refuses_what_the_parser_would(name, value):
    with pytest.raises(InputError, match=f"{name} .*must be"):
        plan_study(**{name: value})

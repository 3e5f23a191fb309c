"""Tables whose true model is known, and frozen linear models of them."""

import numpy as np
import pandas as pd
from scipy.special import expit
from simulated_tables import SETTINGS

from surgest.outcomes.kinds.registry import kind_of
from surgest.outcomes.learners.linear import Linear
from surgest.outcomes.learners.predictor import Input, PredictorConfig
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.stats.survival import signed_times
from surgest.validation.development import DevelopmentFigures
from surgest.validation.table_model import CONFIG, LEARNER, TableModelConfig

HORIZON = 100
# What turns a score into a prediction: the cuts' intercepts, or the log cumulative hazard at the horizon.
BASELINES = {"ordinal": (1.0, 0.0, -1.5), "time_to_event": (-0.7,)}
# So wide that no input is clipped.
SD = 1000


def outcome_named(name):
    options = {"horizon": HORIZON} if name == "time_to_event" else SETTINGS.get(name, {})
    return Outcome(kind=name, better="higher", **options)


def kind_named(name):
    return kind_of(outcome_named(name))


def drawn(name, scores, rng):
    """Return outcomes for which these scores, with BASELINES, are the true model. A third of times are censored."""
    if name == "time_to_event":
        times = HORIZON * rng.exponential(np.exp(scores - BASELINES[name][0]))
        ends = rng.uniform(20, 500, len(scores))
        return signed_times(np.minimum(times, ends).round(2), times <= ends)
    if name == "continuous":
        return scores + rng.normal(size=len(scores))
    return 1.0 * (rng.random((len(scores), 1)) < expit(scores[:, None] + BASELINES.get(name, (0,)))).sum(axis=1)


def table_of(name, seed, cases=600, surgeons=12, shift=0.0, slope=1.0):
    """Return a table whose true score is `shift + slope * x`, and 10 more for a continuous outcome."""
    rng = np.random.default_rng(seed)
    x = rng.normal(size=cases).round(4)
    values = drawn(name, shift + slope * x + 10 * (name == "continuous"), rng)
    ids = [f"case-{seed}-{row}" for row in range(cases)]
    who = {"site": "Saint Elsewhere", "surgeon": [f"Doctor {row % surgeons}" for row in range(cases)]}
    return pd.DataFrame({"case_id": ids, **who, "x": x, "y": [*map(kind_named(name).show, values)]})


def write_model(folder, name, weights=None, intercept=None, column="y", covariates=None):
    """Write a frozen linear model, which by default is the true model of `table_of`."""
    weights = weights or {"x": 1.0}
    predictor = PredictorConfig(
        family="linear",
        binary=name == "binary",
        inputs=[Input(name=each, mean=0, sd=SD, mean_if_higher=None, mean_if_lower=None) for each in weights],
        intercept=10 * (name == "continuous") if intercept is None else intercept,
        slope=SD,
        baseline=BASELINES.get(name, ()),
        cut={"ordinal": 1, "time_to_event": HORIZON}.get(name, 0),
    )
    TableModelConfig(
        column=column,
        outcome=outcome_named(name),
        settings=OutcomeModelSettings(),
        predictor=predictor,
        covariates=covariates or {},
        simulated=True,
        development=DevelopmentFigures(cases=100, estimates={}),
    ).write(folder / CONFIG)
    (folder / LEARNER).mkdir()
    Linear(np.array(list(weights.values()), float), np.zeros(1)).save(folder / LEARNER)
    return folder


def scored_cohort(name, seed, surgeons, cases_each, surgeon_sd=0.5):
    """Return the predictions of a model that is right but for a level of each surgeon, which it cannot know."""
    rng, who = np.random.default_rng(seed), np.repeat(np.arange(surgeons), cases_each)
    scores = 0.5 * rng.normal(size=surgeons)[who] + 0.87 * rng.normal(size=len(who)) + 10 * (name == "continuous")
    values = drawn(name, scores + surgeon_sd * rng.normal(size=surgeons)[who], rng)
    predicted = kind_named(name).link.inverse(scores, BASELINES.get(name, ()))
    people = {"surgeon": who.astype(str), "cluster": who, "operation": np.arange(len(who))}
    return pd.DataFrame({"value": values, "prediction": predicted, **people})

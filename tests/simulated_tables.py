"""Simulated tables of cases whose truth is known. The tests and benchmarks/validity.py share them."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, ndtr

from surgest.features.wording import Wording
from surgest.outcomes.cross_validation.measures import Rankings
from surgest.outcomes.cross_validation.outer_loop import cross_validate
from surgest.outcomes.cross_validation.within_folds import slope_within_folds
from surgest.outcomes.dataset.follow_up import over_all_visits, with_visits
from surgest.outcomes.dataset.study_data import StudyData
from surgest.outcomes.effects.over_visits import outcome_course
from surgest.outcomes.effects.primary_effects import primary_effects
from surgest.outcomes.settings import Outcome, OutcomeModelSettings
from surgest.stats.survival import signed_times

# One family keeps thousands of studies within minutes.
LINEAR = OutcomeModelSettings(models=("linear",))
SETTINGS = {"ordinal": {"levels": ("none", "mild", "moderate", "severe")}}


def values_of(kind, latent, rng):
    """Return outcomes that rise with a standard normal score. About 40 % of the times are censored."""
    if kind == "time_to_event":
        times, ends = -100 * np.log(ndtr(-latent)), rng.uniform(20, 220, len(latent))
        return signed_times(np.minimum(times, ends).round(), times <= ends)
    cuts = {"binary": [0.25], "ordinal": [-0.25, 0.5, 1.25]}
    return 1.0 * np.searchsorted(cuts[kind], latent) if kind in cuts else (50 + 10 * latent).round(2)


def study_of(kind, values, surgeons, features, covariates=None, sites=None, **settings):
    """Return a study's data. `surgeons` are numbers, and None names no one."""
    ids = pd.Index([f"case {index:05d}" for index in range(len(values))], name="case_id")
    named = pd.Series("" if surgeons is None else [f"surgeon {each}" for each in surgeons], ids)
    cases = pd.DataFrame({"site": "one" if sites is None else sites, "surgeon": named, "operation": ids}, ids)
    cases = cases.assign(cluster=named.where(named != "", cases["operation"]), simulated=True)
    outcome = Outcome(kind=kind, better="higher", **SETTINGS.get(kind, {}), **settings)
    table, clinical = pd.DataFrame(features, ids).add_prefix("f"), pd.DataFrame(covariates or {}, ids)
    return StudyData.of(pd.Series(values, ids, name="outcome"), outcome, cases, table, clinical, None)


@dataclass(frozen=True)
class Design:
    kind: str
    surgeons: int
    cases_each: int
    # The shares of the latent outcome's variance that three of the features explain, and that the surgeon does.
    signal: float
    surgeon_share: float = 0.3
    # The share of each feature's variance that lies between surgeons.
    habit_share: float = 0.3
    features: int = 100

    def cohort(self, seed, cases_seed=0):
        """Return a cohort of this design. Another `cases_seed` gives further cases of the same surgeons."""
        people, rng = np.random.default_rng([seed, 0]), np.random.default_rng([seed, 1, cases_seed])
        surgeons = np.repeat(np.arange(self.surgeons), self.cases_each)
        habits = people.normal(size=(self.surgeons, self.features))[surgeons]
        features = self.habit_share**0.5 * habits + (1 - self.habit_share) ** 0.5 * rng.normal(size=habits.shape)
        latent = (self.signal / 3) ** 0.5 * features[:, :3].sum(axis=1)
        latent += self.surgeon_share**0.5 * people.normal(size=self.surgeons)[surgeons]
        latent += (1 - self.signal - self.surgeon_share) ** 0.5 * rng.normal(size=len(surgeons))
        return study_of(self.kind, values_of(self.kind, latent, rng), surgeons, features)

    def true_slope(self, predictor, seed):
        """Return the calibration slope of a model on new surgeons' cases."""
        new = replace(self, surgeons=4000, cases_each=1).cohort(seed + 10**6)
        return new.kind.scoring.calibration_slope(new.values, predictor.predict(new.features))

    def truth(self, predictor, seed):
        """Return how well a model ranks new cases: of new surgeons, or within the same ones if they are under four."""
        if self.surgeons >= 4:
            new = replace(self, surgeons=2000, cases_each=1).cohort(seed + 10**6)
            return new.kind.scoring.ranking(new.values, predictor.predict(new.features))
        new = replace(self, cases_each=600).cohort(seed, cases_seed=1)
        rows = new.cases.assign(repeat=1, fold=new.clusters, prediction=predictor.predict(new.features))
        return Rankings(new.cases, rows, ["prediction"], new.kind).performance("prediction")[new.kind.headline].value


def headline(data, settings=LINEAR, seed=0):
    """Return the headline and the calibration slope with intervals, one partition's pooled figure, and the model."""
    found = cross_validate(data, settings, seed)
    rankings = Rankings(data.cases, found.repeated, ["prediction"], data.kind)
    pooled = data.kind.scoring.ranking(data.values, found.predictions["prediction"].to_numpy())
    slope = slope_within_folds(data.cases, found.repeated, "prediction", data.kind, data.units)
    estimate, low, high = rankings.performance("prediction")[data.kind.headline]
    return {
        "estimate": estimate,
        "low": low,
        "high": high,
        "pooled": pooled,
        "slope": slope.value,
        "slope_margin": slope.margin,
    }, found.final


def study_of_visits(kind, values, surgeons, features, covariates=None, **settings):
    """Return the study of values (cases, visits), in which NaN is a missed visit."""
    table = pd.DataFrame(np.asarray(values, float)).add_prefix("y")
    visits = {f"visit {place + 1}": column for place, column in enumerate(table)}

    every = study_of(kind, np.zeros(len(table)), surgeons, features, covariates, visits=visits, **settings)

    def gather(of_cases):
        return replace(every, cases=every.cases.assign(value=of_cases)).subset(of_cases.notna())

    return with_visits(gather, table.assign(outcome=table.iloc[:, -1]).set_axis(every.cases.index), "outcome")


@dataclass(frozen=True)
class FollowedDesign:
    """Three visits, of which neighbours are most alike. Patients who do well are four times as likely to miss the next.

    Surgeons differ in level, in their patients' course and in the feature `f0`, which also mirrors the covariate.
    """

    kind: str
    surgeons: int
    cases_each: int
    # The effect of one unit of `f0` at each visit, among all patients: log odds, or a difference.
    effects: tuple[float, float, float] = (0, 0, 0)
    missed: float = 0.4
    unknown_age: float = 0.0

    @cached_property
    def means(self):
        """Return the outcome's true mean at each visit."""
        return replace(self, surgeons=20_000, cases_each=3).values(np.random.default_rng(0))[-1].mean(axis=0)

    def values(self, rng):
        who = np.repeat(np.arange(self.surgeons), self.cases_each)
        age, own = rng.normal(size=(2, len(who)))
        feature = 0.4 * age + 0.55 * rng.normal(size=self.surgeons)[who] + 0.73 * own

        def courses(count):
            return rng.multivariate_normal(np.zeros(3), 0.75 ** np.abs(np.subtract.outer(*[np.arange(3)] * 2)), count)

        luck = 0.15**0.5 * courses(self.surgeons)[who] + 0.85**0.5 * courses(len(who))
        scores = np.array([-0.6, 0.2, 0.8]) + np.outer(feature, self.effects) - np.outer(age, [0.6, 0.4, 0.3])
        is_binary = self.kind == "binary"
        return who, age, feature, 1.0 * (ndtr(luck) < expit(scores)) if is_binary else scores + luck * [1.3, 1, 0.8]

    def cohort(self, seed):
        who, age, feature, values = self.values(rng := np.random.default_rng(seed))
        does_well = np.zeros(len(who), bool)
        for visit in values.T:
            visit[rng.random(len(who)) < self.missed * np.where(does_well, 1, 0.25)] = np.nan
            does_well = np.where(np.isnan(visit), does_well, visit > 0)
        ages = {"age": np.where(rng.random(len(who)) < self.unknown_age, np.nan, age)}
        return study_of_visits(self.kind, values, who, feature[:, None], ages, primary=("f0",))

    def verdicts(self, seed):
        """Return what one study found, and which of its intervals hold the truth."""
        data = over_all_visits(self.cohort(seed))
        effect, last = primary_effects(data, seed, Wording(None))["f0"], outcome_course(data)[-1].mean
        scale = np.log if self.kind == "binary" else np.asarray
        value, low, high = scale(effect.within if effect.given_surgeons else effect.overall)
        lows, highs = scale([each.per_sd[1:] for each in effect.course.visits]).T / effect.sd
        return {
            "shown": effect.shown,
            "shown within surgeons": effect.p_within < 0.05,
            "trend": effect.course.p_trend < 0.05,
            "bias": value - np.mean(self.effects),
            "covered": low <= np.mean(self.effects) <= high,
            "covered at a visit": np.mean((lows <= self.effects) & (self.effects <= highs)),
            "bias of the last mean": last.value - self.means[-1],
            "the same of those seen": data.cases["value"].mean() - self.means[-1],
            "last mean covered": last.low <= self.means[-1] <= last.high,
        }


def scan_cohort(seed, *, true=25, slope_sd=0.0, varying=1.0, sparse=False, surgeons=10, features=2484, share=0.5):
    """Return 100 cases whose surgeons differ in level. The first `true` features have a d of 0.8 within each.

    A share `varying` of all the features also has a d for each surgeon, which scatters around 0 by `slope_sd`.
    """
    rng = np.random.default_rng(seed)
    who = np.arange(100) % surgeons
    latent = 0.5 * rng.normal(size=surgeons)[who] + rng.normal(size=100)
    good = 1.0 * (latent > np.quantile(latent, 1 - share))
    table = 0.68**0.5 * rng.normal(size=(100, features)) + 0.32**0.5 * rng.normal(size=(surgeons, features))[who]
    slopes = slope_sd * rng.normal(size=(surgeons, features)) * (rng.random(features) < varying)
    table += (good - share)[:, None] * (slopes[who] + 0.8 * (np.arange(features) < true))
    if sparse:
        table[:, true:] = (np.exp(table) * (rng.random(table.shape) < rng.uniform(0.02, 0.5, features)))[:, true:]
    return study_of("binary", good, who, table)


def confounded_cohort(seed, kind="continuous", within=0.0):
    """Return a cohort whose better surgeons have more of 15 features, which go with a case's outcome by `within`."""
    rng = np.random.default_rng(seed)
    who = np.repeat(np.arange(12), 8)
    skill, luck = rng.normal(size=12)[who], rng.normal(size=96)
    table = 0.5 * rng.normal(size=(96, 100))
    table[:, :15] += (skill + within * luck)[:, None]
    return study_of(kind, values_of(kind, 0.9 * skill + 0.44 * luck, rng), who, table)


def mirrored_cohort(seed, own_effect=0.0, missing=0.19):
    """Return a cohort in which five features mirror age, which decides the outcome. A sixth has `own_effect`."""
    rng = np.random.default_rng(seed)
    age, table = rng.normal(size=200), rng.normal(size=(200, 40))
    table[:, :5] = age[:, None] + 0.5 * table[:, :5]
    values = 2 * age + own_effect * table[:, 5] + rng.normal(size=200)
    covariates = {"age": np.where(rng.random(200) < missing, np.nan, 60 + 10 * age)}
    return study_of("continuous", values, np.arange(200) % 20, table, covariates)


def incomplete_cohort(seed, missing=0.2, confounding=0.0, mirror=0.7, by_outcome=False):
    """Return 200 cases with three covariates, each at times missing. The first 20 features go with the outcome.

    The next 60 only mirror the first covariate, which moves the outcome by `confounding`.
    """
    rng = np.random.default_rng(seed)
    who, luck = np.arange(200) % 10, rng.normal(size=200)
    covariates = 0.9 * rng.normal(size=(200, 3)) + 0.44 * rng.normal(size=(10, 3))[who]
    table = rng.normal(size=(200, 200)) + 0.5 * rng.normal(size=(10, 200))[who]
    table[:, :20] += 0.25 * luck[:, None]
    table[:, 20:80] += mirror * covariates[:, :1]
    latent = luck + confounding * covariates[:, 0]
    chances = missing * (2 * ndtr(latent / latent.std())[:, None] if by_outcome else 1)
    covariates[rng.random(covariates.shape) < chances] = np.nan
    return study_of("continuous", latent, who, table, dict(zip("abc", covariates.T, strict=True)))

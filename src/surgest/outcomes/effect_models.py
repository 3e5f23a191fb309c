"""The regression of each kind of outcome on a feature and covariates, and the tests of their assumptions.

A design is (cases, columns): standardised, of full rank, without a constant, and with the feature first. statsmodels is
imported late, since predicting does not need it.
"""

import math
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from surgest.core.censoring import times_and_events
from surgest.core.ranks import ranks
from surgest.outcomes.cluster_regression import independent_columns
from surgest.outcomes.objectives import CumulativeLogit, PartialLikelihood

# On either side of a cut, for its own logistic regression.
MIN_CASES_AT_CUT = 5


class Fit(NamedTuple):
    # The feature's, with the model's own standard error and degrees of freedom.
    coefficient: float
    error: float
    df: float
    # Each case's part in the score equations, and its weight in them.
    residuals: np.ndarray
    weights: np.ndarray


def with_surgeon_means(design: np.ndarray, surgeons: np.ndarray | None) -> np.ndarray:
    """Mundlak's split: beside each surgeon's means, the feature's coefficient is the one within surgeons.

    An intercept for each surgeon would inflate an odds ratio where surgeons have few cases.
    """
    if surgeons is None:
        return design
    both = np.column_stack([design, pd.DataFrame(design).groupby(surgeons).transform("mean")])
    return both[:, independent_columns(both)]


def least_squares(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    from statsmodels.regression.linear_model import OLS

    groups, table = np.zeros(len(values)) if surgeons is None else surgeons, pd.DataFrame(np.c_[values, design])
    centred = (table - table.groupby(groups).transform("mean")).to_numpy()
    model = OLS(centred[:, 0], centred[:, 1:][:, independent_columns(centred[:, 1:])], hasconst=False)
    model.df_resid -= len(np.unique(groups))
    result = model.fit()
    return Fit(result.params[0], result.bse[0], result.df_resid, result.resid, np.ones(len(values)))


def logistic(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    from statsmodels.genmod.families import Binomial
    from statsmodels.genmod.generalized_linear_model import GLM

    result = GLM(values, np.c_[with_surgeon_means(design, surgeons), np.ones(len(values))], Binomial()).fit()
    return Fit(result.params[0], result.bse[0], math.inf, result.resid_response, result.mu * (1 - result.mu))


def proportional_odds(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    from statsmodels.miscmodels.ordinal_model import OrderedModel

    design = with_surgeon_means(design, surgeons)
    result = OrderedModel(values, design, distr="logit").fit(method="bfgs", gtol=1e-7, maxiter=500, disp=False)
    first, second = CumulativeLogit(values).derivatives(design @ result.params[: design.shape[1]])
    # A covariate's level that has only one grade leaves the information singular, but not in the feature.
    error = np.linalg.pinv(-result.model.hessian(result.params), 1e-12)[0, 0] ** 0.5
    return Fit(result.params[0], error, math.inf, -first, second)


def cox(values: np.ndarray, design: np.ndarray, surgeons: np.ndarray | None) -> Fit:
    """Within surgeons, each has a baseline hazard of their own."""
    strata = np.zeros(len(values), int) if surgeons is None else surgeons
    centred = design - pd.DataFrame(design).groupby(strata).transform("mean").to_numpy()
    design = centred[:, independent_columns(centred)]
    result, derivatives = _fit_cox(values, design, strata), np.zeros((2, len(values)))
    for own in (strata == each for each in np.unique(strata)):
        derivatives[:, own] = PartialLikelihood(values[own]).derivatives(-design[own] @ result.params)
    return Fit(result.params[0], result.bse[0], math.inf, *derivatives)


def schoenfeld_p(values: np.ndarray, design: np.ndarray) -> float:
    """Of Grambsch and Therneau's test (1994) that the feature's hazard ratio does not change with the rank of time."""
    times, seen = times_and_events(values)
    result, when = _fit_cox(values, design, None), ranks(times[seen]) - seen.sum() / 2
    if not when.any():
        return math.nan
    covariance = result.cov_params()
    trend = when @ result.schoenfeld_residuals[seen] @ covariance[0]
    return float(chdtrc(1, seen.sum() * trend**2 / (covariance[0, 0] * when @ when)))


def brant_p(values: np.ndarray, design: np.ndarray) -> float:
    """Of Brant's test (1990) that the feature's odds ratio is the same at every cut between levels."""
    cuts = [
        each for each in np.unique(values) if min((values > each).sum(), (values <= each).sum()) >= MIN_CASES_AT_CUT
    ]
    if len(cuts) < 2:
        return math.nan
    fits, inputs = [logistic(1.0 * (values > cut), design, None) for cut in cuts], np.c_[design, np.ones(len(values))]
    chances = [(values > cut) - fit.residuals for cut, fit in zip(cuts, fits, strict=True)]
    influences = [inputs @ np.linalg.pinv((inputs.T * fit.weights) @ inputs)[0] for fit in fits]
    covariance = np.empty((len(cuts), len(cuts)))
    for low, high in zip(*np.triu_indices(len(cuts)), strict=True):
        shared = chances[high] * (1 - chances[low])
        covariance[low, high] = covariance[high, low] = (influences[low] * shared) @ influences[high]
    contrasts = np.diff(np.eye(len(cuts)), axis=0)
    differences = contrasts @ [fit.coefficient for fit in fits]
    wald = differences @ np.linalg.pinv(contrasts @ covariance @ contrasts.T) @ differences
    return float(chdtrc(len(differences), np.maximum(wald, 0)))


def _fit_cox(values: np.ndarray, design: np.ndarray, strata: np.ndarray | None) -> Any:
    from statsmodels.duration.hazard_regression import PHReg

    times, seen = times_and_events(values)
    # Only the order of the times counts, and as ranks none is 0, the time at which statsmodels lets cases enter.
    return PHReg(ranks(times), design, seen.astype(int), strata=strata, ties="efron").fit()

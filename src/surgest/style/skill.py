"""How far the surgeons' vectors tell their skill."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd

from surgest.style.model import StyleModel

MIN_SURGEONS, PERMUTATIONS = 6, 2000


def skill_in_vectors(model: StyleModel, skills: pd.Series, seed: int) -> dict[str, Any]:
    """Return how well a model's vectors order `skills`, which are by surgeon, or nothing if too few have one."""
    known = skills.reindex(model.config.surgeons).to_numpy(float)
    return pair_concordance(model.surgeon_vectors()[~np.isnan(known)], known[~np.isnan(known)], seed)


def pair_concordance(vectors: np.ndarray, skills: np.ndarray, seed: int) -> dict[str, Any]:
    """Return the share of pairs of surgeons that a ridge regression on the others orders, and its permutation p.

    Leaving out one surgeon at a time would be biased downwards (Airola et al. 2011).
    """
    if len(skills) < MIN_SURGEONS or not np.ptp(skills):
        return {}
    firsts, seconds = np.array(list(combinations(range(len(skills)), 2))).T
    # Each predicted difference is a weighted sum of the other surgeons' skills, so one fit serves every permutation.
    weights = np.zeros((len(firsts), len(skills)))
    for pair, (first, second) in enumerate(zip(firsts, seconds, strict=True)):
        others = np.delete(np.arange(len(skills)), [first, second])
        centred = vectors[others] - vectors[others].mean(axis=0)
        kernel = centred @ centred.T
        ridge = max(kernel.diagonal().mean(), 1e-12) * np.eye(len(others))
        weights[pair, others] = np.linalg.solve(kernel + ridge, centred @ (vectors[first] - vectors[second]))

    def concordance(scores: np.ndarray) -> float:
        true = np.sign(scores[firsts] - scores[seconds])
        return float((1 + true * np.sign(weights @ scores))[true != 0].mean() / 2)

    rng, observed = np.random.default_rng(seed), concordance(skills)
    as_high = sum(concordance(rng.permutation(skills)) >= observed for _ in range(PERMUTATIONS))
    return {"concordance": observed, "p": (as_high + 1) / (PERMUTATIONS + 1), "surgeons": len(skills)}

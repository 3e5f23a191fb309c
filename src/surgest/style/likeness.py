"""What a style model shows of surgeons: whether samples are in their manner, who is alike, and who is skilled."""

from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import Literal

import numpy as np
import pandas as pd
from scipy.cluster import hierarchy
from scipy.spatial.distance import pdist, squareform

from surgest.style.cases import StyleCase
from surgest.style.model import StyleModel
from surgest.style.results import SkillInVectors

# Samples and cases are compared on their first so many gestures.
COMPARED_GESTURES = 60
SAMPLES_IN_ALL, FEWEST_SAMPLES, MOST_SAMPLES = 320, 4, 20
MIN_SURGEONS_TO_MAP, MAX_CLUSTERS = 4, 6

MIN_RATED_SURGEONS, PERMUTATIONS = 6, 2000


def sample_everyone(model: StyleModel, cases: Sequence[StyleCase], seed: int) -> pd.DataFrame:
    """Return samples for each surgeon and task of these cases, with the columns surgeon, task and labels."""
    pairs = sorted({(case.surgeon, case.task) for case in cases})
    pairs *= int(np.clip(SAMPLES_IN_ALL // len(pairs), FEWEST_SAMPLES, MOST_SAMPLES))
    starts = [StyleCase(np.zeros(0, np.int64), *pair) for pair in pairs]
    return pd.DataFrame(pairs, columns=["surgeon", "task"]).assign(labels=model.sample(starts, COMPARED_GESTURES, seed))


def closer_to_own(
    samples: pd.DataFrame, cases: Mapping[str, StyleCase], n_labels: int, by: Literal["surgeon", "task"]
) -> pd.Series:
    """Return for each case the share of other surgeons (or tasks) whose samples are further from it than its own's.

    Distance is Hellinger's, between shares of pairs of gestures. Chance is 0.5. It is NaN with no other.
    """
    profiles = {pair: _root_shares(rows["labels"], n_labels) for pair, rows in samples.groupby(["surgeon", "task"])}
    shares = dict.fromkeys(cases, np.nan)
    for case_id, case in cases.items():
        of_case, kept = (case.surgeon, case.task), int(by == "surgeon")
        others = [pair for pair in profiles if pair != of_case and pair[kept] == of_case[kept] and pair[1 - kept]]
        if of_case in profiles and of_case[1 - kept] and others:
            seen = _root_shares([case.labels[:COMPARED_GESTURES]], n_labels)
            leads = np.array([seen @ (profiles[of_case] - profiles[pair]) for pair in others])
            shares[case_id] = np.mean(np.sign(leads.round(12)) + 1) / 2
    return pd.Series(shares, dtype=float)


def gesture_shares(sequences: pd.DataFrame, labels: Sequence[str]) -> pd.DataFrame:
    """Return each surgeon's share of gestures by label, from the columns surgeon and labels."""
    counts = [np.bincount(each[:COMPARED_GESTURES], minlength=len(labels)) for each in sequences["labels"]]
    totals = pd.DataFrame(counts, pd.Index(sequences["surgeon"]), list(labels)).groupby(level=0).sum()
    return totals.div(totals.sum(axis=1), axis=0)


def similarities(model: StyleModel) -> pd.DataFrame:
    """Return the cosine between every two surgeons' departures from the mean surgeon."""
    vectors = model.surgeon_vectors()
    cosines = 1 - squareform(np.nan_to_num(pdist(vectors - vectors.mean(axis=0), "cosine"), nan=1))
    return pd.DataFrame(cosines, model.config.surgeons, model.config.surgeons)


def surgeon_map(model: StyleModel, seed: int) -> pd.DataFrame:
    """Return each surgeon's place by t-SNE, cluster and silhouette. The clusters have the best mean silhouette."""
    # These are imported late, since a forecast needs none of scikit-learn.
    from sklearn.manifold import TSNE
    from sklearn.metrics import silhouette_samples

    count = len(model.config.surgeons)
    if count < MIN_SURGEONS_TO_MAP:
        return pd.DataFrame()
    distances = (1 - similarities(model).to_numpy()).clip(min=0)
    tree = hierarchy.linkage(squareform(distances, checks=False), "average")
    cuts = hierarchy.cut_tree(tree, range(2, min(MAX_CLUSTERS, count // 2) + 1)).T
    silhouettes = [silhouette_samples(distances, cut, metric="precomputed") for cut in cuts]
    best = np.mean(silhouettes, axis=1).argmax()
    tsne = TSNE(perplexity=min(30, max(2, count / 3)), metric="precomputed", init="random", method="exact")
    x, y = tsne.set_params(random_state=seed).fit_transform(distances).T
    columns = {"x": x, "y": y, "cluster": cuts[best] + 1, "silhouette": silhouettes[best]}
    return pd.DataFrame({"surgeon": model.config.surgeons, **columns})


def _root_shares(sequences: Sequence[np.ndarray], n_labels: int) -> np.ndarray:
    pairs = np.concatenate([labels[:-1] * n_labels + labels[1:] for labels in sequences])
    return np.sqrt(np.bincount(pairs, minlength=n_labels**2) / max(1, len(pairs)))


def skill_in_vectors(model: StyleModel, skills: pd.Series, seed: int) -> SkillInVectors | None:
    """Return how well a model's vectors order `skills`, which are by surgeon, or None if too few have one."""
    known = skills.reindex(model.config.surgeons).to_numpy(float)
    return pair_concordance(model.surgeon_vectors()[~np.isnan(known)], known[~np.isnan(known)], seed)


def pair_concordance(vectors: np.ndarray, skills: np.ndarray, seed: int) -> SkillInVectors | None:
    """Return the share of pairs of surgeons that a ridge regression on the others orders, and its permutation p.

    Leaving out one surgeon at a time would be biased downwards (Airola et al. 2011).
    """
    if len(skills) < MIN_RATED_SURGEONS or not np.ptp(skills):
        return None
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
    return SkillInVectors(concordance=observed, p=(as_high + 1) / (PERMUTATIONS + 1), surgeons=len(skills))

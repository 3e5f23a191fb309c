"""The paper's two tables, under its own protocol. Neither measures what its caption says."""

from collections.abc import Sequence

import numpy as np
import torch
from lightgbm import LGBMClassifier
from sklearn import metrics
from sklearn.model_selection import StratifiedKFold, cross_val_predict

from surgest.style.cases import StyleCase
from surgest.style.evaluation import judged, weighted_f1
from surgest.style.losses import Blocks
from surgest.style.model import StyleModel

FAKES_PER_SURGEON, FOLDS = 8, 4


def denoising_scores(model: StyleModel, training_cases: Sequence[StyleCase], seed: int) -> dict[str, float]:
    """Return Table 1: scores on training blocks that are corrupted at random times, and so show part of the truth."""
    blocks, generator = Blocks.of(training_cases, model), torch.Generator().manual_seed(seed)
    times = torch.randint(1, model.noise.steps + 1, (len(blocks.clean),), generator=generator)
    chances = model.denoise(model.noise.corrupt(blocks.clean, times, generator), times, blocks.given)
    inside = blocks.clean != model.end
    rows = judged(chances[inside].numpy(), blocks.clean[inside].numpy())
    return {
        "top1": 100 * float(np.mean(rows["rank"] < 1)),
        "top5": 100 * float(np.mean(rows["rank"] < 5)),
        "weighted_f1": 100 * weighted_f1(rows["truth"].to_numpy(), rows["predicted"].to_numpy()),
    }


def embedding_attack(vectors: np.ndarray, seed: int) -> dict[str, float]:
    """Return Table 2: how well boosted trees tell surgeons' vectors from Gaussian noise.

    `auc_of_made_up` is the same attack on random vectors of the same size, which no case has touched.
    """
    if len(vectors) < FOLDS:
        return {}
    rng = np.random.default_rng(seed)
    fakes = rng.normal(size=(FAKES_PER_SURGEON * len(vectors), vectors.shape[1]))
    member = np.arange(len(vectors) + len(fakes)) < len(vectors)
    trees = LGBMClassifier(min_child_samples=2, min_data_in_bin=1, n_jobs=1, verbosity=-1, random_state=seed)
    real, made_up = (
        cross_val_predict(trees, np.vstack([each, fakes]), member, cv=StratifiedKFold(FOLDS), method="predict_proba")
        for each in (vectors, rng.normal(0, vectors.std(), vectors.shape))
    )
    said = real[:, 1] >= 0.5
    precision, recall, f1, _ = metrics.precision_recall_fscore_support(member, said, average="binary", zero_division=0)
    return {
        "accuracy": metrics.accuracy_score(member, said),
        "precision": precision,
        "recall": recall,
        "f1": f1,
        "auc": metrics.roc_auc_score(member, real[:, 1]),
        "auc_of_made_up": metrics.roc_auc_score(member, made_up[:, 1]),
    }

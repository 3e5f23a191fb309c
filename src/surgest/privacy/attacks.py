"""Two membership attacks. Each gives scores (models, records) that are higher for a member.

Every model is the target in turn. NaN marks a loss that the attacker does not have.
"""

import numpy as np

# A record's own variance is moved towards that of all records, as if by so many more models.
PRIOR_MODELS = 8


def signal_of(losses: np.ndarray) -> np.ndarray:
    """Return a signal that is near LiRA's log-odds of the truth for a small loss, and more Gaussian than a loss."""
    return -np.log(losses + 0.01)


def loss_threshold(losses: np.ndarray, members: np.ndarray) -> np.ndarray:
    return -losses


@np.errstate(invalid="ignore", divide="ignore")
def reference_attack(losses: np.ndarray, members: np.ndarray) -> np.ndarray:
    """Return LiRA's log-likelihood ratio of each record's signal, between the other models with and without it.

    The target's complement is no reference, since it tells the target's membership. With few references, a record's
    own gap is mostly noise, so it is shrunk towards the mean gap.
    """
    signals, known = signal_of(losses), ~np.isnan(losses)
    counts, means, squares = [], [], np.zeros(losses.shape)
    for side in (known & members, known & ~members):
        count, total, square = (_of_other_pairs(np.where(side, signals**power, 0)) for power in range(3))
        counts.append(count)
        means.append(total / count)
        squares += np.nan_to_num(square - total**2 / count)
    freedom = (np.array(counts) - 1).clip(min=0).sum(axis=0)
    pooled = squares.sum(axis=1, keepdims=True) / freedom.sum(axis=1, keepdims=True)
    variance = ((squares + PRIOR_MODELS * pooled) / (freedom + PRIOR_MODELS)).clip(min=1e-9)

    gaps = means[0] - means[1]
    noise = np.where(np.isnan(gaps), np.nan, variance * (1 / counts[0] + 1 / counts[1]))
    usual = _row_means(gaps)
    spread = _row_means((gaps - usual) ** 2 - noise).clip(min=0)
    shrinkage = spread / (spread + noise)
    gaps, error = usual + shrinkage * (gaps - usual), np.sqrt(noise * (shrinkage + 1 / losses.shape[1]))
    # A member is taken to fit better unless it clearly fits worse, as it can when its labels came from a teacher.
    gaps = np.where(gaps < -2 * error, gaps, np.maximum(gaps, 0.01 * np.sqrt(variance)))
    return gaps * (signals - (means[0] + means[1]) / 2) / variance


ATTACKS = {"loss_threshold": loss_threshold, "reference_models": reference_attack}


def _of_other_pairs(values: np.ndarray) -> np.ndarray:
    pairs = values[0::2] + values[1::2]
    return np.repeat(pairs.sum(axis=0) - pairs, 2, axis=0)


def _row_means(values: np.ndarray) -> np.ndarray:
    return np.nansum(values, axis=1, keepdims=True) / (~np.isnan(values)).sum(axis=1, keepdims=True)

"""Small counts, and the figures from which they could be worked out.

A count is a sum over a set of cases, and a set is a row of booleans here. A reader can add and subtract counts, and so
knows the count of every set that is a linear combination of the published ones.
"""

import math
from itertools import combinations

import numpy as np
from scipy import sparse
from scipy.linalg import orth
from scipy.optimize import linprog

from surgest.stats.results import AnyResult, with_leaves
from surgest.validation.development import MIN_CELL

# A model's score on fewer cases is nearly one patient's own, and scores go into git.
MIN_SCORED_CASES = 3
TOLERANCE, ALREADY_HIDDEN = 1e-6, 1e-3
# A case is isolated together with the cases that are most like it. So many of them are tried.
NEIGHBOURS = 12


def is_small(counts: np.ndarray | int) -> np.ndarray:
    return (np.asarray(counts) > 0) & (np.asarray(counts) < MIN_CELL)


def round_step(least: float) -> float:
    """Return the smallest of 1, 2 or 5 times a power of ten that is at least `least`."""
    power = 10.0 ** math.floor(math.log10(least))
    return next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least * (1 - TOLERANCE))


def rounded(value: float, step: float) -> float:
    """Return the nearest multiple of `step`, with no stray digits."""
    return float(f"{round(value / step) * step:.12g}")


def suppressed(
    cells: np.ndarray, worth: np.ndarray, sizes: np.ndarray, known: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Return the cells to hide, those that the known sets may yet pin, and those for which no protection was found.

    `cells`, `sizes` and `known` are (sets, cases). `sizes` head the table, and `known` are counted anywhere else,
    the most telling first.

    For each small cell, a linear program finds another cohort in which it differs by one and every known count is the
    same, at the least `worth` of changed cells. These are hidden, so that both cohorts give the same table.
    """
    hidden = is_small(cells.sum(axis=1))
    known = known[np.sort(np.unique(known, axis=0, return_index=True)[1])]
    unprotected, pinned, stuck = hidden.copy(), np.zeros_like(hidden), np.zeros_like(hidden)
    # Cases that are in the same sets cannot be told apart, so each pattern stands for them all.
    patterns, cases = np.unique(np.vstack([cells, sizes, known]), axis=1, return_counts=True)
    while unprotected.any():
        cell = int(unprotected.argmax())
        costs, always = np.where(hidden, ALREADY_HIDDEN, worth), len(cells) + len(sizes)
        if (changes := _cheapest_change(patterns, cases, cell, costs)) is None:
            # The other cohort then keeps as many of the known counts as it can.
            pinned[cell] = True
            sets, changes = patterns[:always], _cheapest_change(patterns[:always], cases, cell, costs)
            for counted in patterns[always:] if changes is not None else ():
                if (further := _cheapest_change(more := np.vstack([sets, counted]), cases, cell, costs)) is not None:
                    sets, changes = more, further
        if changes is not None:
            # A complementary cell that moves by only a fraction may be pinned, since counts are whole.
            unprotected |= (changes > TOLERANCE) & ~hidden
            hidden |= changes > TOLERANCE
            unprotected &= (changes < 1 - TOLERANCE) | pinned[cell]
        unprotected[cell], stuck[cell] = False, changes is None
    return hidden, pinned, stuck


def isolates_few(sets: np.ndarray) -> bool:
    """Return whether sums over these (sets, cases), added and subtracted, give one over fewer than MIN_CELL cases."""
    patterns, sizes = np.unique(sets.T, axis=0, return_counts=True)
    basis = orth(patterns * np.sqrt(sizes)[:, None])[sizes < MIN_CELL]
    projection, sizes = basis @ basis.T, sizes[sizes < MIN_CELL]
    # Some patterns are isolated if their block of the projection has the eigenvalue 1.
    for first, weights in enumerate(np.abs(projection)):
        nearest = [other for other in np.argsort(-weights)[:NEIGHBOURS] if other != first]
        if weights[[first, *nearest[: MIN_CELL - 2]]].sum() < 1 - TOLERANCE:
            continue
        for count in range(min(MIN_CELL - 1, len(nearest) + 1)):
            chosen = np.array([(first, *others) for others in combinations(nearest, count)])
            chosen = chosen[sizes[chosen].sum(axis=1) < MIN_CELL]
            if (np.linalg.eigvalsh(projection[chosen[:, :, None], chosen[:, None, :]]) > 1 - TOLERANCE).any():
                return True
    return False


def _cheapest_change(sets: np.ndarray, cases: np.ndarray, cell: int, costs: np.ndarray) -> np.ndarray | None:
    """Return how far each cell must move for one to move by 1, or None if it cannot. The sets after the cells stay.

    The unknowns are the change in each pattern's `cases`, and each cell's rise and fall. No cell falls to 0, since a
    reader knows that an empty one is never hidden.
    """
    moves = sparse.eye_array(len(sets), len(costs))
    equations = sparse.hstack([sparse.csr_array(1.0 * sets), -moves, moves])
    falls, unlimited = (sets[: len(costs)] @ cases - 1).clip(min=0), np.full(len(cases) + len(costs), np.inf)
    rise, fall, fits = len(cases) + cell, len(cases) + len(costs) + cell, []
    for moved, still in ((rise, fall), (fall, rise))[: 1 + bool(falls[cell])]:
        bounds = np.c_[np.r_[-cases, np.zeros(2 * len(costs))], np.r_[unlimited, falls]]
        bounds[moved], bounds[still] = 1, 0
        fits.append(linprog(np.r_[0 * cases, costs, costs], A_eq=equations, b_eq=np.zeros(len(sets)), bounds=bounds))
    best = min((fit for fit in fits if fit.success), key=lambda fit: fit.fun, default=None)
    return None if best is None else np.abs(sets[: len(costs)] @ best.x[: len(cases)])


def with_decimals(result: AnyResult, decimals: int) -> AnyResult:
    """Return a result in which every figure, at any depth, is rounded."""
    return with_leaves(result, lambda value: round(value, decimals) if isinstance(value, float) else value)

"""Cell suppression: hiding the small counts of a table, and the counts from which they could be worked out."""

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from surgest.validation.figures import MIN_CELL


def is_small(counts: np.ndarray | int) -> np.ndarray:
    return (np.asarray(counts) > 0) & (np.asarray(counts) < MIN_CELL)


def suppressed(counts: np.ndarray) -> np.ndarray:
    """Which cells (rows, columns) to hide. The first column sums the others, and each column's own sum is known."""
    hidden = is_small(counts)
    while True:
        exposed = [cell for cell in np.argwhere(hidden) if _follows_from_totals(hidden, *cell)]
        candidates = [each for row, column in exposed for each in _neighbours(hidden, row, column)]
        if not candidates:
            return hidden
        # The totals are worth most to a reader, and a zero leaves the small count beside it little room.
        hidden[min(candidates, key=lambda cell: (cell[1] == 0, counts[cell] == 0, counts[cell]))] = True


def _follows_from_totals(hidden: np.ndarray, row: int, column: int) -> bool:
    """With rows and columns as nodes and hidden cells as edges, a cell is protected only if it lies on a cycle."""
    others = hidden.copy()
    others[row, column] = False
    (rows, columns), size = np.nonzero(others), sum(hidden.shape)
    graph = coo_array((np.ones(len(rows)), (rows, len(hidden) + columns)), shape=(size, size))
    components = connected_components(graph, directed=False)[1]
    return bool(components[row] != components[len(hidden) + column])


def _neighbours(hidden: np.ndarray, row: int, column: int) -> list[tuple[int, int]]:
    """The shown cells that could cover this one: those of its row or column, first where it is hidden alone."""
    in_row = [(row, int(each)) for each in np.flatnonzero(~hidden[row])]
    in_column = [(int(each), column) for each in np.flatnonzero(~hidden[:, column])]
    alone = (in_row if hidden[row].sum() == 1 else []) + (in_column if hidden[:, column].sum() == 1 else [])
    return alone or in_row + in_column

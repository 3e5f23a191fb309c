"""Cell suppression: hiding the small counts of a table, and the counts from which they could be worked out."""

import numpy as np
from scipy.sparse.csgraph import dijkstra

from surgest.validation.figures import MIN_CELL

# Next to nothing, since SciPy takes a cost of 0 for no edge.
ALREADY_HIDDEN = 1e-4


def is_small(counts: np.ndarray | int) -> np.ndarray:
    return (np.asarray(counts) > 0) & (np.asarray(counts) < MIN_CELL)


def suppressed(counts: np.ndarray) -> np.ndarray:
    """Which cells (rows, columns) to hide. The first column sums the others, and each column's own sum is known.

    With rows and columns as nodes and cells as edges, a hidden cell is protected only if it lies on a cycle of them.
    """
    if counts.shape[1] == 1:
        # All cases are then the only group.
        return suppressed(np.hstack([counts, counts]))[:, :1]
    hidden = is_small(counts)
    # The totals are worth most to a reader, and a zero leaves the small count beside it little room.
    worth = 1 + counts / (1 + counts.max(initial=0)) + (counts == 0) + (np.arange(counts.shape[1]) == 0)
    for row, column in np.argwhere(hidden):
        costs = np.where(hidden, ALREADY_HIDDEN, worth)
        costs[row, column] = 0
        for cell in _cheapest_path(costs, row, column):
            hidden[cell] = True
    return hidden


def _cheapest_path(costs: np.ndarray, row: int, column: int) -> list[tuple[int, int]]:
    """The cells that lead from a row to a column, if any do. One of no cost cannot be used."""
    rows, graph = len(costs), np.zeros((sum(costs.shape),) * 2)
    graph[:rows, rows:] = costs
    before = dijkstra(graph, directed=False, indices=row, return_predecessors=True)[1]
    cells, node = [], rows + column
    while before[node] >= 0:
        cells.append((min(node, before[node]), max(node, before[node]) - rows))
        node = before[node]
    return cells

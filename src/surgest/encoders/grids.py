"""Pooling a grid's cells as a camera that is moved, zoomed or rolled would see them."""

import numpy as np

from surgest.encoders.settings import Grid

# A rolled cell is pooled from this many points along each side.
POINTS_PER_SIDE = 8


def moved_cells(grid: Grid, from_grid: Grid, shift: np.ndarray, zoom: float) -> np.ndarray:
    """(cells, from_cells): the share of each cell that each original one covers. `shift` is down and right."""
    down, right = (_overlaps(*each, zoom) for each in zip(grid, from_grid, shift, strict=True))
    return np.kron(down, right).astype(np.float32)


def rolled_cells(rows: int, columns: int, aspect: float, roll: float) -> np.ndarray:
    """(cells, cells): the share of each cell that each one covers, once turned clockwise by `roll` radians."""
    down, right = (((np.arange(n * POINTS_PER_SIDE) + 0.5) / (n * POINTS_PER_SIDE) - 0.5) for n in (rows, columns))
    points = aspect * right + 1j * down[:, None]

    def cell_of(places: np.ndarray) -> np.ndarray:
        row, column = (places.imag + 0.5) * rows, (places.real / aspect + 0.5) * columns
        return np.ravel_multi_index((row.astype(int), column.astype(int)), (rows, columns), mode="clip")

    cells = rows * columns
    counts = np.bincount((cell_of(points) * cells + cell_of(points * np.exp(-1j * roll))).ravel(), minlength=cells**2)
    return counts.reshape(cells, cells).astype(np.float32) / POINTS_PER_SIDE**2


def _overlaps(cells: int, from_cells: int, shift: float, zoom: float) -> np.ndarray:
    """(cells, from_cells): the share of each moved cell that each original one covers. The outer ones run on."""
    edges = (np.linspace(-0.5, 0.5, cells + 1)[:, None] * zoom + 0.5 + shift) * from_cells
    bounds = np.concatenate([[-np.inf], np.arange(1, from_cells), [np.inf]])
    shared = (np.minimum(edges[1:], bounds[1:]) - np.maximum(edges[:-1], bounds[:-1])).clip(min=0)
    return shared / shared.sum(axis=1, keepdims=True)

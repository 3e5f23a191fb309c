"""What encoders share: pairs of grey pictures, and grids of cells as a camera that is moved would see them."""

from collections.abc import Iterable, Sequence
from functools import cache
from typing import Literal, NamedTuple

import numpy as np
from pydantic import PositiveInt

# Rows and columns of the cells over which a picture's values are averaged.
Grid = tuple[PositiveInt, PositiveInt]
# How an image model's feature map becomes a vector. `ImageModelEncoder` describes each.
Pooling = Literal["cells", "summary", "tokens"]
# A rolled cell is pooled from this many points along each side.
POINTS_PER_SIDE = 8


class CellShape(NamedTuple):
    """The shape in which a vector holds the cells of a grid."""

    rows: int
    columns: int
    values: int


def picture_pairs(pictures: np.ndarray, previous: np.ndarray | None) -> Iterable[Sequence[np.ndarray]]:
    """Pair each sample's grey picture with the one before it. A stabilised sample holds both, already aligned."""
    if pictures.dtype.names:
        return pictures["pair"]
    return zip([pictures[0] if previous is None else previous, *pictures[:-1]], pictures, strict=True)


def mean_in_cells(maps: np.ndarray, grid: Grid) -> np.ndarray:
    """Return the means (..., rows, columns) of maps (..., height, width) in the cells of a grid."""
    return cell_shares(grid[0], maps.shape[-2]) @ maps @ cell_shares(grid[1], maps.shape[-1]).T


@cache
def cell_shares(cells: int, pixels: int) -> np.ndarray:
    """Return the share (cells, pixels) of each cell that each pixel covers, along one axis."""
    return _overlaps(cells, pixels, 0, 1).astype(np.float32)


def moved_maps(maps: np.ndarray, shift: np.ndarray, zoom: float) -> np.ndarray:
    """Return cells (n, rows, columns, values) as from a camera that is moved by `shift` (down, right) and zoomed."""
    sides = zip(maps.shape[1:3], shift, strict=True)
    down, right = (_overlaps(side, side, by, zoom).astype(np.float32) for side, by in sides)
    return right @ (down @ maps.reshape(*maps.shape[:2], -1)).reshape(maps.shape)


def moved_cells(grid: Grid, from_grid: Grid, shift: np.ndarray, zoom: float) -> np.ndarray:
    """Return the share (cells, from_cells) of each cell that each original one covers. `shift` is down and right."""
    down, right = (_overlaps(*each, zoom) for each in zip(grid, from_grid, shift, strict=True))
    # This is their Kronecker product, for which NumPy's own function takes several times as long.
    return (down[:, None, :, None] * right[:, None]).reshape(len(down) * len(right), -1).astype(np.float32)


def rolled_cells(rows: int, columns: int, aspect: float, roll: float) -> np.ndarray:
    """Return the share (cells, cells) of each cell that each one covers, once turned clockwise by `roll` radians."""
    down, right = (((np.arange(n * POINTS_PER_SIDE) + 0.5) / (n * POINTS_PER_SIDE) - 0.5) for n in (rows, columns))
    points = aspect * right + 1j * down[:, None]

    def cell_of(places: np.ndarray) -> np.ndarray:
        row, column = (places.imag + 0.5) * rows, (places.real / aspect + 0.5) * columns
        return np.ravel_multi_index((row.astype(int), column.astype(int)), (rows, columns), mode="clip")

    cells = rows * columns
    counts = np.bincount((cell_of(points) * cells + cell_of(points * np.exp(-1j * roll))).ravel(), minlength=cells**2)
    return counts.reshape(cells, cells).astype(np.float32) / POINTS_PER_SIDE**2


def _overlaps(cells: int, from_cells: int, shift: float, zoom: float) -> np.ndarray:
    """Return the shares (cells, from_cells) of `moved_cells` along one axis. The outermost cells have no end."""
    edges = (np.linspace(-0.5, 0.5, cells + 1)[:, None] * zoom + 0.5 + shift) * from_cells
    bounds = np.concatenate([[-np.inf], np.arange(1, from_cells), [np.inf]])
    shared = (np.minimum(edges[1:], bounds[1:]) - np.maximum(edges[:-1], bounds[:-1])).clip(min=0)
    return shared / shared.sum(axis=1, keepdims=True)

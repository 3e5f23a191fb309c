"""BORIS's binary table: a row for each step of time, and a column of ones and zeros for each behaviour."""

import re
from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd

from surgest.annotations.marks import POINT, Marks, nothing_in, table_of
from surgest.annotations.source import Source
from surgest.core.errors import raise_faults
from surgest.storage.user_files.sheets import Grid, find_headers, from_inert, header_key, sheet_below


def tables_in(source: Source) -> list[tuple[Grid, int]]:
    """Return the binary tables, with their header rows. A few bad cells are allowed, so that `read` can report them."""

    def is_binary(rows: list[list[str]]) -> bool:
        fitting = [bool(re.fullmatch(r"[01]([.,]0+)?", cell)) for cells in rows for cell in cells[1:] if cell]
        return len(rows) > 1 and sum(fitting) > 0.8 * len(fitting)

    tables = find_headers(source.grids, lambda cells: len(cells) > 1 and header_key(cells[0]) == "time")
    return [(grid, row) for grid, row in tables if is_binary(grid.top()[row:])]


def _with_numbered_columns(grid: Grid, header_row: int) -> Iterator[list[str]]:
    """Yield the rows with numbers for the behaviours' names, since BORIS repeats a name for each of its modifiers."""
    for row, cells in enumerate(grid.rows(), start=1):
        yield (
            ["time", *(cell and str(place) for place, cell in enumerate(cells[1:], 1))] if row == header_row else cells
        )


def read(source: Source, tables: list[tuple[Grid, int]]) -> Marks:
    marks, parts = Marks(table_of([]), from_player=True), []
    for grid, header_row in tables:
        behaviours = grid.top()[header_row - 1]
        numbered = replace(grid, rows=partial(_with_numbered_columns, grid, header_row))
        sheet = replace(sheet_below(numbered, header_row), delimiter=",")
        times_s = sheet.seconds("time").sort_values()
        raise_faults(sheet.faults)
        steps_s = times_s.diff().dropna()
        if not (step_s := steps_s.median()) > 0 or ((steps_s - step_s).abs() > 0.1 * step_s).any():
            raise source.error("its times are not evenly spaced, as those of BORIS's binary table are")
        edges_s = np.append(times_s, times_s.max() + step_s).round(6)
        parts.append(table_of([nothing_in(grid.worksheet)]))
        for place, texts in sheet.cells.drop(columns="time").loc[times_s.index].items():
            counts = sheet.numbers(texts := texts.rename(label := from_inert(behaviours[int(place)])))
            sheet.add_faults(texts[~(counts >= 0) | (counts % 1 > 0)], "is not 0 or 1")
            changes = np.diff(np.concatenate([[0], counts > 0, [0]]).astype(int))
            firsts, stops = np.flatnonzero(changes == 1), np.flatnonzero(changes == -1)
            # Only a point event can be counted more than once in a step.
            if are_points := counts.max() > 1:
                firsts = stops = np.repeat(np.arange(len(counts)), counts.fillna(0).clip(0, 100).astype(int))
            runs = pd.DataFrame({"row": texts.index[firsts], "start_s": edges_s[firsts], "end_s": edges_s[stops]})
            parts.append(table_of(runs.assign(label=label, session=grid.worksheet, left_out=POINT * bool(are_points))))
        marks.faults += sheet.faults
        marks.row_length = max(marks.row_length, step_s)
    marks.notes.append(
        f"{source.name}: a binary table gives times only to {marks.row_length:g} s, joins repeats, and shows a single "
        "point event as a short state; BORIS's project or its table of events is exact"
    )
    return replace(marks, table=pd.concat(parts, ignore_index=True))

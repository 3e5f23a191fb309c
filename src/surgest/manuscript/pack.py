"""Writing the manuscript pack from reports/metrics."""

from collections.abc import Iterator, Mapping
from pathlib import Path
from string import ascii_lowercase
from typing import Any

import matplotlib
import pandas as pd
from matplotlib.figure import Figure

from surgest.manuscript.figures import result_figures
from surgest.manuscript.flow_diagram import flow_diagram
from surgest.manuscript.results import Results
from surgest.manuscript.table_one import table_one
from surgest.manuscript.tables import result_tables
from surgest.manuscript.text import write_draft
from surgest.rendering.canvas import STYLE
from surgest.rendering.exhibits import Exhibit, Plot, Table
from surgest.rendering.standalone_figure import SIMULATED
from surgest.rendering.word import write_word
from surgest.storage.user_files.sheets import to_csv

WORD_FILE = "manuscript.docx"
DPI, MM_PER_INCH = 300, 25.4
PRINT_STYLE = STYLE | {
    "font.size": 7,
    "axes.titlesize": 9,
    "axes.linewidth": 0.6,
    "lines.linewidth": 1.1,
    "lines.markersize": 3.5,
    "legend.frameon": False,
    # Journals refuse Matplotlib's default of Type 3 fonts.
    "pdf.fonttype": 42,
}


def write_pack(metrics: Path, provenance: Mapping[str, Any], folder: Path) -> None:
    results = Results(metrics)
    parts, others = list(table_one(results)), result_tables(results)
    plots = [*filter(None, [flow_diagram(results)]), *result_figures(results)]
    for place, table in enumerate(parts):
        table.label = f"Table 1{ascii_lowercase[place % 26] * (1 + place // 26) if len(parts) > 1 else ''}"
    for number, table in enumerate(others, start=1 + bool(parts)):
        table.label = f"Table {number}"
    for number, plot in enumerate(plots, start=1):
        plot.label = f"Figure {number}"
    draft = write_draft(results, [*parts, *others, *plots], provenance["packages"]["surgest"])

    for name in ("tables", "figures"):
        (folder / name).mkdir()
    for table in (*parts, *others):
        _write_data(table, folder / "tables", results.simulated)
    for plot in plots:
        _write_data(plot, folder / "figures", results.simulated)
        _write_figure(plot, folder / "figures", results.simulated)
    checklist = _appendix(
        1, "The TRIPOD+AI checklist", "The items are numbered as in TRIPOD+AI, and reworded.", draft.checklist()
    )
    _write_csv(checklist.data, folder / "tripod_ai_checklist.csv", results.simulated)
    note = "Hashes are SHA-256 unless stated. The packages are those that were installed when this file was made."
    record = _appendix(
        2, "What reproduces this study", note, pd.DataFrame(_record(provenance), columns=["Kind", "Name", "Value"])
    )
    pictures = {folder / f"figures/{plot.stem}.png": plot for plot in plots}
    write_word(folder / WORD_FILE, draft, [*parts, *others], pictures, [checklist, record], results.simulated)


def _appendix(number: int, title: str, note: str, data: pd.DataFrame) -> Table:
    return Table(
        key=title, label=f"Appendix {number}", title=title, note=note, items=[], data=data, text_columns=data.shape[1]
    )


def _record(provenance: Mapping[str, Any]) -> Iterator[tuple[str, str, str]]:
    changes = " (with changes that were not committed)" if provenance["uncommitted_changes"] else ""
    yield "Workspace", "Commit", f"{provenance['commit'] or 'none'}{changes}"
    yield "Workspace", "Random seed", str(provenance["seed"])
    yield from (("Hashes", name, value or "none") for name, value in provenance["hashes"].items())
    for name, model in provenance["models"].items():
        version = f"version {model['version']}" if model["version"] else "not registered"
        yield "Models", f"{name}, {version}", model["files_hash"]
    yield "Packages", "Versions", "; ".join(f"{name} {version}" for name, version in provenance["packages"].items())


def _write_data(exhibit: Exhibit, folder: Path, simulated: bool) -> None:
    _write_csv(exhibit.data, folder / f"{exhibit.stem}.csv", simulated)
    caption = exhibit.caption + (f" {SIMULATED}" if simulated else "")
    (folder / f"{exhibit.stem}_caption.txt").write_text(f"{caption}\n", encoding="utf-8")


def _write_csv(data: pd.DataFrame, path: Path, simulated: bool) -> None:
    # Without the byte-order mark, Excel garbles minus signs and accents.
    path.write_text(to_csv(data.assign(data="simulated") if simulated else data, decimals=6), encoding="utf-8-sig")


def _write_figure(plot: Plot, folder: Path, simulated: bool) -> None:
    with matplotlib.rc_context(PRINT_STYLE):  # type: ignore[arg-type]
        figure = Figure((plot.width_mm / MM_PER_INCH, plot.height_mm / MM_PER_INCH))
        plot.draw(figure)
        if simulated:
            figure.suptitle("Simulated data", x=0.99, ha="right", fontsize=7, fontweight="bold")
        figure.savefig(folder / f"{plot.stem}.pdf", metadata={"CreationDate": None})
        figure.savefig(folder / f"{plot.stem}.png", dpi=DPI)

"""Filling a workspace with a simulated or a public cohort."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

from surgest.cohort.importers.cholec80 import write_cholec80_cohort
from surgest.cohort.importers.jigsaws import write_jigsaws_cohort
from surgest.cohort.importers.multibypass140 import write_multibypass140_cohort
from surgest.cohort.importers.sar_rarp50 import write_sar_rarp50_cohort
from surgest.cohort.importers.socal import write_socal_cohort
from surgest.cohort.simulation.cohort import Simulation, write_simulated_cohort
from surgest.core.errors import InputError
from surgest.core.names import suggest
from surgest.core.wording import listed
from surgest.ops.scaffold import changed_params, fill_workspace
from surgest.workspace.paths import Workspace

IMPORTERS: dict[str, Callable[..., dict[str, Any]]] = {
    "cholec80": write_cholec80_cohort,
    "jigsaws": write_jigsaws_cohort,
    "socal": write_socal_cohort,
    "multibypass140": write_multibypass140_cohort,
    "sar-rarp50": write_sar_rarp50_cohort,
}


def simulate_cohort(into: Path | str, *, if_untouched: bool = False, **settings: float) -> Path:
    """Render a simulated cohort into a workspace, which is made if need be.

    Settings: `surgeons`, `cases_per_surgeon`, `duration_s`, `effect` (0 plants none), `video`, `sensors`,
    `hand_held`, `operation_s` (whole operations, of which `duration_s` is the step) and `seed`.

    A workspace with a taxonomy, outcomes or covariates of its own is refused. With `if_untouched`, so is one whose
    params.yaml was changed in any way.
    """
    simulation = Simulation.parse(settings, "simulate")
    workspace = Workspace(into)
    if if_untouched and workspace.params_file.is_file() and (changed := changed_params(workspace.params_file)):
        raise InputError(
            f"{workspace.raw}: is empty. Nothing is simulated, since you have set {listed(changed)} in params.yaml. "
            "Put your cohort there or, for the demo, run `surgest simulate --into DIR`"
        )
    return fill_workspace(into, lambda raw: write_simulated_cohort(raw, simulation), is_demo=True)


def import_cohort(
    kind: str,
    source: Path | str,
    into: Path | str,
    *,
    task: str | None = None,
    in_place: bool = False,
    inputs: str = "video",
    tracks: bool = False,
) -> Path:
    """Copy a public data set from its publisher's layout into a workspace, which is made if need be.

    With `in_place`, its videos are not copied, and the case table names them where they are. `inputs` is what
    JIGSAWS's recogniser reads: `video`, `kinematics` or `both`. `tracks` gives SOCAL's tools as tracks.
    """
    if kind not in IMPORTERS:
        raise InputError(f"no importer for {kind!r}; {suggest(kind, IMPORTERS)}")
    if (inputs != "video" and kind != "jigsaws") or (tracks and kind != "socal"):
        raise InputError("--inputs is for jigsaws alone, and --tracks for socal")
    options = {"inputs": inputs} if inputs != "video" else {"tracks": tracks} if tracks else {}
    return fill_workspace(into, lambda raw: IMPORTERS[kind](raw, Path(source), task, in_place, **options))

"""Analysing new videos with a workspace's models, its champions, or a bundle of either."""

import logging
import re
import shutil
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from surgest.annotations.window import parse_window
from surgest.cohort.covariate_table import read_covariates
from surgest.commands.analyser import Analyser
from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.core.parallel import fan_out
from surgest.experiments.promotion.waivers import Waivers, read_waivers
from surgest.ops.model_names import NAMES
from surgest.storage.files import read_json
from surgest.storage.pseudonyms import CASE_PSEUDONYM, Pseudonyms
from surgest.video.copying import SHARED_VIDEO, Blanks
from surgest.video.crop import Crop
from surgest.video.recording import Recording
from surgest.workspace.bundle import Models
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

ALIAS = re.compile(r"(?:models:/surgest-(?!style@)[\w-]+@|@)?([\w-]+)")
WITHOUT_FINGERPRINTS = (
    "The bundle has no fingerprints of its training cases, since they would undo its remedy or its limit on the leak. "
    "So `surgest validate` cannot check that a cohort is external."
)


def analyze_videos(
    videos: Sequence[Path | str],
    out: Path | str,
    *,
    model: Path | str = ".",
    window: str = "",
    crop: str | None = None,
    site: str | None = None,
    allow_cut_short: bool = False,
    deidentify: bool = False,
    key: Path | str | None = None,
    blank_times: str = "",
    blank_regions: Sequence[str] = (),
    covariates: Path | str | None = None,
    out_of_body: str = "",
) -> list[Path]:
    """Write five files into `out/STEM/` for each video, and return those folders.

    `model` is a workspace in which `dvc repro` has run, a bundle, or an alias in this folder's registry, such as
    `champion`. `window`, such as `12:30-23:10`, applies to every video, and so does `crop`, or else that of the `site`.
    A bad video does not stop the others: an InputError names it at the end. `covariates` is a table with a row for
    each video, for an outcome model that takes them.

    With a phase model, `window` may name a phase, and its default is the step that the models' cohort studied.
    `out_of_body` is `proposed`, `none` or times: it confirms what is left out as outside the body.

    `deidentify` names each case by a pseudonym under the `key` file, leaves out the video's path, and adds a copy of
    its pictures in which `blank_times`, written as a window is, and `blank_regions`, as a crop is, are black.
    """
    paths, out = [Path(video) for video in videos], Path(out)
    if twice := [stem for stem, count in Counter(folded(path.stem) for path in paths).items() if count > 1]:
        raise InputError(f"two videos are named {twice[0]!r}, and would be written to one folder; analyse them apart")
    if not deidentify and (key or blank_times or blank_regions):
        raise InputError("--key, --blank-times and --blank-region are for --deidentify, which is not given")
    blanks, folders = None, {path: out / path.stem for path in paths}
    if deidentify:
        regions = [Crop.parse(each, "--blank-region") for each in blank_regions]
        blanks, pseudonyms = (
            Blanks(parse_window(blank_times) if blank_times.strip() else (), regions),
            Pseudonyms(key, out),
        )
        folders = {path: out / pseudonyms.of("case", path.stem) for path in paths}
    _check_folders(out, list(folders.values()), deidentify)
    # Nothing made from these videos is left anywhere but in `out`.
    with TemporaryDirectory() as scratch:
        models = open_models(model, Path(scratch, "models"))
        analyser, shown = Analyser(models, Path(scratch, "cache"), window, out_of_body), models.config.crop(crop, site)
        clinical = read_covariates(Path(covariates), analyser.covariates, paths) if covariates else {}

        # An earlier copy, which may be blanked less, must not pass for this one if the run stops.
        for folder in folders.values() if deidentify else ():
            shutil.rmtree(folder, ignore_errors=True)

        def problem_with(path: Path) -> str | None:
            try:
                recording = Recording.open([path], shown, allow_cut_short)
                analyser.analyze(recording, folders[path], blanks, len(paths) == 1, clinical.get(path))
            except InputError as error:
                return str(error)
            # Hours of other videos must not be lost to one that trips something unforeseen.
            except Exception as error:
                return f"{path}: could not be analysed ({type(error).__name__}: {error})"
            if deidentify:
                logger.info("%s is %s.", path, folders[path].name)
            return None

        problems = list(filter(None, fan_out(problem_with, paths, "Analysing videos", "threads")))
    if problems:
        raise InputError("\n".join(problems))
    return list(folders.values())


def _check_folders(out: Path, folders: Sequence[Path], deidentify: bool) -> None:
    shared = {
        path.name: bool(CASE_PSEUDONYM.fullmatch(path.name))
        and not any(read_json(each)["video"] for each in path.glob("outcome.json"))
        for path in out.glob("*")
    }
    if deidentify and (named := [name for name, is_shared in shared.items() if not is_shared]):
        raise InputError(f"{out}: holds {named[0]!r}, which is not de-identified; choose another folder to share")
    if not deidentify and any((out / name / SHARED_VIDEO).exists() for name in shared if shared[name]):
        raise InputError(f"{out}: holds de-identified cases; give --deidentify, or choose another folder")
    if corrected := [folder for folder in folders if any(folder.glob("corrections/**/[0-9]*.json"))]:
        raise InputError(f"{corrected[0]}: holds corrections of its timeline; choose another folder for --out")


def export_bundle(
    out: Path | str = "bundle.zip", *, model: Path | str | None = None, fingerprints: bool = True, waive: Waivers = ()
) -> Path:
    """Write one file with which `analyze_videos` runs on any machine.

    `model` is a workspace or an alias. The default is this folder's champions, or its latest models if it has none.
    With `fingerprints`, `validate_model` can tell the training videos, and so can anyone else who holds one.
    So they are left out wherever a model has a privacy remedy, or params.yaml limits the leak.
    `waive` has the reason for going ahead though the gate `privacy` refuses.
    """
    # Late, since analysing needs none of it.
    from surgest.experiments.promotion.export_gate import cleared_for_export

    out, waiver = Path(out), read_waivers(waive, ["privacy"]).get("privacy")
    if out.exists():
        raise InputError(f"{out}: exists already; choose another name")
    if model is None:
        from surgest.ops.registry import Registry

        registry, deciding = Registry(workspace := Workspace(".")), (workspace.params.recogniser, "outcome_model")
        model = "@champion" if any(registry.aliased(NAMES[name]) for name in deciding) else "."
        if model == ".":
            logger.warning("No recogniser has been promoted, so this bundle holds the latest models, past no gate.")
    if Path(model).is_file():
        raise InputError(f"{model}: is a bundle already; copy it")
    with TemporaryDirectory() as scratch:
        models, own = open_models(model, Path(scratch)), Workspace(model if Path(model).is_dir() else ".")
        privacy = cleared_for_export(models, own, waiver)
        if fingerprints and (privacy.max_attack_auc is not None or any(map(models.has_remedy, models.names))):
            logger.warning("%s", WITHOUT_FINGERPRINTS)
            fingerprints = False
        models.write_bundle(out, privacy, fingerprints)
    return out


def open_models(reference: Path | str, scratch: Path) -> Models:
    if Path(reference).is_file():
        return Models.of_bundle(Path(reference), scratch)
    if not Path(reference).is_dir() and (alias := ALIAS.fullmatch(str(reference))) and Path("dvc.yaml").is_file():
        # Late, since a bundle needs no MLflow.
        from surgest.ops.aliased_models import aliased_models

        return aliased_models(Workspace("."), alias[1], scratch)
    return Models.of_workspace(Workspace(reference))

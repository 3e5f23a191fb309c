"""Analysing new videos with a workspace's models, its champions, or a bundle of either."""

import logging
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from pathlib import Path
from tempfile import TemporaryDirectory

from surgest.analyser import Analyser
from surgest.annotations.window import parse_window
from surgest.bundle import Models
from surgest.errors import InputError
from surgest.names import folded, listed, suggest
from surgest.parallel import progress
from surgest.video.crop import Crop
from surgest.video.recording import Recording
from surgest.workspace import Workspace

logger = logging.getLogger(__name__)

ALIAS = re.compile(r"(?:models:/surgest-(?:frame|segmenter|outcome)@|@)?([\w-]+)")


def analyze_videos(
    videos: Sequence[Path | str],
    out: Path | str,
    *,
    model: Path | str = ".",
    window: str = "",
    crop: str | None = None,
    site: str | None = None,
    allow_cut_short: bool = False,
) -> list[Path]:
    """Write five files into `out/STEM/` for each video, and return those folders.

    `model` is a workspace in which `dvc repro` has run, a bundle, or an alias in this folder's registry, such as
    `champion`. `window`, such as `12:30-23:10`, applies to every video, and so does `crop`, or else that of the `site`.
    A bad video does not stop the others: an InputError names it at the end.
    """
    paths = [Path(video) for video in videos]
    if twice := [stem for stem, count in Counter(path.stem.casefold() for path in paths).items() if count > 1]:
        raise InputError(f"two videos are named {twice[0]!r}, and would be written to one folder; analyse them apart")
    spans = parse_window(window)
    problems = []
    # Nothing made from these videos is left anywhere but in `out`.
    with TemporaryDirectory() as scratch:
        models = _models(model, Path(scratch, "models"))
        analyser, shown = Analyser(models, Path(scratch, "cache")), _crop(models.config.crops, crop, site)
        for path in progress(paths, "Analysing videos") if len(paths) > 1 else paths:
            try:
                analyser.analyze(Recording.open([path], shown, allow_cut_short), spans, Path(out) / path.stem)
            except InputError as error:
                problems.append(str(error))
            # Hours of other videos must not be lost to one that trips something unforeseen.
            except Exception as error:
                problems.append(f"{path}: could not be analysed ({type(error).__name__}: {error})")
    if problems:
        raise InputError("\n".join(problems))
    return [Path(out) / path.stem for path in paths]


def export_bundle(out: Path | str = "bundle.zip", *, model: Path | str | None = None) -> Path:
    """Write one file with which `analyze_videos` runs on any machine.

    `model` is a workspace or an alias. The default is this folder's champions, or its latest models if it has none.
    """
    out = Path(out)
    if out.exists():
        raise InputError(f"{out}: exists already; choose another name")
    if model is None:
        from surgest.ops.registry import Registry

        model = "@champion" if Registry(Workspace(".")).aliased("surgest-segmenter") else "."
        if model == ".":
            logger.warning("No recogniser has been promoted, so this bundle holds the latest models, past no gate.")
    if Path(model).is_file():
        raise InputError(f"{model}: is a bundle already; copy it")
    with TemporaryDirectory() as scratch:
        _models(model, Path(scratch)).write_bundle(out)
    return out


def _models(reference: Path | str, scratch: Path) -> Models:
    if Path(reference).is_file():
        return Models.of_bundle(Path(reference), scratch)
    if not Path(reference).is_dir() and (alias := ALIAS.fullmatch(str(reference))) and Path("dvc.yaml").is_file():
        # Late, since a bundle needs no MLflow.
        from surgest.ops.aliased_models import aliased_models

        return aliased_models(Workspace("."), alias[1], scratch)
    return Models.of_workspace(Workspace(reference))


def _crop(crops: Mapping[str, Crop | None], crop: str | None, site: str | None) -> Crop | None:
    if crop:
        return Crop.parse(crop, "--crop")
    if not site:
        if cropped := [name for name, each in crops.items() if each]:
            logger.warning(
                "Videos from %s were cropped in training. If these are from there, give --site.", listed(cropped)
            )
        return None
    if not (found := [each for name, each in crops.items() if folded(name) == folded(site)]):
        raise InputError(f"the site {site!r} has no settings; {suggest(site, crops) if crops else 'leave out --site'}")
    return found[0]

"""The models that `analyze` needs, as folders side by side, and as one file that runs anywhere with no download."""

import logging
import zipfile
import zlib
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from surgest.core.errors import InputError
from surgest.core.names import folded, listed, suggest
from surgest.encoders.backbones import load_backbone
from surgest.encoders.base import Encoder
from surgest.encoders.frozen import FrozenEncoder
from surgest.encoders.settings import BackboneSettings, EncoderSettings, InputSettings
from surgest.outcomes.model import OutcomeConfig
from surgest.recognition.frame.settings import FrameConfig
from surgest.recognition.segmenter.model import SegmenterConfig
from surgest.storage.files import atomic_write
from surgest.storage.hashing import hash_paths
from surgest.storage.schema import Settings, Stored
from surgest.training.weights import load_weights, save_weights
from surgest.video.crop import Crop
from surgest.workspace.params import Params, Recogniser
from surgest.workspace.paths import Workspace

logger = logging.getLogger(__name__)

MANIFEST = "bundle.json"


class StoredBackbone(Settings):
    settings: BackboneSettings
    architecture: dict[str, Any]


class BundleConfig(Stored):
    recogniser: Recogniser
    # Of every site that has settings.
    crops: dict[str, Crop | None] = {}
    # By registered model, if they came from the registry.
    versions: dict[str, int] = {}
    # The frozen encoders, whose weights lie in `encoders/0`, ...
    backbones: tuple[StoredBackbone, ...] = ()

    @classmethod
    def of(cls, params: Params) -> "BundleConfig":
        return cls(recogniser=params.recogniser, crops={name: site.crop for name, site in params.sites.items()})

    def crop(self, given: str | None, site: str | None) -> Crop | None:
        if given:
            return Crop.parse(given, "--crop")
        if not site:
            if cropped := listed(name for name, each in self.crops.items() if each):
                logger.warning(
                    "Videos from %s were cropped in training. If these are from there, give --site.", cropped
                )
            return None
        if not (found := [each for name, each in self.crops.items() if folded(name) == folded(site)]):
            remedy = suggest(site, self.crops) if self.crops else "leave out --site"
            raise InputError(f"the site {site!r} has no settings; {remedy}")
        return found[0]


@dataclass(frozen=True)
class Models:
    """`folder` holds `segmenter`, and perhaps `frame`, `change_points`, `outcome`, `live` and `live_ranges`."""

    folder: Path
    config: BundleConfig
    name: str
    remedy: str = field(default="run `dvc repro`")

    @classmethod
    def of_workspace(cls, workspace: Workspace) -> "Models":
        if not (workspace.segmenter / "config.json").is_file():
            raise InputError(
                f"{workspace.root}: holds no trained recogniser; --model takes a bundle, an alias such as champion, "
                "or a workspace with annotated videos in which `dvc repro` has run"
            )
        return cls(workspace.models, BundleConfig.of(workspace.params), str(workspace.root)).checked()

    @classmethod
    def of_bundle(cls, path: Path, scratch: Path) -> "Models":
        try:
            with zipfile.ZipFile(path) as archive:
                archive.getinfo(MANIFEST)
                archive.extractall(scratch)
        except (zipfile.BadZipFile, KeyError, zlib.error, EOFError, NotImplementedError) as error:
            raise InputError(f"{path}: is no bundle of `surgest export`, or is damaged ({error})") from error
        return cls(scratch, BundleConfig.read(scratch / MANIFEST), str(path), "export it again").checked()

    @property
    def recogniser_folders(self) -> list[Path]:
        names = ["segmenter"] if self.config.recogniser == "segmenter" else ["frame", "change_points"]
        return [self.folder / name for name in names]

    @property
    def has_outcome(self) -> bool:
        return (self.folder / "outcome/config.json").is_file()

    @property
    def inputs(self) -> list[InputSettings]:
        segmenter, frame = self._configs()
        return list(dict.fromkeys([*segmenter.settings.inputs, *(frame.encoders if frame else ())]))

    def checked(self) -> "Models":
        segmenter, frame = self._configs()
        labels = {segmenter.taxonomy.gestures, *([frame.taxonomy.gestures] if frame else [])}
        if frame and frame.rate_hz != segmenter.rate_hz:
            raise InputError(f"{self.name}: its models were trained at different rates; {self.remedy}")
        if self.has_outcome:
            outcome = OutcomeConfig.read(self.folder / "outcome/config.json")
            labels.add(outcome.taxonomy.gestures)
            if outcome.recogniser_hash not in (None, hash_paths(*self.recogniser_folders)):
                raise InputError(f"{self.name}: its outcome model belongs to another recogniser; {self.remedy}")
        if len(labels) > 1:
            raise InputError(f"{self.name}: its models have different taxonomies; {self.remedy}")
        return self

    def stored_encoders(self) -> Mapping[EncoderSettings, Encoder]:
        encoders: dict[EncoderSettings, Encoder] = {}
        for index, stored in enumerate(self.config.backbones):
            backbone = load_backbone(stored.settings, stored.architecture)
            load_weights(backbone, self.folder / f"encoders/{index}")
            encoders[stored.settings] = FrozenEncoder(backbone)
        return encoders

    def write_bundle(self, path: Path) -> None:
        # The segmenter always goes along, since it judges whether a video is familiar.
        folders = {self.folder / "segmenter", *self.recogniser_folders, *([self.folder / "outcome"] * self.has_outcome)}
        folders |= {self.folder / "live", self.folder / "live_ranges"}
        with TemporaryDirectory() as scratch, atomic_write(path) as partial:
            backbones = [load_backbone(each) for each in self.inputs if each.kind != "flow" and each.kind != "pictures"]
            for index, backbone in enumerate(backbones):
                save_weights(backbone, Path(scratch, f"encoders/{index}"))
            stored = tuple(StoredBackbone(settings=each.settings, architecture=each.architecture) for each in backbones)
            self.config.model_copy(update={"backbones": stored}).write(Path(scratch, MANIFEST))
            files = {file.relative_to(self.folder): file for folder in folders for file in folder.rglob("*")}
            files |= {file.relative_to(scratch): file for file in Path(scratch).rglob("*")}
            with zipfile.ZipFile(partial, "w", strict_timestamps=False) as archive:
                for name in sorted(files):
                    archive.write(files[name], name)

    def _configs(self) -> tuple[SegmenterConfig, FrameConfig | None]:
        frame = FrameConfig.read(self.folder / "frame/config.json") if self.config.recogniser == "frame_model" else None
        return SegmenterConfig.read(self.folder / "segmenter/config.json"), frame

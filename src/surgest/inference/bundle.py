"""The models that `analyze` needs, as folders side by side, and as one file that runs anywhere with no download."""

import logging
import zipfile
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from surgest.annotations.track_settings import TrackSettings
from surgest.core.errors import InputError
from surgest.core.names import folded, suggest
from surgest.core.wording import listed
from surgest.encoders.backbone import backbone_encoders
from surgest.encoders.backbones.storage import save_backbone
from surgest.encoders.base import EncodeBatch, Encoder, VideoEncoder
from surgest.encoders.registry import AnyBackbone
from surgest.outcomes.trained.model import OutcomeConfig
from surgest.recognition.recogniser import Recogniser, RecogniserConfig
from surgest.recognition.registry import LIVE, METHODS, PHASES, RecogniserName, judge_of, method_type
from surgest.sensors.settings import LengthUnit
from surgest.storage.bundle_file import MANIFEST, unpack_bundle
from surgest.storage.hashing import hash_paths
from surgest.storage.schema import Settings, Stored
from surgest.storage.scratch import keep_permissions, scratch_folder
from surgest.validation.development import Development
from surgest.video.crop import Crop
from surgest.workspace.digests import training_ids
from surgest.workspace.fingerprints import fingerprints_of
from surgest.workspace.params import Params
from surgest.workspace.paths import Workspace, development_file, folder_name, recogniser_folders

logger = logging.getLogger(__name__)

PRIVACY = "privacy.json"


class StoredBackbone(Settings):
    settings: AnyBackbone
    architecture: dict[str, Any]


class BundleConfig(Stored):
    # Version 1 held Hugging Face encoders as raw weights, which `read_backbone` still opens.
    format_version: int = 2
    recogniser: RecogniserName
    # Of every site that has settings.
    crops: dict[str, Crop | None] = {}
    # Whether time outside the body was left out by the rule on the picture.
    out_of_body: bool = False
    # How the cohort's sensor tables and further tracks were read.
    length_unit: LengthUnit = "m"
    tracks: TrackSettings = TrackSettings()
    # By registered model, if they came from the registry.
    versions: dict[str, int] = {}
    # The frozen encoders, whose weights lie in `encoders/0`, ...
    backbones: tuple[StoredBackbone, ...] = ()

    @classmethod
    def of(cls, params: Params) -> "BundleConfig":
        crops = {name: site.crop for name, site in params.sites.items()}
        unit, tracks = params.sensors.length_unit if params.sensors else "m", params.tracks or TrackSettings()
        return cls(
            recogniser=params.recogniser, crops=crops, out_of_body=params.out_of_body, length_unit=unit, tracks=tracks
        )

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
    """`folder` holds the recogniser's folders, and perhaps its judge's, `phases`, `outcome` and the live model's."""

    folder: Path
    config: BundleConfig
    name: str
    remedy: str = field(default="run `dvc repro`")
    # None for a bundle or an alias.
    workspace: Workspace | None = None

    @classmethod
    def of_workspace(cls, workspace: Workspace, needed: str | None = None) -> "Models":
        """It must hold the model that is `needed`, or else the recogniser that params.yaml chooses."""
        if not workspace.params_file.is_file() or not workspace.has_model(needed or workspace.params.recogniser):
            raise InputError(
                f"{workspace.root}: holds no trained {'live model' if needed == LIVE else 'recogniser'}; --model takes "
                "a bundle, an alias such as champion, or a workspace with annotated videos in which `dvc repro` has "
                "run, and in whose params.yaml that model does not have `train: false`"
            )
        return cls(
            workspace.models, BundleConfig.of(workspace.params), str(workspace.root), workspace=workspace
        ).checked()

    @classmethod
    def of_bundle(cls, path: Path, scratch: Path) -> "Models":
        unpack_bundle(path, scratch)
        return cls(scratch, BundleConfig.read(scratch / MANIFEST), str(path), "export it again").checked()

    def has(self, model: str) -> bool:
        return self.config_file(model).is_file()

    def config_file(self, model: str) -> Path:
        return self.folder / folder_name(model) / "config.json"

    @property
    def names(self) -> list[str]:
        """Of the models that a bundle of these would hold."""
        wanted = self.config.recogniser, judge_of(self.config.recogniser), LIVE, PHASES, "outcome_model"
        return [name for name in dict.fromkeys(wanted) if self.has(name)]

    def load(self, recogniser: str) -> Recogniser:
        return method_type(recogniser).load(*recogniser_folders(self.folder, recogniser))

    def hash_of(self, model: str) -> str:
        """Of its files, which are the same in a workspace, a bundle and the registry."""
        return hash_paths(*(recogniser_folders(self.folder, model) if model in METHODS else [self.folder / "outcome"]))

    def development(self, model: str) -> Development | None:
        """The first release kept none. A workspace that lacks one still knows its training cases."""
        path, own_hash = development_file(self.folder, model), self.hash_of(model)
        if path.is_file() and (record := Development.read(path)).model_hash == own_hash:
            return record
        if self.workspace and self.has(model) and self.workspace.videos.is_file():
            fingerprints = fingerprints_of(self.workspace, training_ids(self.workspace))
            return Development(model_hash=own_hash, fingerprints=fingerprints)
        return None

    def developments(self) -> dict[str, Development]:
        """Of the models that a validation scores."""
        return {name: own for name in (self.config.recogniser, "outcome_model") if (own := self.development(name))}

    def has_remedy(self, model: str) -> bool:
        """Whether it was trained with a remedy against membership inference."""
        if model in METHODS:
            return any(each.remedy for each in self._configs(model))
        private = OutcomeConfig.read(self.config_file(model)).settings.private
        return bool(private and private.epsilon)

    def inputs_of(self, *recognisers: str) -> list[Encoder]:
        return list(dict.fromkeys(each for config in self._configs(*recognisers) for each in config.inputs))

    def checked(self) -> "Models":
        configs = self._configs(self.config.recogniser, judge_of(self.config.recogniser))
        labels = {config.taxonomy.gestures for config in configs}
        if len({config.rate_hz for config in configs}) > 1:
            raise InputError(f"{self.name}: its models were trained at different rates; {self.remedy}")
        if self.has("outcome_model"):
            outcome = OutcomeConfig.read(self.folder / "outcome/config.json")
            labels.add(outcome.taxonomy.gestures)
            if outcome.recogniser_hash not in (None, self.hash_of(self.config.recogniser)):
                raise InputError(f"{self.name}: its outcome model belongs to another recogniser; {self.remedy}")
        if len(labels) > 1:
            raise InputError(f"{self.name}: its models have different taxonomies; {self.remedy}")
        return self

    def stored_encoders(self) -> Mapping[VideoEncoder, EncodeBatch]:
        """Load the encoders whose weights a bundle holds, which then need no download."""
        return {
            stored.settings: stored.settings.freeze(
                stored.settings.read_backbone(stored.architecture, self.folder / f"encoders/{index}")
            )
            for index, stored in enumerate(self.config.backbones)
        }

    def write_bundle(self, path: Path, privacy: Stored | None = None, fingerprints: bool = False) -> None:
        names = [name for name in self.names if name != "outcome_model"]
        folders = {folder for name in names for folder in recogniser_folders(self.folder, name)}
        folders |= {self.folder / "live_ranges", *([self.folder / "outcome"] if self.has("outcome_model") else [])}
        inputs = self.inputs_of(*names)
        with scratch_folder(path.parent) as scratch:
            stored = []
            for index, encoder in enumerate(backbone_encoders(inputs)):
                save_backbone(backbone := encoder.load_backbone(), Path(scratch, f"encoders/{index}"))
                stored.append(StoredBackbone(settings=encoder, architecture=backbone.architecture))
            self.config.model_copy(update={"backbones": tuple(stored)}).write(Path(scratch, MANIFEST))
            for model, record in self.developments().items():
                record.to_export(fingerprints, self.has_remedy(model)).write(development_file(Path(scratch), model))
            if privacy:
                privacy.write(Path(scratch, PRIVACY))
            files = {file.relative_to(self.folder): file for folder in folders for file in folder.rglob("*")}
            files |= {file.relative_to(scratch): file for file in Path(scratch).rglob("*")}
            with zipfile.ZipFile(partial := scratch / "bundle.zip", "w", strict_timestamps=False) as archive:
                for name in sorted(files):
                    archive.write(files[name], name)
            if path.exists():
                keep_permissions(path, partial)
            partial.rename(path)

    def _configs(self, *names: str) -> list[RecogniserConfig]:
        """A model that the folder lacks is passed over."""
        return [method_type(name).config_type.read(self.config_file(name)) for name in names if self.has(name)]

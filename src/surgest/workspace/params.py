"""params.yaml, parsed once into frozen, typed settings."""

import io
import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple, Self, TypeVar

from pydantic import ConfigDict, Field, NonNegativeInt, PositiveInt, model_validator
from ruamel.yaml import YAML, CommentedMap, CommentedSeq, YAMLError

from surgest.cohort.settings import SiteSettings, SplitSettings
from surgest.cohort.tables.columns import MEAN_SKILL
from surgest.core.errors import InputError
from surgest.core.grid import MAX_RATE_HZ
from surgest.core.names import folded, suggest
from surgest.core.settings import Settings
from surgest.core.taxonomy import Taxonomy
from surgest.encoders.base import Encoder, VideoEncoder, streaming_encoders
from surgest.encoders.checkpoint import pin_checkpoints
from surgest.encoders.flow import FlowEncoder
from surgest.encoders.image_model import DINOV2, RESNET, VIT
from surgest.encoders.registry import AnyBackbone, AnyVideoEncoder
from surgest.encoders.video_model import PAPER_BACKBONES
from surgest.features.settings import MAX_LABELS_FOR_ALL_NGRAMS, FeatureSettings
from surgest.migrations.params import FORMAT_VERSION, implied_format, migrated_params
from surgest.outcomes.kinds.registry import Outcome, kind_of
from surgest.outcomes.settings import OutcomeModelSettings
from surgest.recognition.change_point_model import ChangePointSettings
from surgest.recognition.frame.settings import FrameSettings
from surgest.recognition.phases.settings import PhaseSettings
from surgest.recognition.registry import (
    GESTURE_METHODS,
    GESTURES,
    METHODS,
    PHASES,
    RECOGNISERS,
    TRACKS,
    UNSEARCHED,
    RecogniserName,
    method_type,
    target_of,
)
from surgest.recognition.segmenter.settings import LiveSettings, SegmenterSettings
from surgest.recognition.targets import Target, TimelineTarget
from surgest.recognition.tracks.labels import TrackTarget
from surgest.recognition.tracks.settings import LearnedTrackSettings
from surgest.sensors.settings import SensorTableSettings
from surgest.storage.files import write_text
from surgest.storage.hashing import hash_values
from surgest.storage.schema import Stored
from surgest.storage.user_files.text import read_text
from surgest.style.settings import StyleSettings
from surgest.training.search_space import Space, TuneSettings, check_space
from surgest.workspace.analysis_settings import AnalysisSettings, analysis_sections
from surgest.workspace.demo_settings import resolve_shortcuts
from surgest.workspace.gate_settings import ExportSettings, PromoteSettings
from surgest.workspace.starting_encoders import with_starting_encoders

if TYPE_CHECKING:
    from surgest.recognition.method import Method

# The style model reads this recogniser's encodings.
STYLE_ENCODINGS = "segmenter"
TURNED_OFF = "params.yaml turns it off with `train: false`"
Section = TypeVar("Section", bound=AnalysisSettings)


class OtherModel(NamedTuple):
    """A model that is no recognition method. It answers what the params ask of a `Method`, under the same names."""

    other_sections: tuple[str, ...] = ()
    search_space: Space = {}
    inputs: tuple[Encoder, ...] = ()

    def of(self, params: object) -> Self:
        return self


OTHER_MODELS = {"style": OtherModel(), "outcome_model": OtherModel(other_sections=("outcomes", "features"))}
# Every model, in the order of the pipeline.
MODELS = (*METHODS, *OTHER_MODELS)


class EncodeSettings(Settings):
    # What the frame model reads of a video. Their vectors are joined.
    encoders: tuple[AnyVideoEncoder, ...] = Field((FlowEncoder(),), min_length=1)


class PaperProtocolSettings(Settings):
    # One random split of the papers' kind is added to the report for each, such as [0, 1, 2, 3, 4].
    seeds: tuple[NonNegativeInt, ...] = ()


class AblationSettings(Settings):
    # `surgest ablate` trains each variant once with each.
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    # The image models to compare.
    encoders: tuple[AnyVideoEncoder, ...] = (RESNET, VIT, DINOV2)


class CompareSettings(Settings):
    # The first is the baseline, on which the heads and the ways of fine-tuning are tried.
    backbones: tuple[AnyBackbone, ...] = Field(PAPER_BACKBONES, min_length=1)
    # Each variant is trained once with each.
    seeds: tuple[NonNegativeInt, ...] = Field((0,), min_length=1)
    # The least share of the cases that is tested on.
    test_share: float = Field(0.25, gt=0, le=0.5)


class ComputeSettings(Settings):
    """The settings of where the heavy work runs. Changing them retrains nothing."""

    # A Ray cluster as host:port, `auto` for the one that this machine is a node of, or `local` to start Ray here.
    ray_address: str | None = None
    # How many of this machine's GPUs to use. Null takes one if there is one, and more start Ray.
    gpus: PositiveInt | None = None
    # Above 1, so many workers share each batch of a fine-tuning.
    workers_per_model: PositiveInt = 1

    @model_validator(mode="after")
    def _check_address(self) -> Self:
        if self.ray_address is not None and not re.fullmatch(r"auto|local|[^\s/]+:\d+", self.ray_address):
            raise ValueError(f"ray_address must be host:port, auto or local, with no ray:// (got {self.ray_address!r})")
        return self


class CardSettings(Settings):
    # Your own words for the outcome model's card and the manuscript, by TRIPOD+AI item, such as 17 or 18a.
    tripod: dict[Annotated[str, Field(pattern=r"^([1-9]|1\d|2[0-7])[a-g]?$")], str] = {}


class RegistrySettings(Settings):
    # An MLflow server of your own. Null is mlflow.db in the workspace.
    tracking_uri: str | None = None


class Params(Stored):
    """The content of params.yaml. A recogniser that is not named here trains once it is chosen or has a section."""

    model_config = ConfigDict(extra="allow")
    migrated = staticmethod(migrated_params)

    # The version of the file's layout. `surgest upgrade` raises it.
    format_version: int = FORMAT_VERSION
    # For training, folds and intervals.
    seed: NonNegativeInt = 0
    # How many pictures a second are sampled. The first paper uses 6.
    rate_hz: float = Field(5, gt=0, le=MAX_RATE_HZ)
    # The gestures: `dissection`, `jigsaws`, `sar-rarp50`, or your own.
    taxonomy: Taxonomy
    # The phases of whole operations, among which a case's window is found.
    phases: PhaseSettings | None = None
    # Whether a rule on the picture finds time outside the body, and leaves it out.
    out_of_body: bool = True
    # How the tables in the case table's column `sensors` are read. Null leaves that column unread.
    sensors: SensorTableSettings | None = SensorTableSettings()
    # How the files in the case table's column `tracks` are read, and which are learned. Null leaves them unread.
    tracks: LearnedTrackSettings | None = LearnedTrackSettings()
    # Settings for each site that needs any, by its name.
    sites: dict[str, SiteSettings] = {}
    # The outcomes to study, each by its column of the case table.
    outcomes: dict[str, Outcome] = {}
    # Clinical columns that gestures must add to, and that associations are adjusted for.
    covariates: tuple[str, ...] = ()
    # Columns whose groups the fairness audit compares.
    attributes: tuple[str, ...] = ()
    # A column of skill scores, or a list with one column for each rater.
    skill: str | Annotated[tuple[str, ...], Field(min_length=1)] | None = None
    # How cases are dealt into folds.
    split: SplitSettings = SplitSettings()
    # Whose timelines `analyze` and the outcome studies use: `segmenter`, `frame_model` or `ms_tcn`.
    recogniser: RecogniserName = "segmenter"
    # The default recogniser.
    segmenter: SegmenterSettings = SegmenterSettings()
    # The causal segmenter that `surgest watch` runs. Its other settings are the segmenter's.
    live: LiveSettings = LiveSettings()
    # The frame model's inputs.
    encode: EncodeSettings = EncodeSettings()
    # The recogniser of the first paper.
    frame_model: FrameSettings = FrameSettings()
    # How the frame model's probabilities are cut into gestures.
    change_points: ChangePointSettings = ChangePointSettings()
    # The papers' random splits, for comparison.
    paper_protocol: PaperProtocolSettings = PaperProtocolSettings()
    # For `surgest ablate`.
    ablation: AblationSettings = AblationSettings()
    # For `surgest compare`.
    compare: CompareSettings = CompareSettings()
    # For `surgest tune`.
    tune: TuneSettings = TuneSettings()
    # Where the heavy work runs.
    compute: ComputeSettings = ComputeSettings()
    # How timelines become features.
    features: FeatureSettings = FeatureSettings()
    # The models that predict the outcomes.
    outcome_model: OutcomeModelSettings = OutcomeModelSettings()
    # The style model.
    style: StyleSettings = StyleSettings()
    # What only the study's authors know.
    cards: CardSettings = CardSettings()
    # The gates of `surgest promote`. Null turns one off. The defaults are a start, and no clinical standard.
    promote: PromoteSettings = PromoteSettings()
    # The limit on what a bundle may give away.
    export: ExportSettings = ExportSettings()
    # Where MLflow stores runs and models.
    registry: RegistrySettings = RegistrySettings()

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse_yaml(read_text(path), path)

    @classmethod
    def parse_yaml(cls, text: str, path: Path) -> Self:
        """Return the params that the file at `path` would give if it held this text."""
        resolve_shortcuts(given := _loaded(text, path), path.parent / "data/raw")
        pin_checkpoints(given, path.parent)
        params = cls.parse(with_format_version(given, path), path)
        return params.model_copy(update={"segmenter": with_starting_encoders(params.segmenter, path.parent)})

    @classmethod
    def known_keys(cls) -> list[str]:
        """Return the keys that params.yaml may have, among them a section for every recogniser."""
        return list(dict.fromkeys([*cls.model_fields, *RECOGNISERS, *analysis_sections()]))

    def trains(self, model: str) -> bool:
        """Return whether params.yaml has a section for this model, and does not turn it off."""
        return (section := getattr(self, model, None)) is not None and section.train

    @property
    def phase_taxonomy(self) -> Taxonomy | None:
        return self.phases.taxonomy if self.phases else None

    def target(self, name: str = GESTURES) -> Target:
        """Return the target of this name. One with no section in params.yaml has the gestures' labels."""
        if name == PHASES and self.phases:
            return TimelineTarget(name, self.phases.taxonomy, self.phases.rate_hz, is_of_whole_recording=True)
        if name == TRACKS:
            learned = self.tracks if self.tracks and self.tracks.learn else self
            return TrackTarget(name, learned.taxonomy, self.rate_hz)
        return TimelineTarget(name, self.taxonomy, self.rate_hz)

    @property
    def recognisers(self) -> list[str]:
        """Return the names of the recognisers that train."""
        return [name for name in RECOGNISERS if self.trains(name)]

    @property
    def searchable(self) -> list[str]:
        """Return the names of the models that train, and whose settings can be searched."""
        return [name for name in MODELS if name not in UNSEARCHED and self.trains(name)]

    def section(self, model: str) -> Any:
        """Return a model's settings, which are the defaults if params.yaml has none."""
        return getattr(self, model, None) or self._parsed(model, {})

    def of_analysis(self, settings: type[Section]) -> Section:
        """Return an analysis's section, given its class."""
        return getattr(self, settings.section)

    def method(self, name: str) -> "Method":
        return method_type(name).of(self)

    def search_space(self, model: str) -> Space:
        return self.tune.spaces.get(model, _model_type(model).search_space)

    def sections_of(self, model: str) -> set[str]:
        """Return the keys of a model's own section, and of those that say what it learns from."""
        rate = [] if target_of(model) == PHASES else ["rate_hz"]
        return {*rate, model, *_model_type(model).other_sections}

    def hash_of(self, model: str) -> str:
        """Return a hash of the settings that a search of this model starts from.

        Stored searches hold it, so a key at its default, as a new one is, does not count. Nor does distillation, since
        a search scores fold models, which are never distilled.
        """
        sections = self.sections_of(model)
        dump = self.model_dump(mode="json", include=sections, exclude={model: {"distillation"}}, exclude_defaults=True)
        # An encoder's `kind` is a default too.
        kinds = [encoder.kind for encoder in _model_type(model).of(self).inputs]
        return hash_values({name: dump.get(name, {}) for name in sections}, kinds, self.taxonomy.gestures)

    @property
    def stored_inputs(self) -> dict[str, list[Encoder]]:
        """Return the inputs of the models that train, by the recogniser in whose folder they are stored."""
        by_folder: dict[str, list[Encoder]] = {name: [] for name in RECOGNISERS}
        for method in (self.method(name) for name in GESTURE_METHODS if self.trains(name)):
            by_folder[method.shares_encodings_with or method.name] += method.inputs
        by_folder[STYLE_ENCODINGS] += self.style_encoders
        return {name: list(dict.fromkeys(inputs)) for name, inputs in by_folder.items()}

    @property
    def reads_sensors(self) -> bool:
        """Return whether any recogniser that trains reads sensors."""
        return any(each.source == "sensors" for inputs in self.stored_inputs.values() for each in inputs)

    @property
    def style_encoders(self) -> tuple[VideoEncoder, ...]:
        """Return the segmenter's encoders through which the style model sees the video.

        A fine-tuned encoder has learned the labels that are to be foreseen, and a video model looks ahead.
        """
        return streaming_encoders(self.segmenter.encoders) if self.style.train and self.style.vision else ()

    def _parsed(self, recogniser: str, given: Any) -> Settings:
        method = method_type(recogniser)
        settings_type: Any = method.model_fields["settings"].annotation
        return settings_type.parse(
            method.default_section(self) | given if isinstance(given, dict) else given, recogniser
        )

    @model_validator(mode="before")
    @classmethod
    def _study_mean_skill(cls, given: Any) -> Any:
        if (
            isinstance(given, dict)
            and isinstance(given.get("skill"), list)
            and isinstance(given.get("outcomes", {}), dict)
        ):
            return given | {
                "outcomes": {MEAN_SKILL: {"kind": "continuous", "better": "higher"}} | given.get("outcomes", {})
            }
        return given

    @model_validator(mode="after")
    def _parse_other_sections(self) -> Self:
        given, analyses = self.model_extra, analysis_sections()
        assert given is not None
        for name in sorted({*given, self.recogniser, *analyses} - set(type(self).model_fields)):
            section = {} if given.get(name) is None else given[name]
            given[name] = analyses[name].parse(section, name) if name in analyses else self._parsed(name, section)
        return self

    @model_validator(mode="after")
    def _check_spaces(self) -> Self:
        for model, space in self.tune.spaces.items():
            if model not in MODELS or model in UNSEARCHED:
                raise ValueError(f"tune.spaces: no model {model!r} can be searched; {suggest(model, self.searchable)}")
            check_space(model, self.section(model), space)
        return self

    @model_validator(mode="after")
    def _check_site_aliases(self) -> Self:
        for site in self.sites.values():
            self.taxonomy.check_aliases(site.aliases)
        return self

    @model_validator(mode="after")
    def _check_covariates(self) -> Self:
        outcomes = [folded(each) for name, outcome in self.outcomes.items() for each in kind_of(outcome).formats(name)]
        if both := [name for name in self.covariates if folded(name) in outcomes]:
            raise ValueError(f"{both[0]!r} cannot be both an outcome and a covariate")
        events = [folded(name) for outcome in self.outcomes.values() for name in kind_of(outcome).further_columns]
        if both := [name for name in self.covariates if folded(name) in events]:
            raise ValueError(f"{both[0]!r} cannot be both an outcome's event and a covariate")
        if self.outcome_model.use_covariates and not self.covariates:
            raise ValueError("outcome_model.use_covariates needs `covariates` to name columns of the case table")
        return self

    @model_validator(mode="after")
    def _check_private_outcomes(self) -> Self:
        settings, private = self.outcome_model, self.outcome_model.private
        if not private.epsilon:
            return self
        for name, outcome in self.outcomes.items():
            if reason := private.obstacle(name, outcome):
                raise ValueError(reason)
        takes_ngrams = not settings.feature_families or "sequence" in settings.feature_families
        if takes_ngrams and len(self.taxonomy.gestures) > MAX_LABELS_FOR_ALL_NGRAMS:
            raise ValueError(
                f"with over {MAX_LABELS_FOR_ALL_NGRAMS} gestures, only the n-grams that occur are features, which "
                "a private model would give away; list outcome_model.feature_families without `sequence`"
            )
        return self

    @model_validator(mode="after")
    def _check_skill(self) -> Self:
        if "id_skill_text" in self.style.representations and not self.skill:
            raise ValueError("style: id_skill_text needs `skill` to name a column of the case table")
        return self


def _model_type(model: str) -> "OtherModel | type[Method]":
    return OTHER_MODELS.get(model) or method_type(model)


def read_yaml(path: Path, yaml: YAML | None = None) -> Any:
    """Return a YAML file's content, or raise an InputError that names the file."""
    return _loaded(read_text(path), path, yaml)


def with_format_version(given: Any, path: Path) -> Any:
    """Return the content of a params.yaml. If it states no format, it gets that of its workspace's release."""
    if not isinstance(given, dict) or "format_version" in given:
        return given
    pipeline = path.with_name("dvc.yaml")
    return {"format_version": implied_format(read_yaml(pipeline) if pipeline.is_file() else None)} | given


def _loaded(text: str, path: Path, yaml: YAML | None = None) -> Any:
    try:
        return (yaml or YAML(typ="safe", pure=True)).load(text)
    except (YAMLError, RecursionError, ValueError) as error:
        raise InputError(f"{path}: cannot be read as YAML: {error}") from error


def commented_yaml() -> YAML:
    """Return a reader and writer of YAML that keeps comments and quotes."""
    yaml = YAML()
    yaml.width, yaml.preserve_quotes = 120, True
    yaml.representer.add_representer(type(None), lambda to, _: to.represent_scalar("tag:yaml.org,2002:null", "null"))
    return yaml


def set_params(path: Path, values: dict[str, Any]) -> None:
    """Set values by dotted key. The file keeps its comments, and is left alone if it has them already."""
    document = read_yaml(path, yaml := commented_yaml())
    changed = False
    for dotted, value in values.items():
        *sections, key = dotted.split(".")
        section = document
        for name in sections:
            section = section.setdefault(name, {})
        if key not in section or section[key] != value:
            section[key], changed = _on_one_line(value), True
    if changed:
        yaml.dump(document, stream := io.StringIO())
        write_text(path, stream.getvalue())


def _on_one_line(value: Any) -> Any:
    """Return a value that YAML writes on one line. A block would go below the comment of the next key."""
    if isinstance(value, dict | list):
        value = CommentedMap(value) if isinstance(value, dict) else CommentedSeq(value)
        value.fa.set_flow_style()
    return value

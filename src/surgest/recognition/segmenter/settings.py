"""Settings of the segmenter, and its profiles."""

from typing import Annotated, Any, Literal, Self

from pydantic import (
    Field,
    NonNegativeFloat,
    NonNegativeInt,
    PositiveFloat,
    PositiveInt,
    SerializeAsAny,
    model_validator,
)

from surgest.core.names import suggest
from surgest.core.settings import Settings
from surgest.encoders.base import Encoder, streaming_encoders
from surgest.encoders.edges import EDGES
from surgest.encoders.flow import FLOW
from surgest.encoders.image_model import DINOV2, IMAGE_MODEL
from surgest.encoders.registry import ENCODERS, by_kind
from surgest.encoders.sensors import SensorEncoder
from surgest.recognition.frame.settings import FinetunedEncoder, FrameSettings
from surgest.recognition.settings import RecogniserSettings
from surgest.storage.schema import ModelSettings, overlaid
from surgest.training.schedule import Schedule

# Every profile but `standard` takes this plainer model, which does not configure itself, and changes that.
PLAIN: dict[str, Any] = {
    "self_configuring": False,
    "optimiser": "adamw",
    "network": {"gaps": False, "spatial": False},
    "augmentation": {"shift": 0.08, "zoom": 1.15, "roll_deg": 0},
    "decoding": {"emission_weight": 15, "boundary_weight": 1, "balance": 0, "live_margin": None},
}
FROM_PLAIN: dict[str, dict[str, Any]] = {
    "quick": {
        "encoders": [{"kind": "flow"}],
        "network": {"blocks": 3, "input_dropout": 0.1},
        "augmentation": {"mixup": 0},
        "schedule": {"epochs": 20, "learning_rate": 0.005},
    },
    "paper": {
        "encoders": [DINOV2.model_dump()],
        "network": {
            "width": 256,
            "blocks": 10,
            "decoders": 3,
            "heads": 8,
            "attention": "dual",
            "attention_every": 1,
            "scales": 4,
            "input_dropout": 0.3,
        },
        "loss": {"focal_gamma": 2, "label_smoothing": 0, "boundary_kind": "gaussian"},
        "augmentation": {"speed": 1, "unevenness": 0, "shift": 0, "zoom": 1, "splice": 0, "mixup": 0},
        "schedule": {"epochs": 120, "learning_rate": 0.0005},
        "decoding": {"method": "voting"},
    },
}
# What each profile changes from the defaults. Keys given beside `profile` change it further.
PROFILES = {"standard": {}, **{name: overlaid(PLAIN, changes) for name, changes in FROM_PLAIN.items()}}
# Under a simulated moving scope, stabilised flow and edges were 4.6 points more accurate than plain flow and a ResNet.
DEFAULT_ENCODERS = (FLOW, EDGES, IMAGE_MODEL.model_copy(update={"every_s": 2.0}), SensorEncoder())


class NetworkSettings(Settings):
    # How many channels a block has.
    width: PositiveInt = 64
    # How many blocks a stage has. Each more doubles the time that the network sees.
    blocks: int = Field(5, ge=1, le=16)
    # How many stages refine the first one's output.
    decoders: NonNegativeInt = 1
    # How many heads attention has.
    heads: PositiveInt = 2
    # `single` windows grow from block to block, and with `dual` half the heads' windows shrink instead. The time of
    # `full` is quadratic in length.
    attention: Literal["none", "full", "fixed", "single", "dual"] = "none"
    # Attention is in every so many blocks, counted back from a stage's last.
    attention_every: PositiveInt = 3
    # Whether attention's windows slide, or are fixed blocks.
    overlap: bool = True
    # Above 1, attention is hierarchical.
    scales: int = Field(2, ge=1, le=12)
    # The shortest window of attention, in samples.
    smallest_window: PositiveInt = 16
    # The longest window of attention, in samples.
    largest_window: PositiveInt = 512
    # The window of `fixed` attention, in samples.
    fixed_window: PositiveInt = 64
    # Which stages see only the past.
    causal: Literal["none", "decoders", "all"] = "none"
    # The weight of attention falls by this factor from each stage to the next.
    residual_decay: float = Field(0.5, gt=0, le=1)
    # The dropout in each block.
    dropout: float = Field(0.0, ge=0, lt=1)
    # The dropout of whole inputs, where they are not read by convolutions.
    input_dropout: float = Field(0.4, ge=0, lt=1)
    # Whether flow and edges, on a grid of at least 8 by 8 cells, are first read by convolutions over that grid.
    spatial: bool = True
    # Whether each stage ends in an LSTM.
    recurrent: bool = False
    # Whether it learns where annotators left gaps.
    gaps: bool = True

    @model_validator(mode="after")
    def _check_heads(self) -> Self:
        if self.width % (2 * self.heads):
            raise ValueError(f"width must be a multiple of twice the heads (got {self.width} and {self.heads})")
        if self.attention == "dual" and self.heads % 2:
            raise ValueError(f"dual windows need an even number of heads (got {self.heads})")
        return self


class NetworkChanges(Settings):
    """Where one network differs from `network`. By default it is one stage that ends in an LSTM."""

    # In place of `network.blocks`.
    blocks: int = Field(5, ge=1, le=16)
    # In place of `network.decoders`.
    decoders: NonNegativeInt = 0
    # In place of `network.recurrent`.
    recurrent: bool = True

    def of(self, network: NetworkSettings) -> NetworkSettings:
        """Return the network with these changes."""
        return network.model_copy(update=self.model_dump())


class LossSettings(Settings):
    """`action`, `dice`, `similarity` and `boundary` weigh the four terms."""

    # The weight of the loss on each sample's label.
    action: PositiveFloat = 1.0
    # The weight of the Dice loss.
    dice: NonNegativeFloat = 0.5
    # The weight of the loss that keeps a gesture's features alike.
    similarity: NonNegativeFloat = 0.5
    # The weight of the loss on starts and ends.
    boundary: NonNegativeFloat = 2.0
    # The weight of MS-TCN's smoothing loss, which ASFormer and ASRF use.
    smoothing: NonNegativeFloat = 0.0
    # Above 0, samples count less the better they are known.
    focal_gamma: NonNegativeFloat = 0.0
    # The share of each label's target that is spread over all labels.
    label_smoothing: float = Field(0.1, ge=0, lt=1)
    # The form of the boundary loss. `gaussian` is the paper's.
    boundary_kind: Literal["gaussian", "bce", "soft_bce"] = "soft_bce"
    # Where the Gaussian boundary loss is truncated.
    truncation: float = Field(0.8, gt=0, le=1)
    # The share of a gesture, at each end, that counts as its boundary.
    buffer_share: float = Field(0.05, ge=0, le=0.5)


class AugmentationSettings(Settings):
    # A training clip plays up to this many times faster or slower.
    speed: float = Field(1.4, ge=1, le=4)
    # The standard deviation of the logarithm of its wandering speed.
    unevenness: float = Field(0.2, ge=0, le=1)
    # Flow and edges are moved by up to this share of the picture.
    shift: float = Field(0.1, ge=0, le=0.5)
    # They are enlarged or shrunk by up to this factor.
    zoom: float = Field(1.2, ge=1, le=2)
    # Flow is turned by up to this angle either way.
    roll_deg: float = Field(10.0, ge=0, le=180)
    # The chance that a gesture is replaced by one with its label from another clip.
    splice: float = Field(0.3, ge=0, le=1)
    # Mixup of the inputs alone (Zhang et al. 2018): another clip is added at up to this weight, and the labels stay.
    # It is what keeps a network on images from overfitting.
    mixup: float = Field(0.6, ge=0, le=1)


class DecodingSettings(Settings):
    # `voting` is the paper's, and `frames` takes each sample's likeliest label.
    method: Literal["viterbi", "voting", "frames"] = "viterbi"
    # Weight of the network's log-probabilities against the transition and duration priors in Viterbi
    # decoding. Neighbouring samples are correlated, so it is given for a gesture of typical length.
    emission_weight: PositiveFloat = 12.0
    # The log-odds of a boundary are multiplied by this.
    boundary_weight: NonNegativeFloat = 2.0
    # This is added to them, so a higher bias gives more gestures.
    boundary_bias: float = 1.0
    # Probabilities are divided by this power of each label's share of the time (Menon et al. 2021), or rare gestures
    # would seldom be found.
    balance: float = Field(0.45, ge=0, le=1)
    # Live, the label changes once another leads it by these log-odds. Null takes the Viterbi path's, which lags.
    live_margin: NonNegativeFloat | None = 0.4
    # The margin grows by so much for each unit of log-probability by which that change of gesture is unusual,
    # which raised the live Edit score by over three points.
    live_order_weight: NonNegativeFloat = 0.25


SegmenterEncoder = Annotated[SerializeAsAny[Encoder | FinetunedEncoder], by_kind(Encoder, finetuned=FinetunedEncoder)]


class SegmenterSettings(RecogniserSettings):
    profiles = PROFILES

    # A set of defaults, which any other key changes further. `standard` is for every camera, and for sensors.
    profile: Literal["standard", "quick", "paper"] = "standard"
    # Each encoder gets networks of its own, which was more accurate than joining their vectors.
    encoders: tuple[SegmenterEncoder, ...] = Field(DEFAULT_ENCODERS, min_length=1)
    # Whether surgeons who are held out of its first training choose how much each encoder counts, which ones are
    # dropped, and how `decoding` is changed.
    self_configuring: bool = True
    # Without `self_configuring`, how much each kind of encoder counts, such as {flow: 2}. Any other counts 1.
    input_weights: dict[str, PositiveFloat] = {}
    # Without `self_configuring`, where the networks on a kind of encoder differ from `network`.
    input_networks: dict[str, NetworkChanges | None] = {}
    # More networks make a larger ensemble. With `self_configuring`, each has a recurrent one beside it.
    networks_per_encoder: PositiveInt = 1
    # The size and kind of each network.
    network: NetworkSettings = NetworkSettings()
    # What training minimises.
    loss: LossSettings = LossSettings()
    # How training clips are varied.
    augmentation: AugmentationSettings = AugmentationSettings()
    # The longest clip in training. An epoch covers the labelled video once, in at least 32 clips.
    clip_samples: int = Field(1024, ge=16)
    # `muon` trains the hidden layers by Muon, which was more accurate in fewer steps, and the others by AdamW.
    optimiser: Literal["muon", "adamw"] = "muon"
    # How long and how fast it trains.
    schedule: Schedule = Schedule(epochs=16, warmup_epochs=2, learning_rate=0.006)
    # How probabilities become a timeline.
    decoding: DecodingSettings = DecodingSettings()
    # A bundle whose segmenter it starts from, by its path from the workspace.
    start_from: str | None = None
    # Whether it also learns from the unannotated videos. With six annotated ones, that added two points of accuracy.
    self_training: bool = False

    @property
    def inputs(self) -> tuple[Encoder, ...]:
        """Return what is stored of a case for each of its encoders."""
        return tuple(each.input for each in self.encoders)

    @property
    def finetuned(self) -> dict[int, FrameSettings]:
        """Return the settings of the frame model behind each encoder that it fine-tunes, by that encoder's place."""
        numbered = enumerate(self.encoders)
        return {index: each.frame_settings for index, each in numbered if isinstance(each, FinetunedEncoder)}

    def networks_for(self, encoder: Encoder) -> tuple[NetworkSettings, ...]:
        """Return the settings of each network on this encoder."""
        if self.self_configuring:
            # Which of the two does better differs from input to input, and they err in different places.
            recurrent = NetworkChanges(blocks=max(1, self.network.blocks - 1)).of(self.network)
            return (self.network, recurrent) * self.networks_per_encoder
        changes = self.input_networks.get(encoder.kind)
        return (changes.of(self.network) if changes else self.network,) * self.networks_per_encoder

    @property
    def looks_ahead(self) -> str | None:
        """Return why one of its encoders depends on later samples, or None if none does."""
        return next(filter(None, (each.frozen.looks_ahead for each in self.encoders)), None)

    @model_validator(mode="before")
    @classmethod
    def _offer_causal_encoders(cls, given: Any) -> Any:
        """Leave those of the default encoders that look ahead out of a network that must not."""
        network = given.get("network") if isinstance(given, dict) else None
        if isinstance(network, dict) and network.get("causal") == "all" and given.get("profile") in (None, "standard"):
            return {"encoders": [each for each in DEFAULT_ENCODERS if not each.looks_ahead]} | given
        return given

    @model_validator(mode="after")
    def _check_causal(self) -> Self:
        if self.network.causal == "all" and self.looks_ahead:
            raise ValueError(f"{self.looks_ahead}, so network.causal cannot be `all`")
        return self

    @model_validator(mode="after")
    def _check_inputs_set_by_hand(self) -> Self:
        if self.self_configuring and (self.input_weights or self.input_networks):
            raise ValueError("input_weights and input_networks need `self_configuring: false`")
        for kind in (*self.input_weights, *self.input_networks):
            if kind not in (kinds := [*ENCODERS, "finetuned"]):
                raise ValueError(f"no encoder of kind {kind!r}; {suggest(kind, kinds)}")
        return self

    @model_validator(mode="after")
    def _check_self_training(self) -> Self:
        if self.self_training and self.distillation:
            raise ValueError("self_training would undo the defence of `distillation`; set only one of them")
        return self


class LiveSettings(ModelSettings):
    # Whether it takes the segmenter's image encoders even where there are flow or edges.
    images: bool = False


def live_settings(segmenter: SegmenterSettings, live: LiveSettings) -> SegmenterSettings:
    """Return the segmenter made causal and, with no attention, of bounded memory. It may be left with no encoder."""
    encoders = streaming_encoders(segmenter.encoders)
    light = tuple(each for each in encoders if not each.needs_gpu)
    network, schedule = segmenter.network, segmenter.schedule
    if segmenter.self_configuring:
        # With no future to see, recurrent networks do best on every input. They take the first training's epochs too.
        network = NetworkChanges(blocks=network.blocks).of(network)
        schedule = schedule.model_copy(update={"epochs": 2 * schedule.epochs})
    changes = {
        "encoders": light if light and not live.images else encoders,
        "self_configuring": False,
        "schedule": schedule,
        "network": network.model_copy(update={"causal": "all", "attention": "none", "gaps": False}),
        "decoding": segmenter.decoding.model_copy(update={"method": "viterbi"}),
        "self_training": False,
    }
    return segmenter.model_copy(update=changes)

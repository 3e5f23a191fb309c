"""Settings of the style model, and its profiles."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from surgest.core.settings import Settings
from surgest.storage.schema import ProfiledSettings, overlaid
from surgest.training.schedule import Schedule

Representation = Literal["none", "learned", "id_text", "id_skill_text"]
NoiseKind = Literal["mask", "uniform", "paper"]

PAPER_NOISE: dict[str, Any] = {"noise": "paper", "steps": 10, "pure_noise_share": 0}
# What each profile changes from the defaults. Keys given beside `profile` change it further.
PROFILES: dict[str, dict[str, Any]] = {
    "default": {},
    "quick": {
        "prompt_encoder": None,
        "compare": [],
        "width": 32,
        "steps": 16,
        "fit_epochs": False,
        "schedule": {"epochs": 6},
    },
    "paper": {
        **PAPER_NOISE,
        "context": 0,
        "width": 512,
        "layers": 2,
        "batch_blocks": 32,
        "fit_epochs": False,
        "schedule": {"epochs": 20, "warmup_epochs": 0, "learning_rate": 0.001, "weight_decay": 0},
    },
}


class PrivateTraining(Settings):
    # The privacy budget for one patient. Null trains without differential privacy.
    epsilon: float | None = Field(None, ge=0.1)
    # The chance with which the guarantee may fail.
    delta: float = Field(1e-5, gt=0, le=0.01)
    # How many steps DP-SGD takes.
    steps: PositiveInt = 100
    # The greatest norm of one patient's gradient.
    clip: PositiveFloat = 1.0
    # The learning rate of DP-SGD.
    learning_rate: PositiveFloat = 0.02


class StyleSettings(ProfiledSettings):
    profiles = PROFILES

    # A set of defaults. `quick` is small and needs no download.
    profile: Literal["default", "quick", "paper"] = "default"
    # How the model is told who operates.
    surgeon: Representation = "learned"
    # Other ways to tell it, which are cross-validated beside that one.
    compare: tuple[Representation, ...] = ("none",)
    # Whether to repeat the paper's two tables, for every representation but `none`.
    paper_tables: bool = False
    # Whether it is shown the last second of video.
    vision: bool = True
    # The text model for a case's task, which is downloaded once. Null learns a vector for each task.
    prompt_encoder: str | None = "google-bert/bert-base-uncased"
    # The text model for `id_text` and `id_skill_text`, which is downloaded once.
    surgeon_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"

    # How diffusion corrupts gestures.
    noise: NoiseKind = "mask"
    # How many timesteps the diffusion has.
    steps: int = Field(32, ge=2, le=1000)
    # The share of training blocks that are pure noise, as they are in a forecast.
    pure_noise_share: float = Field(0.5, ge=0, le=1)
    # How many gestures are denoised together.
    block: PositiveInt = 5
    # How many clean gestures it sees before a block.
    context: NonNegativeInt = 4
    # The width of the denoiser.
    width: int = Field(48, ge=4, multiple_of=4)
    # How many transformer layers the denoiser has.
    layers: PositiveInt = 1
    # The denoiser's dropout.
    dropout: float = Field(0.2, ge=0, lt=1)
    # How many blocks a batch has.
    batch_blocks: PositiveInt = 64
    # How long and how fast it trains.
    schedule: Schedule = Schedule(epochs=40, warmup_epochs=1, patience=10, learning_rate=0.005, weight_decay=1)
    # Whether a trial run on some of the training cases shortens the schedule.
    fit_epochs: bool = True
    # Training with differential privacy.
    private: PrivateTraining = PrivateTraining()

    @property
    def representations(self) -> tuple[Representation, ...]:
        return tuple(dict.fromkeys((self.surgeon, *self.compare)))

    def changed(self, **changes: Any) -> Self:
        return self.model_validate(overlaid(self.model_dump(), changes))

    @model_validator(mode="after")
    def _check_privacy(self) -> Self:
        if self.private.epsilon and "id_skill_text" in self.representations:
            raise ValueError(
                "private training cannot use id_skill_text, since a mean skill score is outside its guarantee; "
                "take it out of `surgeon` and `compare`"
            )
        return self


class Guarantee(Settings):
    """Differential privacy of the weights, for one patient added or removed; in the first release, for one case."""

    epsilon: float
    delta: float
    noise_multiplier: float

"""Settings of the style model, and its profiles."""

from typing import Any, Literal, Self

from pydantic import Field, NonNegativeInt, PositiveFloat, PositiveInt, model_validator

from surgest.storage.schema import ProfiledSettings, Settings, overlaid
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
    # Null trains without differential privacy.
    epsilon: float | None = Field(None, ge=0.1)
    delta: float = Field(1e-5, gt=0, le=0.01)
    steps: PositiveInt = 100
    clip: PositiveFloat = 1.0
    learning_rate: PositiveFloat = 0.02


class StyleSettings(ProfiledSettings):
    profiles = PROFILES

    profile: Literal["default", "quick", "paper"] = "default"
    surgeon: Representation = "learned"
    # Others that are cross-validated beside it.
    compare: tuple[Representation, ...] = ("none",)
    # Whether to repeat the paper's two tables, for every representation but `none`.
    paper_tables: bool = False
    vision: bool = True
    # Null learns a vector for each task.
    prompt_encoder: str | None = "google-bert/bert-base-uncased"
    surgeon_encoder: str = "sentence-transformers/all-MiniLM-L6-v2"

    noise: NoiseKind = "mask"
    steps: int = Field(32, ge=2, le=1000)
    # The share of training blocks that are pure noise, as they are in a forecast.
    pure_noise_share: float = Field(0.5, ge=0, le=1)
    # Gestures that are denoised together, and clean ones before them.
    block: PositiveInt = 5
    context: NonNegativeInt = 4
    width: int = Field(48, ge=4, multiple_of=4)
    layers: PositiveInt = 1
    dropout: float = Field(0.2, ge=0, lt=1)
    batch_blocks: PositiveInt = 64
    schedule: Schedule = Schedule(epochs=40, warmup_epochs=1, patience=10, learning_rate=0.005, weight_decay=1)
    # Whether a trial run on some of the training cases shortens the schedule.
    fit_epochs: bool = True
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

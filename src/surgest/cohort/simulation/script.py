"""What happens in a simulated operation: a surgeon's style, the gestures, and the outcome."""

from dataclasses import dataclass

import numpy as np
from scipy.special import expit

from surgest.core.timeline import Gesture, Timeline

# Usual share of gestures and usual seconds, by label. X is any other action, and is excluded.
GESTURES = {
    "p": (0.25, 2.0),
    "c": (0.15, 1.6),
    "m": (0.11, 1.8),
    "g": (0.11, 2.0),
    "r": (0.09, 2.4),
    "s": (0.07, 2.0),
    "h": (0.06, 1.8),
    "a": (0.05, 2.4),
    "e": (0.05, 1.8),
    "k": (0.04, 2.8),
    "X": (0.02, 1.6),
}
LABELS = list(GESTURES)
PEEL, COAGULATION = LABELS.index("p"), LABELS.index("g")
PAUSE_CHANCE = 0.05
# Mean and standard deviation, among default cases, of the share of peels less the share of coagulations.
BALANCE_MEAN, BALANCE_SD = 0.14, 0.24
# Log-odds of recovery for one standard deviation of that balance at effect 1, and for ten years of age.
GESTURE_LOG_ODDS = 2.5
AGE_LOG_ODDS = -0.4


@dataclass(frozen=True)
class SurgeonStyle:
    """How one surgeon chooses and performs gestures."""

    # (labels, labels): how much each gesture is favoured after each other.
    preferences: np.ndarray
    repeat_chance: float
    pace: float
    reach: float
    angle: float
    tremor: float

    @classmethod
    def draw(cls, rng: np.random.Generator) -> "SurgeonStyle":
        shares = np.array([share for share, _ in GESTURES.values()]) * rng.lognormal(0, 0.25, len(LABELS))
        return cls(
            preferences=shares * rng.lognormal(0, 0.4, (len(LABELS), len(LABELS))),
            repeat_chance=rng.uniform(0.1, 0.25),
            pace=rng.lognormal(0, 0.1),
            reach=rng.lognormal(0, 0.18),
            angle=rng.normal(0, 0.25),
            tremor=rng.uniform(0.5, 1.5),
        )


def draw_timeline(style: SurgeonStyle, duration_s: float, rng: np.random.Generator) -> Timeline:
    """Draw a Markov chain of gestures with repeats and a few pauses. Some patients bleed more, and get less peeling."""
    bleeding = rng.normal(0, 0.55)
    preferences = style.preferences.copy()
    preferences[:, [PEEL, COAGULATION]] *= np.exp([-bleeding, bleeding])
    gestures: list[Gesture] = []
    label = int(rng.integers(len(LABELS)))
    time_s = 0.0
    while time_s < duration_s - 0.6:
        if not gestures or rng.random() > style.repeat_chance:
            label = rng.choice(len(LABELS), p=preferences[label] / preferences[label].sum())
        length_s = max(0.6, GESTURES[LABELS[label]][1] * style.pace * rng.lognormal(-0.04, 0.28))
        end_s = round(min(time_s + length_s, duration_s), 2)
        gestures.append(Gesture(time_s, end_s, LABELS[label]))
        time_s = round(end_s + (rng.uniform(0.3, 1.0) if rng.random() < PAUSE_CHANCE else 0), 2)
    return Timeline(gestures)


def draw_patient(timeline: Timeline, effect: float, rng: np.random.Generator) -> dict[str, object]:
    """Draw an age and the outcomes. More peeling helps and more coagulation harms, in proportion to `effect`."""
    labels = [gesture.label for gesture in timeline]
    balance = (labels.count("p") - labels.count("g")) / len(labels)
    age = int(np.clip(rng.normal(63, 7), 40, 85))
    log_odds = effect * GESTURE_LOG_ODDS * (balance - BALANCE_MEAN) / BALANCE_SD + AGE_LOG_ODDS * (age - 63) / 10
    recovery = log_odds + rng.logistic() - 0.4
    return {
        "age": age,
        "age_group": "65 or over" if age >= 65 else "under 65",
        "recovered": "yes" if recovery > 0 else "no",
        "function_score": round(100 * float(expit(recovery / 3)), 1),
    }

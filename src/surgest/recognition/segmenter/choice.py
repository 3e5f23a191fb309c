"""The record of what a segmenter chose for itself, and the sentences in which its report says so."""

from surgest.core.settings import Settings
from surgest.core.wording import counted

# What a higher and a lower value of each key of the decoding does.
DECODING_EFFECTS = {
    "emission_weight": ("trusts its inputs more against the usual order", "leans more on the usual order of gestures"),
    "boundary_bias": ("starts a new gesture more readily", "starts a new gesture less readily"),
    "balance": ("favours rare gestures more", "favours rare gestures less"),
}


class InputVerdict(Settings):
    """What held-out cases showed of one input. Accuracies run from 0 to 100."""

    title: str
    # Its share of the vote, which is 0 if it was dropped.
    weight: float
    # Its accuracy alone, and the points that it adds to the other inputs'. Each is None where no case showed it.
    accuracy: float | None
    gain: float | None
    # The points that it had to add in order to be kept.
    least_gain: float

    def sentence(self) -> str:
        name = self.title[0].upper() + self.title[1:]
        found = [] if self.accuracy is None else [f"right {self.accuracy:.0f} % of the time by itself"]
        if self.gain is not None:
            found.append(f"added {self.gain:.1f} points to the others" if self.gain >= 0.05 else "added nothing")
        fate = (
            f"It has {100 * self.weight:.0f} % of the vote."
            if self.weight
            else f"It was dropped, since it needed {self.least_gain:g} points to be worth running."
        )
        return f"{name}: {', and '.join(found) or 'too few cases have it to tell its worth'}. {fate}"


class Choice(Settings):
    """What a segmenter chose, from those of its training cases that its first networks had not seen."""

    inputs: tuple[InputVerdict, ...]
    # The keys of `decoding` that it changed, each with its values before and after, and the points that this gained.
    decoding: dict[str, tuple[float, float]]
    decoding_gain: float
    surgeons: int
    # Whether there were enough cases to drop an input or to change the decoding.
    had_enough_cases: bool

    def sentences(self) -> list[str]:
        """Return how it chose, then the verdict on each input, and then that on the decoding."""
        whom = f"its {self.surgeons} surgeons" if self.surgeons > 1 else "its one surgeon's operations"
        how = (
            f"It first trained briefly on each half of {whom}, and was tried on the other half. So these accuracies "
            "are lower than the finished model's."
        )
        effects = [
            f"{DECODING_EFFECTS[key][int(after < before)]} ({key} {after:g}, in place of {before:g})"
            for key, (before, after) in self.decoding.items()
        ]
        if not self.had_enough_cases:
            decoding = (
                f"With {counted(self.surgeons, 'surgeon')} and so few cases, it drops no input, keeps the weights "
                "nearly equal, and decodes as usual."
            )
        elif effects:
            decoding = f"To make timelines, it {' and '.join(effects)}. That gained {self.decoding_gain:.1f} points."
        else:
            decoding = "It makes timelines in the usual way, since no other did clearly better."
        return [how, *(each.sentence() for each in self.inputs), decoding]

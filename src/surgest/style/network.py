"""The denoiser: a transformer over the last clean gestures and a noisy block.

It takes any leading dimensions, and has only layers that Opacus knows, so that private training can give it
(cases, blocks) and get one gradient for each case.
"""

import torch
from torch import Tensor, nn

from surgest.style.conditions import MAX_OCCURRENCE, Conditions
from surgest.style.settings import StyleSettings

HEADS = 4
# Pictures have many more values than a cohort has gestures, and would be learned by heart.
PICTURE_DROPOUT, MAX_DEVIATIONS = 0.5, 3


class Denoiser(nn.Module):
    def __init__(
        self, settings: StyleSettings, n_labels: int, surgeons: Tensor, tasks: Tensor, picture_width: int
    ) -> None:
        """Build the network. `surgeons` and `tasks` are tables of fixed vectors, with zeros in row 0."""
        super().__init__()
        width, self._steps = settings.width, settings.steps
        self.surgeons, self.tasks = nn.Buffer(surgeons), nn.Buffer(tasks)
        self.mean, self.scale = nn.Buffer(torch.zeros(picture_width)), nn.Buffer(torch.ones(picture_width))
        # The labels, the case's end, and the mask.
        self.token = nn.Embedding(n_labels + 2, width)
        self.place = nn.Embedding(settings.context + settings.block, width)
        self.occurrence = nn.Embedding(MAX_OCCURRENCE + 1, width)
        # A token's neighbours and the last gesture tell most. Left to attention alone, they would be learned later
        # than the cases are by heart.
        self.left, self.right = nn.Embedding(n_labels + 2, width), nn.Embedding(n_labels + 2, width)
        self.last = nn.Embedding(n_labels + 1, width) if settings.context else None
        self.time = nn.Linear(1, width)
        self.counts = nn.Linear(n_labels, width, bias=False)
        self.surgeon = nn.Linear(surgeons.shape[1], width, bias=False)
        self.task = nn.Linear(tasks.shape[1], width, bias=False)
        self.picture = nn.Linear(picture_width, width, bias=False) if picture_width else None
        # From zero, a surgeon's vector holds what was learned and nothing of its random start.
        for layer in filter(None, (self.occurrence, self.counts, self.surgeon, self.task, self.picture)):
            nn.init.zeros_(layer.get_parameter("weight"))
        for layer in filter(None, (self.token, self.left, self.right, self.place, self.last)):
            nn.init.normal_(layer.weight, std=0.5)
        self.dropout, self.picture_dropout = nn.Dropout(settings.dropout), nn.Dropout(PICTURE_DROPOUT)
        self.layers = nn.Sequential(*(_Layer(width, settings.dropout) for _ in range(settings.layers)))
        self.head = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, n_labels + 1))

    def forward(self, noisy: Tensor, times: Tensor, given: Conditions) -> Tensor:
        """Return logits (..., block, labels + 1) of the clean tokens, from tokens (..., block) at times (...)."""
        told = self.time(times[..., None] / self._steps) + self.counts(given.counts)
        told = told + self.surgeon(self.surgeons[given.surgeon]) + self.task(self.tasks[given.task])
        if self.last is not None:
            told = told + self.last(given.past[..., -1])
        if self.picture is not None:
            picture = ((given.picture - self.mean) * self.scale).nan_to_num().clip(-MAX_DEVIATIONS, MAX_DEVIATIONS)
            told = told + self.picture(self.picture_dropout(picture) / len(self.mean) ** 0.5)
        tokens = torch.cat([given.past, noisy], dim=-1)
        occurrences = torch.cat([given.occurrences, torch.zeros_like(noisy)], dim=-1)
        places = torch.arange(tokens.shape[-1], device=tokens.device).expand_as(tokens)
        states = self.token(tokens) + self.occurrence(occurrences) + self.place(places) + told[..., None, :]
        padded = nn.functional.pad(tokens, (1, 1), value=self.token.num_embeddings - 1)
        states = states + self.left(padded[..., :-2].contiguous()) + self.right(padded[..., 2:].contiguous())
        return self.head(self.layers(self.dropout(states))[..., -noisy.shape[-1] :, :])


class _Layer(nn.Module):
    def __init__(self, width: int, dropout: float) -> None:
        super().__init__()
        self.to_heads = nn.Sequential(nn.LayerNorm(width), nn.Linear(width, 3 * width))
        self.from_heads = nn.Sequential(nn.Linear(width, width), nn.Dropout(dropout))
        self.perceptron = nn.Sequential(
            nn.LayerNorm(width),
            nn.Linear(width, 2 * width),
            nn.GELU(),
            nn.Linear(2 * width, width),
            nn.Dropout(dropout),
        )

    def forward(self, states: Tensor) -> Tensor:
        heads = self.to_heads(states).flatten(0, -3).unflatten(-1, (3, HEADS, -1)).permute(2, 0, 3, 1, 4)
        attended = nn.functional.scaled_dot_product_attention(*heads).transpose(1, 2).reshape(states.shape)
        states = states + self.from_heads(attended)
        return states + self.perceptron(states)

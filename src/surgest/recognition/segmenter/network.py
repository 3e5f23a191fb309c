"""An encoder and refining decoders, each of dilated convolutions with windowed attention.

It reads patch tokens that were pooled on a grid, since the paper's full-size kernel has 800 million weights. The
paper's text has causality both ways, so that is a setting.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple, cast

import torch
from torch import Tensor, nn

from surgest.encoders.grids import CellShape
from surgest.recognition.segmenter.attention import Reach, attend
from surgest.recognition.segmenter.settings import NetworkSettings
from surgest.recognition.segmenter.spatial import MIN_CELLS_PER_SIDE, SpatialProjection

# Inputs are far wider than the network, so only this many are held in single precision at once.
PROJECTION_CHUNK_SAMPLES = 4096
# cuDNN is reported to refuse more than 65,535 steps at once.
MAX_LSTM_STEPS = 32_768
# A stream runs each block in its own way, on one sample and a buffer of earlier ones.
RunBlock = Callable[["Block | Recurrence", Tensor], Tensor]


class StageOutput(NamedTuple):
    # Logits (samples, labels), logits (samples, 2) of a start and of an end, and features (samples, width).
    actions: Tensor
    boundaries: Tensor
    features: Tensor
    # Logits (samples, 1) of there being no gesture, or (samples, 0) from a network that does not learn that.
    gaps: Tensor


class SegmenterNetwork(nn.Module):
    """Maps one unbroken stretch of vectors (samples, input_width) to the output of every stage."""

    def __init__(
        self, settings: NetworkSettings, input_width: int, n_labels: int, cells: CellShape | None = None
    ) -> None:
        super().__init__()
        is_spatial = settings.spatial and cells and min(cells.rows, cells.columns) >= MIN_CELLS_PER_SIDE
        # The cells that its convolutions read, if it has any.
        self.cells = cells if is_spatial else None
        # The logits of the labels, of a start and an end, and perhaps of a gap.
        self.n_outputs = n_labels + 2 + settings.gaps
        self.mean = nn.Buffer(torch.zeros(input_width))
        self.scale = nn.Buffer(torch.ones(input_width))
        self.input_dropout = nn.Dropout(0 if self.cells else settings.input_dropout)
        widths = input_width, settings.width
        self.project = SpatialProjection(self.cells, *widths) if self.cells else nn.Linear(*widths)
        self.lifts = nn.ModuleList(nn.Linear(n_labels + 2, settings.width) for _ in range(settings.decoders))
        self.encoder = Stage(settings, n_labels, 1.0, causal=settings.causal == "all")
        self.decoders = nn.ModuleList(
            Stage(settings, n_labels, settings.residual_decay ** (index + 1), causal=settings.causal != "none")
            for index in range(settings.decoders)
        )

    def standardise(self, mean: Tensor, scale: Tensor) -> None:
        """Take each input's mean and scale. Convolutions must see all cells alike, so those share theirs."""
        self.mean.copy_(mean)
        self.scale.copy_(scale)
        if self.cells:
            size, values = math.prod(self.cells), self.cells.values
            means, scales = (each[:size].view(-1, values) for each in (self.mean, self.scale))
            scales[:] = (scales.pow(-2).mean(0) + means.var(0, correction=0)).rsqrt()
            means[:] = means.mean(0)

    def hidden_matrices(self) -> list[Tensor]:
        """Return the weight matrices of all layers but those that give or take the labels' logits."""
        stages = cast(list[Stage], [self.encoder, *self.decoders])
        layers = [self.project, *(stage.blocks for stage in stages)]
        return [weights for layer in layers for weights in layer.parameters() if weights.ndim > 1]

    def forward(self, vectors: Tensor, run_block: RunBlock = nn.Module.__call__) -> list[StageOutput]:
        # An input is dropped for the whole stretch, or its neighbours in time would stand in for it.
        scale = self.input_dropout(self.scale)
        projected = [self.project((chunk - self.mean) * scale) for chunk in vectors.split(PROJECTION_CHUNK_SAMPLES)]
        outputs = [self.encoder(torch.cat(projected), run_block)]
        for lift, decoder in zip(self.lifts, self.decoders, strict=True):
            last = outputs[-1]
            lifted = lift(torch.cat([last.actions.softmax(1), last.boundaries.sigmoid()], dim=1))
            outputs.append(decoder(lifted, run_block))
        return outputs


class Stage(nn.Module):
    def __init__(self, settings: NetworkSettings, n_labels: int, attention_weight: float, causal: bool) -> None:
        super().__init__()
        self.blocks = nn.ModuleList(
            Block(settings, index, attention_weight, causal) for index in range(settings.blocks)
        )
        if settings.recurrent:
            self.blocks.append(Recurrence(settings.width, causal))
        self.actions = nn.Linear(settings.width, n_labels)
        self.boundaries = nn.Linear(settings.width, 2)
        self.gaps = nn.Linear(settings.width, 1) if settings.gaps else None

    def forward(self, features: Tensor, run_block: RunBlock) -> StageOutput:
        for block in self.blocks:
            features = run_block(cast(Block | Recurrence, block), features)
        gaps = self.gaps(features) if self.gaps else features[:, :0]
        return StageOutput(self.actions(features), self.boundaries(features), features, gaps)


class Block(nn.Module):
    def __init__(self, settings: NetworkSettings, index: int, attention_weight: float, causal: bool) -> None:
        super().__init__()
        width, self.dilation = settings.width, 2**index
        self._lookahead = 0 if causal else self.dilation
        self._attention_weight = attention_weight
        # A convolution of three taps, as one matrix product: on a CPU that is faster than Conv1d.
        self.convolve = nn.Linear(3 * width, width)
        attends = settings.attention != "none" and (settings.blocks - 1 - index) % settings.attention_every == 0
        reaches = [Reach(window, settings.overlap, settings.scales, causal) for window in windows_of(settings, index)]
        self.attention = WindowAttention(width, settings.heads, reaches) if attends else None
        self.mix = nn.Linear(width, width)
        self.dropout = nn.Dropout(settings.dropout)

    def forward(self, inputs: Tensor) -> Tensor:
        padded = nn.functional.pad(inputs, (0, 0, 2 * self.dilation - self._lookahead, self._lookahead))
        return self.respond(inputs, [padded[tap * self.dilation :][: len(inputs)] for tap in range(3)])

    def respond(self, inputs: Tensor, taps: list[Tensor]) -> Tensor:
        hidden = self.convolve(torch.cat(taps, dim=1)).relu()
        if self.attention is not None:
            hidden = hidden + self._attention_weight * self.attention(hidden)
        return inputs + self.dropout(self.mix(hidden))


class Recurrence(nn.Module):
    """An LSTM with a residual. It carries what came long before and, unless it is causal, what comes long after."""

    def __init__(self, width: int, causal: bool) -> None:
        super().__init__()
        self.lstm = nn.LSTM(width, width if causal else width // 2, bidirectional=not causal)

    def forward(self, inputs: Tensor) -> Tensor:
        parts = inputs.split(MAX_LSTM_STEPS)
        if len(parts) == 1 or not self.lstm.bidirectional:
            return inputs + torch.cat(self._in_turn(parts))
        # Each direction needs the parts in its own order, and the other direction's half of its outputs is dropped.
        forward, backward = torch.cat(self._in_turn(parts)), torch.cat(self._in_turn(parts[::-1])[::-1])
        half = self.lstm.hidden_size
        return inputs + torch.cat([forward[:, :half], backward[:, half:]], dim=1)

    def _in_turn(self, parts: Sequence[Tensor]) -> list[Tensor]:
        """Return each part's outputs. A part starts from the state in which the one before it ended."""
        outputs, state = [], None
        for part in parts:
            output, state = self.lstm(part, state)
            outputs.append(output)
        return outputs


class WindowAttention(nn.Module):
    """Self-attention at half the width, whose heads are shared out among the reaches."""

    def __init__(self, width: int, heads: int, reaches: list[Reach]) -> None:
        super().__init__()
        self._heads, self._reaches = heads, reaches
        # The norm is over one sample's channels, so that it does not look into the future.
        self.norm = nn.LayerNorm(width)
        self.split = nn.Linear(width, 3 * (width // 2))
        self.join = nn.Linear(width // 2, width)

    def forward(self, inputs: Tensor) -> Tensor:
        triples = self.split(self.norm(inputs)).unflatten(1, (3, self._heads, -1)).permute(1, 2, 0, 3)
        shares = triples.chunk(len(self._reaches), dim=1)
        heads = [
            attend(share[0], share[1], share[2], reach) for share, reach in zip(shares, self._reaches, strict=True)
        ]
        return self.join(torch.cat(heads).transpose(0, 1).flatten(1))


def windows_of(settings: NetworkSettings, block: int) -> list[int | None]:
    """Return the windows of a block's heads. They grow, or shrink, by one factor from each block to the next."""
    depth = block / max(1, settings.blocks - 1)
    growing, shrinking = (
        round(settings.smallest_window * (settings.largest_window / settings.smallest_window) ** share)
        for share in (depth, 1 - depth)
    )
    by_kind: dict[str, list[int | None]] = {
        "fixed": [settings.fixed_window],
        "single": [growing],
        "dual": [growing, shrinking],
    }
    return by_kind.get(settings.attention, [None])

"""Which times of a recording are shown to be the inside of the body. All other time is left out of a shared copy."""

from collections.abc import Iterator, Sequence
from itertools import groupby, pairwise
from typing import NamedTuple

import numpy as np

from surgest.core.timeline import Span, Window, joined_spans
from surgest.video.deidentification.cues import Cues

# A picture that is less lit than this share tells nothing.
MIN_LIT = 0.1
# Shares of the lit picture. The rest is instruments, gauze and smoke.
MIN_TISSUE, MAX_COOL, MIN_GREEN = 0.45, 0.15, 0.1
# Redness, less where the picture is matt and a little more where it is wet. Fat alone reaches only the lower level.
PLAIN_EVIDENCE, SOME_EVIDENCE = 0.24, 0.1
# A picture with so much dark detail is no tissue, however red it is. The limit is stricter in a recording whose
# own tissue is wet.
MIN_GLOSS, MIN_GLOSS_IF_WET, WET = -0.5, -0.05, 0.1
# So much is left out on each side of all that is not shown to be inside.
MARGIN_S = 1.0
# The shortest and longest shot that is taken to have been spliced in, if it lies beside a longer one.
INSERT_S = 0.3, 3.0
# A short shot is also taken to be spliced in if the share of red jumps by so much at both its ends.
INSERT_JUMP = 0.15
# Living tissue moves. A picture that stays as it is for longer is a photograph or a screen.
MAX_STILL_S = 10.0
# A recording is judged only if this share of the time that is not dark is inside.
MIN_INSIDE_SHARE = 0.1


class Look(NamedTuple):
    """A picture that differs from the one before. It stands for the time until the next one."""

    start_s: float
    cues: Cues
    # Whether its shapes are those of the picture before, so that no cut lies between them.
    continues: bool


def certainty(cues: Cues) -> float:
    """Return by how much the weakest cue clears its limit. From 0 on, the picture by itself shows the inside."""
    colours = _evidence(cues) - PLAIN_EVIDENCE, cues.warm - MIN_TISSUE, 4 * (MAX_COOL - cues.cool)
    return min(*colours, (cues.gloss - MIN_GLOSS) / 2, 2 * (cues.lit - MIN_LIT))


def _may_be_inside(cues: Cues) -> bool:
    """Return whether no cue speaks against the inside. Fat and fluorescence get no further by themselves."""
    is_tissue = cues.warm >= MIN_TISSUE and cues.cool <= MAX_COOL and _evidence(cues) >= SOME_EVIDENCE
    return cues.lit >= MIN_LIT and cues.gloss >= MIN_GLOSS and (is_tissue or _is_green(cues))


def inside_times(looks: Sequence[Look], duration_s: float) -> Window:
    """Return the times that are shown to be inside the body, less a margin."""
    edges_s = np.array([*(look.start_s for look in looks), duration_s])
    inside = np.array([certainty(look.cues) >= 0 for look in looks])
    gloss = np.array([look.cues.gloss for look in looks])
    min_gloss = MIN_GLOSS_IF_WET if inside.any() and np.quantile(gloss[inside], 0.9) >= 2 * WET else MIN_GLOSS
    inside &= gloss >= min_gloss
    for first, stop in list(_doubtful_runs(looks, inside)):
        is_joined = _is_between_inside(looks, first, stop, inside) and np.median(gloss[first:stop]) >= min_gloss
        inside[first:stop] = is_joined or _fluorescence(looks[first:stop])
    inside[np.diff(edges_s) > MAX_STILL_S] = False
    for first, stop in _inserts(looks, edges_s):
        inside[first:stop] = False
    kept, middles_s = inside.copy(), (edges_s[:-1] + edges_s[1:]) / 2
    for at in np.flatnonzero(~inside).tolist():
        kept[slice(*middles_s.searchsorted([edges_s[at] - MARGIN_S, edges_s[at + 1] + MARGIN_S]))] = False
        # However long a picture is held, the scope may already be out in the one before, and still in the next.
        if _is_outside(looks[at].cues):
            kept[max(0, at - 1) : at + 2] = False
    return joined_spans(Span(float(edges_s[at]), float(edges_s[at + 1])) for at in np.flatnonzero(kept))


def can_be_judged(looks: Sequence[Look], inside: Window, duration_s: float) -> bool:
    """Return whether enough is inside for this to be a scope's recording, and not another kind that fooled the cues."""
    lengths_s = np.diff([*(look.start_s for look in looks), duration_s])
    lit_s = lengths_s[[look.cues.lit >= MIN_LIT for look in looks]].sum()
    return bool(sum(end_s - start_s for start_s, end_s in inside) > MIN_INSIDE_SHARE * lit_s)


def _evidence(cues: Cues) -> float:
    return cues.red + min(cues.gloss, 0.2) / 2


def _is_green(cues: Cues) -> bool:
    return cues.green >= max(MIN_GREEN, cues.cool)


def _is_outside(cues: Cues) -> bool:
    return (
        cues.lit >= MIN_LIT
        and not _is_green(cues)
        and (cues.cool > max(MAX_COOL, cues.red) or cues.red < SOME_EVIDENCE)
    )


def _doubtful_runs(looks: Sequence[Look], inside: np.ndarray) -> Iterator[tuple[int, int]]:
    for is_doubtful, run in groupby(range(len(looks)), lambda at: not inside[at] and _may_be_inside(looks[at].cues)):
        if is_doubtful:
            numbers = list(run)
            yield numbers[0], numbers[-1] + 1


def _is_between_inside(looks: Sequence[Look], first: int, stop: int, inside: np.ndarray) -> bool:
    """Return whether a run of pictures joins the inside with no cut, without which a scope cannot leave unseen."""
    neighbours = [inside[at] for at in (first - 1, stop) if 0 <= at < len(looks)]
    return bool(neighbours) and all(neighbours) and all(look.continues for look in looks[max(1, first) : stop + 1])


def _fluorescence(run: Sequence[Look]) -> np.ndarray:
    """Return which pictures are largely green and tissue, if there are several and they are mostly wet."""
    is_green = np.array([_is_green(cues) and cues.green + cues.warm >= MIN_TISSUE for _, cues, _ in run])
    gloss = np.array([look.cues.gloss for look in run])
    return is_green & (is_green.sum() > 2 and np.median(gloss[is_green]) >= WET)


def _inserts(looks: Sequence[Look], edges_s: np.ndarray) -> Iterator[tuple[int, int]]:
    shots = list(pairwise([0, *(at for at in range(1, len(looks)) if not looks[at].continues), len(looks)]))
    lengths_s = [edges_s[stop] - edges_s[first] for first, stop in shots]
    for at, shot in enumerate(shots):
        neighbours = [each for each in (at - 1, at + 1) if 0 <= each < len(shots)]
        long = [each for each in neighbours if lengths_s[each] >= INSERT_S[1]]
        # Fast motion may look like a cut, so one long shot of film is enough. Among single pictures, cuts abound.
        is_film = any(len(range(*shots[each])) > 2 * lengths_s[each] for each in long)
        is_apart = bool(long) and (is_film or long == neighbours)
        if INSERT_S[0] <= lengths_s[at] < INSERT_S[1] and (is_apart or _has_other_colours(looks, *shot)):
            yield shot


def _has_other_colours(looks: Sequence[Look], first: int, stop: int) -> bool:
    """Return whether the redness jumps at both ends of a shot that interrupts a film."""
    if not first or stop + 1 >= len(looks) or not (looks[first - 1].continues and looks[stop + 1].continues):
        return False
    return all(abs(looks[at].cues.red - looks[at - 1].cues.red) >= INSERT_JUMP for at in (first, stop))

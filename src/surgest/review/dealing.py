"""Dealing the cases out to the raters, with a share that several of them label."""

import math
from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from surgest.cohort.corrections import ASSIGNMENT_FILE, GESTURES, PHASES, Assignment, Work, parent_of, track_of
from surgest.cohort.raters import is_consensus
from surgest.core.errors import InputError
from surgest.core.names import folded
from surgest.core.wording import counted
from surgest.review.cases import Case
from surgest.review.drafts import offered_drafts
from surgest.review.folder import ReviewedFolder
from surgest.review.team import Deal
from surgest.storage.hashing import hash_values


def deal_cases(folder: ReviewedFolder, deal: Deal) -> str:
    """Deal every case with a video, and return a sentence on what came of it.

    A rater keeps what they have begun, unless their link is revoked. All the rest is dealt anew.
    """
    linked = {person.name for person in folder.team.people if person.link_hash and person.is_rater}
    if not deal.raters or not deal.kinds or not linked.issuperset(deal.raters):
        raise InputError("Choose at least one rater who has a link, and something to label.")
    if not set(deal.kinds) <= set(folder.kinds()):
        raise InputError("This study has no such timeline to label.")
    cases, works = [case for case in folder.cases.values() if case.recording], folder.works()
    dealt = [work for each in works.values() for work in each if work.is_dealt and work.kind in deal.kinds]
    released = {
        work.folder
        for work in dealt
        if not work.is_finished
        and not (work.rater in linked and (work.last or offered_drafts(folder.drafts_in(work.folder))))
    }
    kept = {case_id: [work for work in each if work.folder not in released] for case_id, each in works.items()}
    drawn = drawn_cases([case.case_id for case in cases], deal.share, folder.params.seed)
    cases = [_with_tracks_read(case) for case in cases] if any(map(track_of, deal.kinds)) else cases
    added = assignments(cases, kept, deal, drawn, folder.params.seed)
    # The new ones are written first, so that a server which is stopped leaves no case without its raters.
    for case, kind, rater in added:
        place = parent_of(case.all_corrections, kind, rater) / case.folder_name
        Assignment(case_id=case.case_id, track=track_of(kind), rater=rater).write(place / ASSIGNMENT_FILE)
        released.discard(place)
    for place in released:
        _release(place)
    folder.team.note_deal(deal)
    count = len({case.case_id for case, _, _ in added})
    return (
        f"Dealt {counted(count, 'case')} to {counted(len(deal.raters), 'rater')}. "
        f"Of all {len(cases):,} with a video, {len(drawn):,} are drawn to be labelled {deal.times} times."
    )


def drawn_cases(case_ids: Sequence[str], share: float, seed: int) -> set[str]:
    """Return a random share of the cases. A larger share, or a larger cohort, keeps nearly all that were drawn."""
    shuffled = sorted(case_ids, key=lambda case_id: hash_values("drawn", seed, case_id))
    return set(shuffled[: math.ceil(round(share * len(shuffled), 6))])


def assignments(
    cases: Sequence[Case], kept: Mapping[str, Sequence[Work]], deal: Deal, drawn: set[str], seed: int
) -> list[tuple[Case, str, str]]:
    """Return each case, kind of timeline and rater to be added to the work that is kept.

    The raters get equal loads, and take turns within each surgeon, so that no rater's habits pass for a surgeon's.
    Each pair of them shares about as many cases as any other.
    """
    unfinished = {(work.rater, work.case_id) for each in kept.values() for work in each if not work.is_finished}
    loads, pairs, added = Counter(folded(rater) for rater, _ in unfinished), Counter[frozenset[str]](), []
    for case in sorted(
        cases, key=lambda case: (case.case_id not in drawn, case.site, case.surgeon, hash_values(seed, case.case_id))
    ):
        works = kept.get(case.case_id, ())
        on_case = {folded(work.rater) for work in works if work.is_dealt}
        for kind in deal.kinds:
            of_kind = [
                work for work in works if work.kind == kind and (work.is_dealt or work.is_finished or not work.rater)
            ]
            if any(map(is_consensus, of_kind)) or (kind != PHASES and not case.window and not case.load):
                continue
            # A correction of a file is no second opinion.
            has_file = case.has_file(kind)
            taken = {folded(work.last.header.author if work.last else work.rater) for work in of_kind}
            count = len({folded(work.rater) for work in of_kind if work.rater}) + 1 if has_file else len(taken)
            count += kind == GESTURES and (case.second is not None or "second_annotation" in case.named_files)
            free = [rater for rater in deal.raters if folded(rater) not in taken]
            for _ in range(min(len(free), (deal.times if case.case_id in drawn else 1) - count)):
                ranks = {
                    rater: (
                        folded(rater) not in on_case,
                        sum(pairs[frozenset((folded(rater), other))] for other in taken),
                        loads[folded(rater)],
                        hash_values(seed, case.case_id, rater),
                    )
                    for rater in free
                }
                free.remove(rater := min(free, key=ranks.__getitem__))
                added.append((case, kind, rater))
                if (name := folded(rater)) not in on_case:
                    loads[name] += 1
                    pairs.update(frozenset((name, other)) for other in taken)
                on_case.add(name)
                taken.add(name)
    return added


def _with_tracks_read(case: Case) -> Case:
    """Return the case with its files read if one may hold tracks. A fault in them is left to its page."""
    with suppress(InputError):
        return case.opened() if case.named_files & {"annotation", "tracks"} else case
    return case


def _release(place: Path) -> None:
    (place / ASSIGNMENT_FILE).unlink(missing_ok=True)
    with suppress(OSError):
        place.rmdir()

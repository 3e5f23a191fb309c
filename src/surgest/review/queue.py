"""Which cases to annotate next: those that the model is least sure of, spread over sites and surgeons."""

from collections import Counter
from collections.abc import Collection, Iterable

from surgest.review.cases import Case
from surgest.storage.hashing import hash_values

LENGTH = 10
# A site or a surgeon with no annotated case counts as so much doubt.
NOVELTY = 0.25


def annotation_queue(cases: Iterable[Case], corrected: Collection[str]) -> list[dict[str, str]]:
    """Return the cases to annotate next, each with the reason.

    Each choice counts as annotated for the next. Held-out cases are left out, since they would train nothing.
    """
    filmed = [case for case in cases if case.recording and not case.holdout]
    waiting = {
        case.case_id: case
        for case in filmed
        if not (case.annotated or case.names_annotation or case.case_id in corrected)
    }
    doubt = {case_id: 1 - (case.confidence or 0) for case_id, case in waiting.items()}
    done = Counter(group for case in filmed if case.case_id not in waiting for group in _groups(case))
    known, queue = set(done), list[dict[str, str]]()
    while waiting and len(queue) < LENGTH:
        case = max(waiting.values(), key=lambda c: doubt[c.case_id] + sum(NOVELTY / (1 + done[g]) for g in _groups(c)))
        reasons = [
            f"no video of this {kind} is annotated yet" for kind, name in _groups(case) if (kind, name) not in known
        ]
        if case.unfamiliar:
            reasons.append("it is unlike the videos that the model learned from")
        elif case.predicted:
            reasons.append(f"the model is {case.confidence:.0%} sure of it")
        queue.append({"case_id": case.case_id, "why": "; ".join(reasons)})
        done.update(_groups(waiting.pop(case.case_id)))
    return queue


def second_rating_queue(rated: Iterable[Case], corrected: Collection[str]) -> list[dict[str, str]]:
    """Draw at random among the cases that the first rater has labelled. Any other choice would bias the agreement."""
    waiting = [case.case_id for case in rated if case.recording and not (case.annotated or case.case_id in corrected)]
    return [{"case_id": each, "why": "drawn at random"} for each in sorted(waiting, key=hash_values)[:LENGTH]]


def _groups(case: Case) -> list[tuple[str, str]]:
    surgeons = (("surgeon", name) for name in case.surgeon.split("|"))
    return [(kind, name) for kind, name in (("site", case.site), *surgeons) if name]

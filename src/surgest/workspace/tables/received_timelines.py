"""Timelines that were predicted where the video is kept, and the check of which recogniser made them."""

import pandas as pd

from surgest.annotations.timeline_csv import timelines_from_table
from surgest.cohort.case_files.received import Received
from surgest.cohort.surgeons import cases_sharing_a_surgeon
from surgest.core.errors import InputError
from surgest.core.timeline import Timeline
from surgest.core.wording import counted, listed
from surgest.workspace.paths import Workspace

FORMAT_VERSION = 1


def store_received(workspace: Workspace, received: Received) -> None:
    received.to_table().assign(format_version=FORMAT_VERSION).to_parquet(workspace.received)


def unfamiliar_received(workspace: Workspace) -> list[str]:
    table = received_table(workspace)
    return list(table["case_id"][table["unfamiliar"].astype(bool)].unique())


def received_timelines(workspace: Workspace, has_recogniser: bool) -> tuple[dict[str, Timeline], list[str]]:
    """Return the received timelines, and notes on them.

    Raise an InputError unless the workspace's final recogniser made them or, if it has none, one recogniser made all.
    """
    if (table := received_table(workspace)).empty:
        return {}, []
    made_by = table.groupby("case_id")["recogniser_hash"].first().map(_name_of)
    expected = _name_of(workspace.recogniser_hash()) if has_recogniser else made_by.mode()[0]
    others = made_by[made_by != expected]
    if len(refused := others[~others.isin(workspace.params.features.other_recognisers)]):
        whose = "this workspace's" if has_recogniser else "that of the other timelines"
        raise InputError(
            f"the `timeline` of {listed(refused.index)} was made by "
            f"{listed(refused.unique())}, but {whose} is {expected}. Have the videos analysed again with a bundle of "
            "that one; or, to study them together all the same, list the other under `features.other_recognisers`"
        )
    cases = pd.read_parquet(workspace.cases).set_index("case_id")
    teachers = cases[cases["has_video"] & cases["annotated"] & ~cases["holdout"]]
    counts = {
        f"came from another recogniser than {expected}. Its errors differ, which can pass for a "
        "difference between sites": len(others),
        "that another site predicted came from surgeons who also trained the recogniser, and so may be "
        "more accurate than the out-of-fold ones": len(cases_sharing_a_surgeon(cases.loc[made_by.index], teachers)),
        "that another site predicted came from unfamiliar video, which is studied only with "
        "`outcome_model.keep_unfamiliar`": len(unfamiliar_received(workspace)),
    }
    return timelines_from_table(table), [
        f"{counted(count, 'timeline')} {what}." for what, count in counts.items() if count
    ]


def _name_of(recogniser_hash: str) -> str:
    """Return a recogniser's short name. It begins with a word, so that YAML never takes it for a number."""
    return f"recogniser-{recogniser_hash[:10]}"


def received_table(workspace: Workspace) -> pd.DataFrame:
    return pd.read_parquet(workspace.received) if workspace.received.exists() else Received().to_table()

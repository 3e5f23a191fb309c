"""One feature table from the annotated timelines, and one from the predicted."""

import logging
from typing import Any

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.features.phases import phase_features, with_phase_lengths
from surgest.features.table import feature_table
from surgest.storage.hashing import hash_values
from surgest.workspace.digests import digest_of, training_ids, write_digest
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.predictions import out_of_distribution
from surgest.workspace.received_timelines import unfamiliar_received
from surgest.workspace.starting_outcome_model import starting_outcome_model
from surgest.workspace.study_timelines import study_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    windows = pd.read_parquet(workspace.cases).set_index("case_id")["window"].map(parse_window).to_dict()
    params = workspace.params
    options: dict[str, Any] = {"windows": windows, "first_s": params.features.first_s}
    taxonomy, training, digests = params.taxonomy, training_ids(workspace), {}
    # Of a large taxonomy, only the n-grams that occur get a column.
    needed = start.features if (start := starting_outcome_model(workspace)) else ()
    workspace.features.mkdir(parents=True, exist_ok=True)
    studied = study_timelines(workspace)
    for note in studied.notes:
        logger.warning("%s", note)
    for source, timelines in studied.by_source.items():
        own = {key: each for key, each in timelines.items() if key in training}
        phases = studied.phases[source]
        # Where only the first seconds count, a phase's length would give the outcome away.
        has_phases = params.phases and not params.features.first_s and not training.intersection(list(phases)).empty
        names = [*needed, *(phase_features(params.phases.taxonomy) if params.phases and has_phases else ())]
        table = with_phase_lengths(feature_table(own, taxonomy, include=needed, **options), phases, names)
        digests[source] = digest_of(table, training)
        # A held-out case must add no column.
        if held_out := {key: each for key, each in timelines.items() if key not in training}:
            others = with_phase_lengths(
                feature_table(held_out, taxonomy, include=table.columns, **options), phases, names
            )
            table = pd.concat([table, others[table.columns]]).loc[list(timelines)]
        table.to_parquet(table_for(workspace.features, source))
    # The outcome model also reads these of the timelines.
    unfamiliar = sorted(training.intersection([*out_of_distribution(workspace), *unfamiliar_received(workspace)]))
    write_digest(workspace, "features", hash_values(digests, unfamiliar, studied.supplied, workspace.recogniser_hash()))

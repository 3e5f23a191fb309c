"""One feature table from the annotated timelines, and one from the predicted."""

import logging

import pandas as pd

from surgest.annotations.window import parse_window
from surgest.features.phases import phase_features
from surgest.features.records import case_lengths_s, counted_features
from surgest.storage.hashing import hash_values
from surgest.workspace.digests import digest_of, training_ids, write_digest
from surgest.workspace.paths import Workspace, table_for
from surgest.workspace.starting_outcome_model import starting_outcome_model
from surgest.workspace.tables.predictions import out_of_distribution
from surgest.workspace.tables.received_timelines import unfamiliar_received
from surgest.workspace.tables.study_timelines import study_timelines

logger = logging.getLogger(__name__)


def run(workspace: Workspace) -> None:
    windows = pd.read_parquet(workspace.cases).set_index("case_id")["window"].map(parse_window).to_dict()
    params, first_s = workspace.params, workspace.params.features.first_s
    taxonomy, training, digests = params.taxonomy, training_ids(workspace), {}
    # In a large taxonomy only the n-grams that occur get a column, unless a model needs them.
    needed = start.features if (start := starting_outcome_model(workspace)) else ()
    workspace.features.mkdir(parents=True, exist_ok=True)
    studied = study_timelines(workspace)
    for note in studied.notes:
        logger.warning("%s", note)
    for source, timelines in studied.by_source.items():
        records = studied.records[source]
        # Where only the first seconds count, a phase's length would give the outcome away.
        has_phases = not first_s and not training.intersection(list(records.phases)).empty
        names = [*needed, *(phase_features(params.phases.taxonomy) if params.phases and has_phases else ())]
        trains = {case_id: timeline for case_id, timeline in timelines.items() if case_id in training}
        table = counted_features(trains, taxonomy, records, windows, first_s, names)
        digests[source] = digest_of(table, training)
        # A held-out case must add no column.
        if held_out := {case_id: timeline for case_id, timeline in timelines.items() if case_id not in training}:
            others = counted_features(held_out, taxonomy, records, windows, first_s, table.columns)
            table = pd.concat([table, others[table.columns]]).loc[list(timelines)]
        if first_s:
            lengths_s = case_lengths_s(timelines, taxonomy, records, windows)
            lengths_s.to_frame("span_s").to_parquet(table_for(workspace.features, f"{source}_lengths"))
            digests[source] += digest_of(lengths_s.to_frame("span_s"), training)
            table = table[~(lengths_s < first_s)]
        table.to_parquet(table_for(workspace.features, source))
    # The outcome model also reads these of the timelines.
    unfamiliar = sorted(training.intersection([*out_of_distribution(workspace), *unfamiliar_received(workspace)]))
    write_digest(workspace, "features", hash_values(digests, unfamiliar, studied.supplied, workspace.recogniser_hash()))

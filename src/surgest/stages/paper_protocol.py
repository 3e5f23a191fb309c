"""For comparison with the paper: train and score on its 80/10/10 splits by case, one for each seed."""

from functools import partial
from typing import Any

import pandas as pd

from surgest.storage.files import write_json
from surgest.workspace import Workspace


def run(workspace: Workspace) -> None:
    cases = pd.read_parquet(workspace.splits).drop_duplicates("case_id").sort_values("case_id")
    seeds = workspace.params.paper_protocol.seeds
    if not seeds or cases.empty:
        write_json(workspace.paper_protocol_metrics, {})
        return
    # Off by default, and then not worth the wait for PyTorch.
    from surgest.parallel import fan_out
    from surgest.stages.common.random_split import score_random_split
    from surgest.training.device import training_workers

    work = partial(score_random_split, workspace, cases)
    runs = pd.DataFrame(fan_out(work, seeds, "Training on 80/10/10 splits", training_workers()))
    figures: dict[str, Any] = {
        **runs.mean().to_dict(),
        "sd_over_seeds": runs.std().to_dict(),
        "seeds": len(seeds),
        "simulated": bool(cases["simulated"].any()),
    }
    write_json(workspace.paper_protocol_metrics, {"frame_model": figures})

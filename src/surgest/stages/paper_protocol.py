"""For comparison with the papers: train and score on their random splits by case, one for each seed."""

from functools import partial

import pandas as pd

from surgest.storage.files import write_json
from surgest.workspace.labels import training_table
from surgest.workspace.paths import Workspace


def run(workspace: Workspace) -> None:
    cases, seeds = training_table(workspace), workspace.params.paper_protocol.seeds
    if not seeds or cases.empty:
        write_json(workspace.paper_protocol_metrics, {})
        return
    # Off by default, and then not worth the wait for PyTorch.
    from surgest.experiments.trial_split import score_frame_model, score_segmenter
    from surgest.ops.jobs import run_jobs

    scorers = {
        "frame_model": partial(score_frame_model, workspace),
        "segmenter": partial(score_segmenter, workspace, workspace.params.segmenter),
    }
    figures = {}
    for recogniser, score in scorers.items():
        finetunes = workspace.params.finetunes(recogniser)
        runs = pd.DataFrame(run_jobs(workspace, score, seeds, f"Random splits, {recogniser}", finetunes=finetunes))
        figures[recogniser] = {
            **runs.mean().to_dict(),
            "sd_over_seeds": runs.std().to_dict(),
            "seeds": len(seeds),
            "simulated": bool(cases["simulated"].any()),
        }
    write_json(workspace.paper_protocol_metrics, figures)

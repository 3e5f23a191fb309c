"""Score the recognisers' ablations on the papers' random split. `make ablate` runs this; `dvc repro` does not."""

import sys
from itertools import product

from surgest.core.errors import InputError
from surgest.experiments.trials import encoded_variants, paper_scores
from surgest.storage.files import write_json
from surgest.storage.user_files.sheets import to_csv
from surgest.workspace.paths import Workspace
from surgest.workspace.tables.labels import training_table

COLUMNS = ["accuracy", "precision", "recall", "f1_10", "f1_25", "f1_50", "edit"]


def run(workspace: Workspace) -> None:
    params = workspace.params
    methods = {
        title: each for name in params.recognisers for title, each in params.method(name).ablations(params).items()
    }
    if not methods:
        raise InputError("no recogniser that params.yaml trains has ablations")
    kinds = encoded_variants(workspace, methods)
    jobs = list(product(kinds, params.ablation.seeds))
    runs = paper_scores([(kinds[title], seed) for title, seed in jobs], "Ablating")
    table = runs[COLUMNS].assign(variant=[title for title, _ in jobs]).groupby("variant", sort=False).mean()

    facts = {"seeds": len(params.ablation.seeds), "simulated": bool(training_table(workspace)["simulated"].any())}
    write_json(workspace.ablation_metrics, {"variants": table.to_dict("index"), **facts})
    text = to_csv(table.reset_index().assign(**facts), decimals=1)
    workspace.ablation_table.write_text(text, encoding="utf-8")
    sys.stdout.write(text)

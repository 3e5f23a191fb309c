"""The Parquet file of one case's probabilities."""

from pathlib import Path

import pandas as pd

from surgest.recognition.probabilities import Probabilities
from surgest.workspace import table_for


def store_probabilities(probabilities: Probabilities, folder: Path, case_id: str) -> None:
    folder.mkdir(parents=True, exist_ok=True)
    table = probabilities.to_table()
    table.attrs["step_s"] = probabilities.step_s
    table.to_parquet(table_for(folder, case_id))


def load_probabilities(folder: Path, case_id: str) -> Probabilities:
    table = pd.read_parquet(table_for(folder, case_id))
    values = table.drop(columns="time_s")
    return Probabilities(table["time_s"].to_numpy(), values.to_numpy(), tuple(values), table.attrs["step_s"])

"""Running Great Expectations over a table whose rows know their file and row, to get faults."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import pandas as pd

from surgest.core.errors import Fault
from surgest.core.offline import stay_offline

stay_offline()

import great_expectations as gx  # noqa: E402
import great_expectations.expectations as expect  # noqa: E402
from great_expectations.data_context.types.base import ProgressBarsConfig  # noqa: E402

__all__ = ["Checker", "Rule", "expect"]


class Rule(NamedTuple):
    expectation: Any
    # A format string over the offending row's columns.
    cause: str


class Checker:
    def __init__(self) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("cohort").add_dataframe_asset("table")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def faults(self, table: pd.DataFrame, rules: Sequence[Rule]) -> list[Fault]:
        """One fault for each row and rule that it breaks."""
        if table.empty:
            return []
        table = table.reset_index(drop=True)
        batch = self._batches.get_batch({"dataframe": table})
        faults = []
        for expectation, cause in rules:
            outcome = batch.validate(expectation, result_format="COMPLETE")
            if outcome.success:
                continue
            if not outcome.result.get("unexpected_index_list"):
                raise RuntimeError(f"{type(expectation).__name__} could not be checked: {outcome.exception_info}")
            offending = table.loc[outcome.result["unexpected_index_list"]].to_dict("records")
            faults += [Fault(row["file"], row["row"], cause.format(**row)) for row in offending]
        return faults

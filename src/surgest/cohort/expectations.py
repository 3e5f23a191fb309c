"""Checking a cohort's rules with Great Expectations."""

import pandas as pd

from surgest.cohort.rules import Checker, Rule
from surgest.runtime.offline import stay_offline

stay_offline()

import great_expectations as gx  # noqa: E402
from great_expectations.data_context.types.base import ProgressBarsConfig  # noqa: E402


class ExpectationChecker(Checker):
    def __init__(self) -> None:
        context = gx.get_context(mode="ephemeral")
        context.variables.progress_bars = ProgressBarsConfig(globally=False)
        asset = context.data_sources.add_pandas("cohort").add_dataframe_asset("table")
        self._batches = asset.add_batch_definition_whole_dataframe("whole")

    def offending(self, table: pd.DataFrame, rule: Rule) -> pd.DataFrame:
        expectation = getattr(gx.expectations, rule.expectation)(**rule.arguments)
        outcome = self._batches.get_batch({"dataframe": table}).validate(expectation, result_format="COMPLETE")
        if outcome.success:
            return table[:0]
        if not outcome.result.get("unexpected_index_list"):
            raise RuntimeError(f"{rule.expectation} could not be checked: {outcome.exception_info}")
        return table.loc[outcome.result["unexpected_index_list"]]

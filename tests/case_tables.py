"""Loading a case table that a test has written."""

from functools import partial

import pytest
from builders import write

from surgest import InputError, Taxonomy
from surgest.cohort.checks import load_cohort
from surgest.cohort.expectations import ExpectationChecker
from surgest.cohort.paths import case_table_of
from surgest.cohort.rules import Checker
from surgest.cohort.tables.case_table import NamedColumns
from surgest.cohort.video_files import VideoInspector

HEADER = "start_s,end_s,label\n"


class BothCheckers(ExpectationChecker):
    """So that every test here also holds each rule in pandas to Great Expectations' answer."""

    def offending(self, table, rule):
        found = super().offending(table, rule)
        assert sorted(found.index) == list(Checker().offending(table, rule).index), rule.expectation
        return found


def load(raw, table, outcomes=None, sites=None, checker=BothCheckers, **named):
    write(raw / "cases.csv", table)
    path, columns = case_table_of(raw), NamedColumns(outcomes or {}, **named)
    inspector = VideoInspector(raw.parent / "cache")
    return load_cohort(path, Taxonomy.named("dissection"), sites or {}, columns, inspector, checker())


# Great Expectations takes a third of a second for each table.
load_quickly = partial(load, checker=Checker)


def faults(raw, *arguments):
    with pytest.raises(InputError) as raised:
        load(raw, *arguments)
    return [line.strip().replace(f"{raw}/", "") for line in str(raised.value).splitlines()]

"""A de-identified copy loses the names that stand under another heading, or in a sentence."""

from dataclasses import replace

import pandas as pd
import pytest
from builders import write

from surgest.rendering.deidentified import deidentified_csv, deidentified_page
from surgest.rendering.formatting import group_name
from surgest.rendering.unmarked_names import UnmarkedNames, names_sites
from surgest.storage.pseudonyms import Pseudonyms

CASES = pd.DataFrame(
    {"site": ["St Mary's", "St Mary's", "other", "B"] * 5, "surgeon": ["Okafor|Lind", "Lind", "Wu", ""] * 5},
    [f"MRN{number:03d}" for number in range(20)],
).assign(patient="")
HOSPITALS = CASES["site"].replace({"St Mary's": "Mary & Co, London", "other": "Other"})


@pytest.fixture
def pseudonyms(tmp_path):
    return Pseudonyms(write(tmp_path / "key", "k" * 32), tmp_path / "out")


@pytest.fixture
def names(pseudonyms):
    return UnmarkedNames.of(CASES, {"hospital": ("site", HOSPITALS)}, pseudonyms)


def test_a_column_that_repeats_or_follows_the_sites_is_known():
    columns = {
        "copy": CASES["site"].str.upper(),
        "renamed": HOSPITALS,
        "type": CASES["site"].map({"St Mary's": "teaching", "other": "district", "B": "district"}),
        "sex": pd.Series([*"mfmmf"] * 4, CASES.index),
        "age": pd.Series(range(20), CASES.index, float),
    }
    assert [name for name, values in columns.items() if names_sites(values, CASES["site"])] == ["copy", "renamed"]
    assert not names_sites(columns["sex"], pd.Series(["small", *["large"] * 19], CASES.index))


def test_the_groups_of_such_a_column_get_their_sites_pseudonyms_in_tables(pseudonyms, names):
    table = 'attribute,group,estimate\nhospital,B,0.5\nhospital,Other,1\nhospital,"Mary & Co, London",2\nblood,B,3\n'
    found = dict(line.split(",")[:0:-1] for line in deidentified_csv(table, pseudonyms, names).splitlines()[1:])
    sites = [pseudonyms.of("site", name) for name in ("B", "other", "Mary & Co, London")]
    assert found == dict(zip(["0.5", "1", "2", "3"], [*sites, "B"], strict=True))


def test_a_page_loses_every_name_and_keeps_its_own_words(pseudonyms, names):
    page = (
        f"<td>{group_name('B', 'hospital')}</td><td>{group_name('B', 'blood')}</td>"
        "<p>The other groups differ at St Mary's (MRN007), by Okafor's stitch; hospital: B, Lindqvist.</p>"
    )
    site, mary = (pseudonyms.of("site", name) for name in ("B", "St Mary's"))
    case, surgeon = pseudonyms.of("case", "MRN007"), pseudonyms.of("surgeon", "Okafor")
    assert deidentified_page(page, pseudonyms, names) == (
        f'<td><span data-group-of="hospital">{site}</span></td><td><span data-group-of="blood">B</span></td>'
        f"<p>The other groups differ at {mary} ({case}), by {surgeon}'s stitch; hospital: {site}, Lindqvist.</p>"
    )


def test_a_category_is_found_under_its_columns_title_too(pseudonyms, names):
    titled = replace(names, titles={"hospital": "treating centre"})
    assert titled.in_text("treating centre: B") == f"treating centre: {pseudonyms.of('site', 'B')}"

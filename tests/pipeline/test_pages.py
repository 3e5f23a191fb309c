import base64
import io
import json
import shutil

import pandas as pd
import pytest
from bs4 import BeautifulSoup

from surgest import Taxonomy
from surgest.reports.canvas import gesture_colours


def test_the_report_shows_its_figures_and_keeps_users_text_as_text(finished, look):
    seen = look(finished.root / "reports/index.html")
    auc = json.loads((finished.root / "reports/metrics/recognition.json").read_text())["segmenter"]["auc"]
    assert seen.locator("img").count() >= 5
    for text in ("Simulated data.", f"{auc:.3f}", "<script>alert(1)</script>", "1 case is held out", "29.97"):
        assert text in seen.inner_text("body")


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "text"),
    [
        ("outcomes", "<script>alert(1)</script>"),
        ("associations", "age"),
        ("concordance", "annotated"),
        ("sites", "<script>alert(1)</script>"),
        ("scaling", "<script>alert(1)</script>"),
        ("fairness", "age_group"),
        ("style", "Bigram for each surgeon"),
        ("privacy", "It is the training procedure that was audited."),
        ("epsilon", "not private"),
        ("cards/surgest-outcome", "27."),
        ("cards/surgest-style", "surgeon"),
        ("cards/surgest-segmenter", "model-labelled"),
    ],
)
def test_every_other_page_opens_and_says_that_its_data_is_simulated(audited, look, page, text):
    seen = look(audited.root / f"reports/{page}.html").inner_text("body")
    assert "Simulated data." in seen
    assert text in seen


@pytest.mark.slow
def test_every_link_of_every_page_leads_to_a_file(audited):
    links = [
        page.parent / link["href"]
        for page in (audited.root / "reports").rglob("*.html")
        for link in BeautifulSoup(page.read_text(), "html.parser").select("a[href]:not([href^='#'], [download])")
    ]
    assert len(links) > 15
    assert [link for link in links if not link.is_file()] == []


def test_a_videos_page_says_that_its_model_is_simulated(finished, look, surgest, tmp_path):
    video = shutil.copy(finished.root / "data/raw/videos/sim-01-01.mp4", tmp_path / "<script>.mp4")
    assert surgest("analyze", video, "--model", finished.root, "--out", tmp_path).status == 0
    text = look(tmp_path / "<script>/index.html").inner_text("body")
    assert text.startswith("<script>")
    assert "Simulated data." in text


def test_a_figure_downloads_with_its_data_in_the_keys_colours_and_the_page_prints(finished, look):
    page = look(finished.root / "reports/index.html")
    assert page.locator("a[download$='.svg']").count() == page.locator("img").count()
    with page.expect_download() as download:
        page.click("a[download='the-auc-of-each-video-by-site.csv']")
    assert pd.read_csv(download.value.path())["auc"].mean() == pytest.approx(
        finished.metrics("recognition")["segmenter"]["auc"], abs=1e-5
    )
    svg, csv = (
        base64.b64decode(link.get_attribute("href").split(",")[1]) for link in page.locator("a[download]").all()[-2:]
    )
    colours = gesture_colours(Taxonomy.named("dissection").gestures)
    assert f'background: {colours["p"]}"></span>peel' in page.content()
    assert colours["p"].encode() in svg
    assert set(pd.read_csv(io.BytesIO(csv))["shows"]) == {"Annotated", "Predicted", "Probabilities"}
    assert page.locator("nav").is_visible()
    page.emulate_media(media="print")
    assert not page.locator("nav").is_visible()
    assert page.pdf().startswith(b"%PDF")

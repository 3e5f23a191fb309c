import json
import os
import shutil
import subprocess

import pytest
from bs4 import BeautifulSoup
from builders import write

# Our pages allow no script, so a page around them reports what the browser made of them.
INSPECTOR = """<iframe src="{page}" width="1100" onload="
    const page = this.contentDocument;
    document.body.textContent = JSON.stringify({{
        text: page.body.innerText,
        scripts: page.scripts.length,
        drawn: [...page.images].map(image => image.naturalWidth > 0),
        fetched: this.contentWindow.performance.getEntriesByType('resource').length,
        overflows: page.documentElement.scrollWidth > 1100,
    }})"></iframe>"""
QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@pytest.fixture
def in_browser(tmp_path):
    browser = shutil.which("chromium")
    if not browser and not os.environ.get("SURGEST_FULL_TESTS"):
        pytest.skip("needs chromium")
    assert browser, "SURGEST_FULL_TESTS needs chromium"

    def look(page):
        inspector = write(tmp_path / "inspector.html", INSPECTOR.format(page=page.as_uri()))
        flags = [
            "--headless",
            "--disable-gpu",
            "--no-first-run",
            "--allow-file-access-from-files",
            "--dump-dom",
            *QUIET,
        ]
        flags += [f"--user-data-dir={tmp_path / 'profile'}", *(["--no-sandbox"] if os.geteuid() == 0 else [])]
        done = subprocess.run([browser, *flags, inspector.as_uri()], capture_output=True, text=True, timeout=120)
        seen = json.loads(BeautifulSoup(done.stdout, "html.parser").body.text)
        assert (seen["scripts"], seen["fetched"], seen["overflows"], all(seen["drawn"])) == (0, 0, False, True)
        return seen

    return look


def test_the_report_shows_its_figures_and_keeps_users_text_as_text(finished, in_browser):
    seen = in_browser(finished.root / "reports/index.html")
    auc = json.loads((finished.root / "reports/metrics/recognition.json").read_text())["segmenter"]["auc"]
    assert len(seen["drawn"]) >= 5
    for text in ("Simulated data.", f"{auc:.3f}", "<script>alert(1)</script>", "1 case(s) are held out", "29.97"):
        assert text in seen["text"]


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
        ("privacy", "It is the recipe that was audited."),
        ("epsilon", "not private"),
        ("cards/surgest-outcome", "27."),
        ("cards/surgest-style", "surgeon"),
        ("cards/surgest-segmenter", "model-labelled"),
    ],
)
def test_every_other_page_opens_and_says_that_its_data_is_simulated(audited, in_browser, page, text):
    seen = in_browser(audited.root / f"reports/{page}.html")["text"]
    assert "Simulated data." in seen
    assert text in seen


def test_every_link_of_every_page_leads_to_a_file(audited):
    links = [
        page.parent / link["href"]
        for page in (audited.root / "reports").rglob("*.html")
        for link in BeautifulSoup(page.read_text(), "html.parser").select("a[href]:not([href^='#'])")
    ]
    assert len(links) > 15
    assert [link for link in links if not link.is_file()] == []


def test_a_videos_page_says_that_its_model_is_simulated(finished, in_browser, surgest, tmp_path):
    video = shutil.copy(finished.root / "data/raw/videos/sim-01-01.mp4", tmp_path / "<script>.mp4")
    assert surgest("analyze", video, "--model", finished.root, "--out", tmp_path).status == 0
    text = in_browser(tmp_path / "<script>/index.html")["text"]
    assert text.startswith("<script>")
    assert "Simulated data." in text

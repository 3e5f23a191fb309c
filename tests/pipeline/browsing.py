"""Serving the review page with the real command, and using it as a person would."""

import http.client
import json
import os
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import quote, urlsplit

import numpy as np
import pytest
from builders import number_in
from playwright.sync_api import expect
from servers import running, wait_until

expect.set_options(timeout=60_000)
VIDEO_TIME = "document.getElementById('video').currentTime"
IS_READY = "document.getElementById('video')?.readyState > 1 && document.getElementById('case').dataset.ready"
ZOOMED_S = "(chart.dataset.toS - chart.dataset.fromS)"
# As drawing.js and workbench.js have them.
LEFT, RIGHT, ROW_PIXELS = 104, 16, 32
FOCUSABLE = """[...document.querySelectorAll("a[href], button, input, select, [tabindex='0']")]
    .filter((each) => !each.disabled && each.checkVisibility())"""


def needed(path, name):
    if not path and not os.environ.get("SURGEST_FULL_TESTS"):
        pytest.skip(f"needs {name}")
    assert path, f"SURGEST_FULL_TESTS needs {name}"
    return path


def check_access(page):
    """Tab through a whole page, and run axe-core over it."""
    script = Path(needed(os.environ.get("AXE_CORE"), "AXE_CORE to name axe-core's axe.min.js")).read_text()
    page.evaluate(f"{script};0")
    found = "axe.run().then(({violations}) => violations.map(({id, nodes}) => [id, nodes.map((each) => each.html)]))"
    assert (violations := page.evaluate(found)) == [], violations
    page.evaluate("window.reached = new Set(); addEventListener('focusin', (event) => reached.add(event.target))")
    press(page, *["Tab"] * (page.evaluate(f"{FOCUSABLE}.length") + 2))
    unreached = page.evaluate(f"{FOCUSABLE}.filter((each) => !reached.has(each)).map((each) => each.outerHTML)")
    assert unreached == [], unreached
    page.evaluate("document.activeElement.blur()")


@contextmanager
def review_of(study, folder=".", command=None):
    log = study.root.parent / "review.log"
    with running(command or ["surgest", "review", folder], log, cwd=study.root, env=study.environment) as process:
        wait_until(lambda: "Open this address" in log.read_text(), process, log)
        yield next(word for word in log.read_text().split() if word.startswith("http"))
    assert "Traceback" not in log.read_text()


def ask(address, path, body=None, **headers):
    """The path goes as it is typed, after the token unless it starts with a slash."""
    place = urlsplit(address)
    connection = http.client.HTTPConnection(place.hostname, place.port)
    path = path if path.startswith("/") else place.path + path
    connection.request(
        "POST" if body else "GET", path, body and json.dumps(body), {"Content-Type": "application/json", **headers}
    )
    response = connection.getresponse()
    return response.status, response.read()


def gestures_in(case):
    """Of a case as the page is given it."""
    return next(each for each in case["timelines"] if each["kind"] == "gestures")


def open_case(tab, address, case_id):
    page = tab()
    page.goto(f"{address}case.html?case_id={quote(case_id, safe='')}")
    return when_ready(page)


def when_ready(page):
    page.wait_for_function(f"() => {IS_READY}")
    return page


def is_at(page, time_s):
    return page.wait_for_function(f"() => Math.abs({VIDEO_TIME} - {time_s}) < 0.01")


def press(page, *keys):
    for key in keys:
        page.keyboard.press(key)


def says(page, text):
    expect(page.locator("#saved")).to_contain_text(text)


def downloaded(page):
    with page.expect_download() as download:
        page.click("#download")
    download.value.save_as(path := download.value.path().with_suffix(".csv"))
    return path


def saved(page):
    page.keyboard.press("Control+s")
    says(page, "Saved.")


def place_of(page, time_s, row=0):
    page.evaluate("new Promise((drawn) => requestAnimationFrame(() => requestAnimationFrame(drawn)))")
    box, (from_s, to_s) = (
        page.locator("#chart").bounding_box(),
        page.evaluate("[+chart.dataset.fromS, +chart.dataset.toS]"),
    )
    x = box["x"] + LEFT + (time_s - from_s) / (to_s - from_s) * (box["width"] - LEFT - RIGHT)
    return x, box["y"] + min((row + 0.5) * ROW_PIXELS, box["height"] - 5)


def click_at(page, time_s, row=0):
    page.locator("#chart[data-to-s]").wait_for()
    page.mouse.click(*place_of(page, time_s, row))


def shown_number(page, time_s):
    """Of a numbered video."""
    row = page.evaluate(
        """async (timeS) => {
            const video = document.getElementById("video"), canvas = new OffscreenCanvas(128, 1).getContext("2d");
            await new Promise((done) => { video.addEventListener("seeked", done); video.currentTime = timeS; });
            canvas.drawImage(video, 0, 0, 128, 1);
            return [...canvas.getImageData(0, 0, 128, 1).data].filter((_, index) => index % 4 == 0);
        }""",
        time_s,
    )
    return number_in(np.array([row]))

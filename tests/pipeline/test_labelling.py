"""Labelling in a workspace that has never run, with real key presses."""

import getpass
import json
import os
import shutil
import sys
from urllib.request import Request

import pytest
from browsing import IS_READY, VIDEO_TIME, ask, click_at, open_case, place_of, press, review_of, saved, says, when_ready
from builders import numbered_video, triples, write
from playwright.sync_api import expect
from servers import OPENER, free_ports, serving, wait_until
from studies import QUICK
from teams import cohort_of

from surgest import init_workspace, simulate_cohort
from surgest.cohort.corrections import folder_of, latest
from surgest.workspace.params import set_params
from surgest.workspace.paths import Workspace

MARKUP = "<img src=x onerror=alert(1)>"


@pytest.fixture
def new(empty):
    """Two videos of 10 s, one of which no browser plays, and no case table."""
    init_workspace(empty.root)
    numbered_video(empty.root / "data/raw/one.mp4", seconds=10)
    numbered_video(empty.root / "data/raw/two.avi", seconds=10, codec="mpeg4")
    taxonomy = {"labels": {"p": "peel", "c": "cut", "=h": MARKUP}, "aliases": {"cold": "c"}}
    set_params(empty.root / "params.yaml", {"taxonomy": taxonomy})
    return empty


def last_saved(study, case_id, folder=""):
    return latest(folder_of(study.root / "data/corrections" / folder, case_id))[1]


def go_to(page, time_s):
    page.fill("#slider", f"{time_s:g}")
    page.wait_for_function("() => !video.seeking")


def label_briefly(page, key):
    """A gesture that is begun while paused needs an end before it can be saved."""
    press(page, key, ".")
    page.wait_for_function("() => end.value - start.value > 0.09")


def play_to(page, time_s):
    """Returns where it was paused."""
    press(page, "Space")
    page.wait_for_function(f"() => {VIDEO_TIME} > {time_s}")
    press(page, "Space")
    return page.evaluate(VIDEO_TIME)


@pytest.mark.slow
@pytest.mark.parametrize("case_id", ["one", "two"])
def test_keys_label_what_is_watched_and_nothing_else(new, tab, case_id):
    with review_of(new) as address:
        page = open_case(tab, address, case_id)
        before = page.locator("#save").bounding_box()
        press(page, "p", "Space")
        page.wait_for_function(f"() => {VIDEO_TIME} > 0.5")
        press(page, "c", "Space")
        cut_s = page.evaluate(VIDEO_TIME)
        gap_s = play_to(page, cut_s + 0.3)
        press(page, "x", ">")
        play_to(page, gap_s + 0.3)
        go_to(page, 6)
        press(page, "1", *["Shift+ArrowRight"] * 5)
        page.wait_for_function("() => end.value === '6.2'")
        go_to(page, 9)
        press(page, "z", "Shift+Z")
        saved(page)
        assert page.locator("#save").bounding_box() == before
        expect(page.locator("#now")).to_contain_text("1.5")
        page.reload()
        expect(page.locator("#editor-note")).to_contain_text(f"Last saved by {getpass.getuser()}")
        expect(page.locator("#labels")).to_contain_text(MARKUP)
    correction = last_saved(new, case_id)
    first, second, third = triples(correction.gestures)
    assert (first[0], first[1], first[2] + second[2], third) == (0, second[0], "pc", (6, 6.2, "=h"))
    assert 0.5 < first[1] <= cut_s and second[1] == pytest.approx(gap_s, abs=0.05)
    assert (correction.author, correction.in_view, correction.timeline.origin) == (getpass.getuser(), (), "person")


def test_fields_take_typed_times_and_each_command_edits_the_gesture_that_is_meant(new, tab):
    write(new.root / "data/raw/one.csv", "start_s,end_s,label\n0,2,p\n8,9,cold\n")
    with review_of(new) as address:
        page = open_case(tab, address, "one")
        go_to(page, 2)
        press(page, "a")
        go_to(page, 3)
        press(page, "[")
        go_to(page, 5)
        press(page, "]")
        expect(page.locator("#start")).to_be_disabled()
        page.select_option("#label", "c")
        press(page, "a")
        go_to(page, 6)
        press(page, "]")

        click_at(page, 4, row=1)
        page.click("#start", click_count=3)
        press(page, *"2.5", "Enter")
        go_to(page, 4.6)
        ended_s = play_to(page, 5.1)
        press(page, "]")

        page.mouse.move(*place_of(page, 9, row=1))
        page.mouse.down()
        page.mouse.move(*place_of(page, 9.5, row=1), steps=3)
        page.mouse.up()
        saved(page)
        assert page.evaluate("[chart.dataset.fromS, chart.dataset.toS]") == ["0", "10"]

        go_to(page, 0)
        click_at(page, 1, row=0)
        press(page, "ArrowRight")
        page.wait_for_function(f"() => Math.abs({VIDEO_TIME} - 8) < 0.01")
        press(page, "ArrowDown", "ArrowLeft")
        page.wait_for_function(f"() => Math.abs({VIDEO_TIME} - {ended_s}) < 0.05")
    found = last_saved(new, "one").gestures
    assert [each.label for each in found] == ["p", "p", "c", "c"]
    edges_s = [edge_s for each in found for edge_s in (each.start_s, each.end_s)]
    assert edges_s == pytest.approx([0, 2, 2.5, ended_s, ended_s, 6, 8, 9.5], abs=0.05)


@pytest.mark.slow
def test_no_edit_is_lost_to_a_reload_a_crash_or_a_restart_and_no_stale_tab_overwrites(new, tab):
    drafts = Workspace(new.root).drafts
    with review_of(new) as address:
        page = open_case(tab, address, "one")
        label_briefly(page, "p")
        page.reload()
        expect(when_ready(page).locator("#saved")).to_contain_text("are back")
        while not list(drafts.rglob("*.json")):
            page.wait_for_timeout(50)
        # Another browser has nothing but what the server kept.
        kept = json.loads(ask(address, "api/drafts?case_id=one&browser=0")[1])[0]
        assert [each["label"] for each in kept["edit"]["gestures"]] == ["p"]
    go_to(page, 4)
    label_briefly(page, "c")
    press(page, "Control+s")
    expect(page.locator("#saved")).to_contain_text("has stopped")
    with review_of(new) as address:
        tab().goto(address)
        saved(page)
        assert [each.label for each in last_saved(new, "one").gestures] == ["p", "c"]
        assert not list(drafts.rglob("*.json"))

        shutil.rmtree(folder_of(new.root / "data/corrections", "one"))
        other = open_case(tab, address, "one")
        label_briefly(other, "1")
        saved(other)
        label_briefly(page, "p")
        press(page, "Control+s")
        expect(page.locator("#saved")).to_contain_text("deleted or replaced")
        assert [each.label for each in last_saved(new, "one").gestures] == ["=h"]
        page.click("#save-anyway")
        expect(page.locator("#saved")).to_contain_text("Saved.")


@pytest.mark.slow
def test_one_who_works_alone_can_keep_a_case_out_of_the_study_until_it_is_finished(new, tab):
    with review_of(new) as address:
        page = open_case(tab, address, "one")
        label_briefly(page, "p")
        page.click("#reopen")
        says(page, "in progress")
        assert (json.loads(ask(address, "api/cases")[1])["cases"][0]["state"], cohort_of(new.root).timelines) == (
            "in progress",
            {},
        )
        page.click("#finish")
        says(page, "Saved and finished.")
        press(page, "Control+Enter")
        page.wait_for_url("**/case.html?case_id=two")
    assert list(cohort_of(new.root).timelines) == ["one"]


@pytest.mark.slow
def test_saved_labels_retrain_from_the_page_and_a_correction_changes_the_next_proposal(empty, tab):
    simulate_cohort(empty.root, surgeons=1, cases_per_surgeon=2, duration_s=10)
    empty.write_cases(empty.cases().assign(annotation=""))
    set_params(empty.root / "params.yaml", QUICK)

    def proposed_after(key):
        page = open_case(tab, address, "sim-01-01")
        press(page, key)
        go_to(page, 7)
        press(page, "]")
        saved(page)
        page.click("#next-case")
        page.wait_for_url("**/case.html?case_id=sim-01-02")
        when_ready(page).click("#retrain")
        expect(page.locator("#saved")).to_contain_text("its proposal for this case is shown", timeout=300_000)
        expect(page.locator("#retraining-step")).to_contain_text("learned from 1 case, and has proposals for 1")
        page.click("#next-case")
        expect(page.locator("#saved")).to_contain_text("No other video is waiting")
        return page

    with review_of(empty) as address:
        expect(proposed_after("p").locator("#now")).to_contain_text("Predicted: peel")
        expect((page := proposed_after("c")).locator("#now")).to_contain_text("Predicted: cold cut")
        saved(page)
    assert (last_saved(empty, "sim-01-02").timeline.origin, last_saved(empty, "sim-01-02").in_view) == (
        "corrected",
        ("model",),
    )


@pytest.mark.slow
def test_the_main_path_works_in_firefox(new, tmp_path):
    if not (driver := shutil.which("geckodriver")) and not os.environ.get("SURGEST_FULL_TESTS"):
        pytest.skip("needs Firefox and geckodriver")
    (port,), log = free_ports(1), tmp_path / "firefox.log"

    def call(path, body):
        request = Request(
            f"http://127.0.0.1:{port}/session{path}", json.dumps(body).encode(), {"Content-Type": "application/json"}
        )
        return json.load(OPENER.open(request))["value"]

    # A proxy that leads nowhere keeps Firefox's own services from reaching out. Loopback never goes through one.
    nowhere = {"proxyType": "manual", "httpProxy": "127.0.0.1:9", "sslProxy": "127.0.0.1:9"}
    binary = os.path.realpath(shutil.which("firefox"))
    options = {"proxy": nowhere, "moz:firefoxOptions": {"binary": binary, "args": ["-headless"]}}
    command, home = [driver, f"--port={port}", "--websocket-port=0"], os.environ | {"HOME": str(tmp_path)}
    with review_of(new) as address, serving(command, f"http://127.0.0.1:{port}/status", log, env=home) as process:
        session = "/" + call("", {"capabilities": {"alwaysMatch": options}})["sessionId"]

        def until(condition):
            wait_until(
                lambda: call(f"{session}/execute/sync", {"script": f"return {condition}", "args": []}), process, log
            )

        def hold(*keys):
            actions = [{"type": kind, "value": key} for kind in ("keyDown", "keyUp") for key in keys]
            call(f"{session}/actions", {"actions": [{"type": "key", "id": "keys", "actions": actions}]})

        call(f"{session}/url", {"url": f"{address}case.html?case_id=two"})
        until(IS_READY)
        for key, time_s in (("p", -1), (" ", 0.6), ("c", 2.6), ("x", 0)):
            hold(key)
            until(f"{VIDEO_TIME} > {time_s}")
        hold("\ue009", "s")
        until("document.getElementById('saved').textContent.startsWith('Saved.')")
    first, second = last_saved(new, "two").timeline
    assert (first.label, second.label, first.end_s) == ("p", "c", second.start_s) and second.end_s > 2.6


@pytest.mark.slow
def test_labels_are_saved_on_a_drive_without_hard_links(new, tab):
    refusal = "import os\ndef refuse(*_, **__): raise PermissionError(1, 'no links')\nos.link = refuse\n"
    program = refusal + "from surgest.cli.main import main\nmain(['review'])"
    with review_of(new, command=[sys.executable, "-c", program]) as address:
        page = open_case(tab, address, "one")
        label_briefly(page, "p")
        saved(page)
    assert [each.label for each in last_saved(new, "one").gestures] == ["p"]

"""A lead and three raters, each in a browser of their own: behind a real proxy, and while the server is killed."""

import getpass
import os
import random
import re
import shutil
import subprocess
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass, field

import pandas as pd
import pytest
from browsing import (
    VIDEO_TIME,
    check_access,
    click_at,
    downloaded,
    is_at,
    needed,
    open_case,
    press,
    review_of,
    says,
    when_ready,
)
from builders import triples, write
from playwright.sync_api import expect
from servers import free_ports, running, wait_until
from studies import CHECKOUT
from teams import PARAMS, Person, cohort_of, filmed_cases

from surgest.cohort.corrections import folder_of, latest, parent_of
from surgest.workspace.paths import Workspace

NAMES = ["Ann", "Bo", "<i>Cy</i>"]
LABELS = {"p": 0, "c": 1, "k": 2}
# Below the rows, where a click goes to that very time.
AXIS = 1
NGINX = """daemon off; master_process off; user {user}; pid {folder}/nginx.pid; events {{}}
http {{
    access_log {folder}/access.log;
    {temporary}
    server {{
        listen 127.0.0.1:{port} ssl;
        ssl_certificate {folder}/certificate.pem;
        ssl_certificate_key {folder}/key.pem;
        {location}
    }}
}}"""


@pytest.fixture
def computer(browser):
    """Returns what opens a tab in a browser of its own, in which no script may fail."""
    problems = []

    def started():
        context = contexts.enter_context(browser.new_context(ignore_https_errors=True))
        context.set_default_timeout(60_000)
        context.on("weberror", lambda error: problems.append(error.error))
        return context.new_page

    with ExitStack() as contexts:
        yield started
    assert problems == []


@contextmanager
def proxy_to(upstream, port, folder):
    """Run nginx with TLS, and with the manual's own lines."""
    nginx, manual = needed(shutil.which("nginx"), "nginx"), (CHECKOUT / "docs/how-to/label-as-a-team.md").read_text()
    request = ["req", "-x509", "-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:P-256", "-nodes", "-subj", "/CN=study"]
    files = ["-keyout", folder / "key.pem", "-out", folder / "certificate.pem", "-config", os.devnull]
    subprocess.run(["openssl", *request, *files], check=True, capture_output=True)
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1].replace("8800", str(upstream))
    kinds = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary = " ".join(f"{kind}_temp_path {folder}/{kind};" for kind in kinds)
    user = f"{getpass.getuser()} {folder.group()}"
    config = write(
        folder / "nginx.conf", NGINX.format(folder=folder, port=port, user=user, location=location, temporary=temporary)
    )
    with running([nginx, "-e", "stderr", "-p", folder, "-c", config], log := folder / "nginx.log") as process:
        wait_until((folder / "nginx.pid").exists, process, log)
        yield


def step_to(page, time_s):
    """With a click below the rows, and then with keys to the very tenth of a second."""
    click_at(page, time_s, AXIS)
    press(page, "Shift+ArrowRight", "Shift+ArrowLeft")
    press(page, *["."] * round(10 * (time_s - page.evaluate(VIDEO_TIME))))
    is_at(page, time_s)


@pytest.mark.slow
def test_a_team_labels_and_adjudicates_behind_a_proxy_and_the_consensus_is_studied(empty, computer, tmp_path):
    (case_id,) = filmed_cases(empty.root, 1)
    write(empty.root / "params.yaml", PARAMS)
    upstream, port = free_ports(2)
    command = ["surgest", "review", f"--port={upstream}", f"--url=https://study.localhost:{port}/labels"]
    with review_of(empty, command=command) as address, proxy_to(upstream, port, tmp_path):
        lead, links = computer()(), []
        lead.goto(address.removesuffix("/"))
        lead.click("#team")
        for name in NAMES:
            lead.fill("#new-name", name)
            press(lead, "Enter")
            expect(lead.locator("#people")).to_contain_text(name)
            links.append(lead.input_value("#link"))
        lead.fill("#share", "100")
        lead.fill("#times", "3")
        lead.click("#deal-cases")
        expect(lead.locator("#deal-note")).to_contain_text("Dealt 1 case to 3 raters")

        pages = [computer()() for _ in links]
        for page, link in zip(pages, links, strict=True):
            page.goto(link)
            expect(page.locator("h1")).to_have_text("Your cases: 0 of 1 finished")
        check_access(pages[0])
        for page in pages:
            page.click("#queue-label a")
            press(when_ready(page), "p")
        # They differ a little on the first boundary, and then on a label, and on a repeat.
        marks = [[(5.1, "c"), (10.1, "p")], [(5.2, "k"), (10.1, "p")], [(5.4, "c"), (10.1, "p"), (15.1, "p")]]
        for page, own in zip(pages, marks, strict=True):
            for turn, (time_s, label) in enumerate(own):
                step_to(page, time_s)
                press(page, label) if turn % 2 else page.click(f"#label-{LABELS[label]}")
            step_to(page, 19.1)
            press(page, "x", "Control+s")
            says(page, "in progress")
            assert not re.search("Quixote|Northfield", page.content())
        check_access(pages[0])
        assert cohort_of(empty.root).timelines == {}
        pages[0].click("#finish")
        for page in pages[1:]:
            press(page, "Control+Enter")
        for page in pages:
            says(page, "Saved and finished.")

        lead.reload()
        expect(lead.locator("#agreement")).to_contain_text(re.compile(r"cut.*clip, 50 %"))
        expect(lead.locator("#progress-of-cases")).to_contain_text("1 to adjudicate")
        check_access(lead)
        lead.get_by_label("Revoke: Bo").click()
        expect(lead.locator("#people")).to_contain_text("revoked")
        press(pages[1], "ArrowLeft", "c", "Control+s")
        says(pages[1], "Your link no longer works")
        for page in pages:
            page.close()

        lead.click("nav >> text=Cases")
        expect(lead.locator("#queue-adjudicate a")).to_have_text([case_id])
        check_access(lead)
        lead.click("#queue-adjudicate a")
        says(when_ready(lead), "2 left. ▸ <i>Cy</i>: cut. Ann: cut. Bo: clip.")
        lead.wait_for_function(f"() => video.paused && {VIDEO_TIME} > 11")
        check_access(lead)
        press(lead, "Control+Enter")
        says(lead, "2 disagreements are still undecided")
        press(lead, "ArrowDown", "ArrowDown", "Enter")
        says(lead, "1 left.")
        press(lead, "p")
        says(lead, "Nothing is left to decide")
        press(lead, "z", "u", "ArrowUp", "Enter", "Control+Enter")
        says(lead, "Saved and finished. No other case is waiting")
    assert not (tmp_path / "access.log").read_text().count("link-")
    empty.run("surgest", "stage", "cohort")
    studied = pd.read_parquet(Workspace(empty.root).annotations)
    expected = [[0, 5.2, "p", "person"], [5.2, 10.1, "k", "person"], [10.1, 19.1, "p", "person"]]
    assert studied[["start_s", "end_s", "label", "origin"]].to_numpy().tolist() == expected


@pytest.mark.slow
def test_a_queue_plays_the_gestures_of_a_split_label_and_an_error_is_marked_gesture_by_gesture(empty, computer):
    write(empty.root / "data/raw/a.csv", "start_s,end_s,label\n0,1,p\n1,9,c\n9,10,p\n")
    write(empty.root / "data/raw/b.csv", "start_s,end_s,label\n4,5,p\n")
    first, second = filmed_cases(empty.root, 2, annotation=["a.csv", "b.csv"])
    write(empty.root / "params.yaml", "taxonomy: {labels: {d: blunt, h: sharp, c: cut}, parents: {d: p, h: p}}\n")
    with review_of(empty) as address:
        page = (opens := computer())()
        page.goto(address)
        page.click("#queue-relabel a")
        says(when_ready(page), "2 left. Which is “p” at 0:00.0?")
        page.wait_for_function(f"() => video.paused && {VIDEO_TIME} >= 1")
        check_access(page)
        press(page, "d")
        says(page, "1 left. Which is “p” at 0:09.0?")
        press(page, "h", "Control+Enter")
        expect(page.locator("h1")).to_have_text(f"Relabel case {second}")
        when_ready(page).close()

        page = open_case(opens, address, first)
        page.fill("#new-track", "Error")
        with page.expect_navigation():
            press(page, "Enter")
        when_ready(page).select_option("#track", "track:error")
        press(page, "ArrowRight", "Enter", "ArrowRight", "Enter", "Enter")
        box = page.locator("#chart").bounding_box()
        page.mouse.click(box["x"] + 0.8 * box["width"], box["y"] + box["height"] - 5)
        begun_s = page.evaluate(VIDEO_TIME)
        press(page, "1", *["."] * 5, "x", "Control+s")
        says(page, "Saved.")
        check_access(page)
    found = cohort_of(empty.root)
    assert {key: triples(each) for key, each in found.timelines.items()} == {
        first: [(0, 1, "d"), (1, 9, "c"), (9, 10, "h")]
    }
    marked = found.tracks[first].query("label == 'error'")[["start_s", "end_s"]].to_numpy()
    assert marked.ravel() == pytest.approx([1, 9, begun_s, begun_s + 0.5], abs=0.01)


@pytest.mark.slow
def test_no_page_offers_a_control_before_it_can_work(empty, computer):
    (case_id,) = filmed_cases(empty.root, 1)
    write(empty.root / "params.yaml", PARAMS)
    with review_of(empty) as address:
        page = computer()()
        controls = page.locator("button, input, select").locator("visible=true")
        # On a slow network a page is drawn before its script comes, and the script runs before the server answers.
        for late, working in ((re.compile(r"\.js$"), []), (re.compile("/api/"), ["next-case"])):
            page.route(late, lambda _: None)
            for name in ("index", "team", "search", "compare", "case"):
                page.goto(f"{address}{name}.html?case_id={case_id}", wait_until="commit" if not working else "load")
                expect(page.locator("h1")).to_be_visible()
                assert controls.evaluate_all("(all) => all.map((each) => each.id)") == (
                    working if name == "case" else []
                )
            page.unroute(late)


@dataclass
class Rater:
    """A rater's page, beside what it must hold: the label from each time on, up to the video's end."""

    name: str
    link: str
    page: object
    shown: dict = field(default_factory=dict)
    undone_to: list = field(default_factory=list)
    # The last save that was acknowledged, and any that were sent since.
    saved: list = field(default_factory=list)

    def edit(self, rng):
        # The clicks lie on a coarse grid and the keys step from there, so that no two marks are too close to be two.
        click_at(self.page, rng.randrange(1, 19) + 0.05, AXIS)
        press(self.page, *["."] * rng.choice([0, 2, 4, 6]))
        time_s, label = round(self.page.evaluate(VIDEO_TIME) - 0.001, 3), rng.choice(list(LABELS))
        press(self.page, label) if rng.random() < 0.5 else self.page.click(f"#label-{LABELS[label]}")
        self.undone_to.append(self.shown)
        self.shown = self.shown | {next((each for each in self.shown if abs(each - time_s) < 0.05), time_s): label}

    def undo(self):
        if self.undone_to:
            press(self.page, "z")
            self.shown = self.undone_to.pop()

    def save(self):
        self.page.evaluate("saved.textContent = ''")
        press(self.page, "Control+s")
        says(self.page, "Saved.")
        self.saved = [self.shown]

    def check_page(self):
        rows = pd.read_csv(downloaded(self.page))
        assert dict(zip(rows["start_s"], rows["label"], strict=True)) == self.shown
        self.undone_to = []


@pytest.mark.slow
def test_every_acknowledged_edit_outlasts_random_edits_saves_reloads_and_killed_servers(empty, computer):
    (case_id,) = filmed_cases(empty.root, 1)
    lead, rng = Person.lead_of(empty.root), random.Random(int(os.environ.get("SURGEST_TEST_SEED", 0)))
    people = {name: lead.invite(name) for name in NAMES}
    lead.post("deal", {"raters": NAMES, "share": 1, "times": 3})
    code, command = lead.rows()[case_id]["code"], ["surgest", "review", f"--port={(port := free_ports(1)[0])}"]

    def check_saves():
        for rater in raters:
            saved = latest(folder_of(parent_of(Workspace(empty.root).corrections, rater=rater.name), case_id))[1]
            assert {each.start_s: each.label for each in saved.gestures} in rater.saved

    raters, moving = [], None
    for person in people.values():
        person.save(code, [(0, 20, "p")], finished=False)
    for _ in range(3):
        with review_of(empty, command=command):
            for name, person in () if raters else people.items():
                link = f"http://127.0.0.1:{port}/{person.token}/"
                raters.append(Rater(name, link, open_case(computer(), link, code), {0: "p"}, saved=[{0: "p"}]))
            if moving:
                # On another computer, there is only what the killed server had acknowledged as a draft.
                moving.page.context.close()
                moving.page = open_case(computer(), moving.link, code)
                moving.check_page()
            for action in rng.choices(["edit", "undo", "save", "reload"], [5, 1, 2, 1.5], k=12):
                rater = rng.choice(raters)
                if action == "reload":
                    rater.page.reload()
                    when_ready(rater.page)
                    rater.check_page()
                else:
                    getattr(rater, action)(*[rng] * (action == "edit"))
            moving, saving, offline = rng.sample(raters, 3)
            moving.save()
            with moving.page.expect_response(
                lambda each: "/draft?" in each.url and each.request.post_data_json["edit"]
            ):
                moving.edit(rng)
            saving.edit(rng)
            saving.saved.append(saving.shown)
            press(saving.page, "Control+s")
        check_saves()
        offline.edit(rng)
    with review_of(empty, command=command):
        for rater in raters:
            rater.page.reload()
            when_ready(rater.page)
            rater.check_page()
            rater.save()
    check_saves()
    assert min(len(rater.shown) for rater in raters) > 2

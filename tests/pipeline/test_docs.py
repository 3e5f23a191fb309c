"""The commands of the README and the manual are run as they are written, and their links lead somewhere."""

import re
import runpy
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import pandas as pd
import pytest
import yaml
from manuscripts import paragraphs
from studies import CHECKOUT, QUICK

from surgest.analyses.registry import audits
from surgest.cli.parser import build_parser
from surgest.cohort.dictionary.files import read_dictionary
from surgest.workspace.params import Params, read_yaml, set_params

PAGES = [CHECKOUT / "README.md", CHECKOUT / "CONTRIBUTING.md", *sorted((CHECKOUT / "docs").rglob("*.md"))]
TUTORIAL = CHECKOUT / "docs/tutorial.md"
# These never end, install, or need a device, a cluster, a download or a second cohort.
# Other tests run most, and all are parsed here.
NOT_RUN = re.compile(
    r"surgest (review|import|validate|combine|watch /dev)|make (ui|test|docs)"
    r"|python3 -m venv|pip install|source |ray start|export RAY|echo '\{\}'|MLFLOW_|cd W"
)
# The gates refuse so small a cohort, and a withdrawal waits for --yes.
REFUSED = re.compile(r"(make promote|surgest promote( \S+)?|surgest withdraw \S+)$")


LAST_PROMOTION = 'surgest promote --force "Pilot only"'


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", page.read_text(), re.MULTILINE | re.DOTALL)


def commands(page):
    lines = (line for block in blocks(page, "sh") for line in block.replace("\\\n", "").splitlines())
    return [command for line in lines if (command := re.sub(r"(^|\s)#.*", "", line).strip())]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_a_pages_commands_params_and_links_exist(page, tmp_path):
    targets = re.findall(r"\.PHONY: (.*)", (CHECKOUT / "Makefile").read_text() + (CHECKOUT / "checkout.mk").read_text())
    targets += [f"audit-{audit.name}" for audit in audits()] + ["audit-NAME"]
    for part in (part for command in commands(page) for part in command.split("&&")):
        program, *arguments = shlex.split(part.partition(">")[0])
        if program == "surgest":
            # It exits on a command or a flag that it does not know.
            build_parser().parse_args(arguments)
        assert program != "make" or set(arguments) <= set(" ".join(targets).split())
    for block in blocks(page, "yaml"):
        (path := tmp_path / "params.yaml").write_text(block)
        if "columns" in read_yaml(path):
            assert read_dictionary(path).columns
        else:
            Params.parse({"taxonomy": "dissection"} | read_yaml(path), page)
    for file, anchor in re.findall(r"\]\((?!https:)([^)#]*)#?([^)]*)\)", page.read_text()):
        target = page.parent / (file or page.name)
        assert target.is_file()
        headings = re.findall(r"^#+ (.*)", target.read_text(), re.MULTILINE) if anchor else []
        assert not anchor or anchor in [re.sub(r"[^\w -]", "", each).lower().replace(" ", "-") for each in headings]


@pytest.mark.slow
def test_the_commands_run(audited, tmp_path, monkeypatch, surgest):
    study = audited.copy_into(tmp_path)
    monkeypatch.chdir(study.root)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))
    shutil.copy("data/raw/videos/sim-01-01.mp4", "op.mp4")
    pd.read_csv("data/raw/annotations/sim-01-01.csv")[:3].to_csv("so_far.csv", index=False)
    cases = study.cases()[["case_id", "site", "surgeon", "recovered", "age"]]
    cases.assign(blood_loss=range(16), peels=range(16, 0, -1)).to_csv("table.csv", index=False)
    wanted = [each for page in PAGES if page != TUTORIAL for each in commands(page) if not NOT_RUN.match(each)]
    programs = [code for page in PAGES for code in blocks(page, "python")]
    # A withdrawal deletes the results that the others need.
    for command in sorted(dict.fromkeys(wanted), key=lambda each: "withdraw" in each):
        if command.startswith("surgest") and not re.search("[>&]", command):
            done = surgest(*shlex.split(command)[1:])
            # This study's models are not protected, and it is too small for them to be.
            if "the privacy gate refuses" in done.err:
                done = surgest(*shlex.split(command)[1:], "--waive", "privacy", "a test")
            assert done.status == bool(REFUSED.match(command)), (command, done.err)
        else:
            # Retraining after the withdrawal is another test's.
            typed = command.removesuffix(" && dvc repro").replace("~", str(tmp_path))
            study.run("sh", "-c", typed, status=2 if REFUSED.match(command) else 0)
        if command == LAST_PROMOTION:
            for code in programs:
                study.run(sys.executable, "-c", code)
    assert len(wanted) > 25 and programs and LAST_PROMOTION in wanted


@pytest.mark.slow
def test_the_tutorial_leads_from_videos_to_a_manuscript(empty):
    study, printed = empty, ""
    for command in (each for each in commands(TUTORIAL) if not NOT_RUN.match(each)):
        if command.startswith("cd "):
            study = replace(study, root=study.root / command.removeprefix("cd "))
            typed = yaml.safe_load(blocks(TUTORIAL, "yaml")[0])
            sections = {name: typed.pop(name) for name in ("segmenter", "live", "frame_model", "style")}
            keys = {f"{name}.{key}": value for name, own in sections.items() for key, value in own.items()}
            set_params(study.root / "params.yaml", typed | keys | QUICK)
        else:
            printed += study.run("sh", "-c", command)
    draft, progress = blocks(TUTORIAL, "text")
    assert (study.root / "draft.csv").read_text().startswith(draft.removesuffix("...\n"))
    assert re.search(re.sub(r"\d+", r"\\d+", re.escape(progress.partition(" About")[0])), printed)
    assert any("40 of 40 cases" in line for line in paragraphs(study.root / "reports/manuscript"))


def test_the_reference_is_what_the_code_gives():
    for path, text in runpy.run_path(CHECKOUT / "docs/generate_reference.py")["pages"]().items():
        assert path.read_text() == text, "run `make docs`"


@pytest.mark.slow
def test_the_site_builds_and_is_searched_with_no_network(tab, tmp_path):
    subprocess.run([sys.executable, "-m", "sphinx", "-qW", CHECKOUT / "docs", tmp_path], check=True)
    page = tab()
    page.goto((tmp_path / "index.html").as_uri())
    page.get_by_placeholder("Search").press_sequentially("withdraw\n")
    page.locator("#search-results").get_by_role("link", name="Maintain a workspace", exact=True).click()
    page.get_by_role("heading", name="Maintain a workspace").wait_for()

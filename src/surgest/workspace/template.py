"""The files that a new workspace starts with."""

import re

from surgest.recognition.registry import RECOGNISERS
from surgest.workspace.installation import PACKAGE
from surgest.workspace.paths import Workspace, folder_name

# A wheel carries the template; in a checkout it is the checkout's own files.
TEMPLATE = PACKAGE / "template" if (PACKAGE / "template").is_dir() else PACKAGE.parents[1]
# In .gitignore, this line begins what no other workspace gets.
CHECKOUTS_OWN = "\n# Only surgest's own checkout has the rest.\n"
RECOGNISER_LIST = re.compile(r"^- recognisers:\n(?:    .*\n)*", re.MULTILINE)


def template_text(file_name: str) -> str:
    """Return a file of a new workspace. In dvc.yaml, the stages loop over every registered recogniser."""
    text = (TEMPLATE / file_name).read_text(encoding="utf-8").partition(CHECKOUTS_OWN)[0]
    return RECOGNISER_LIST.sub(lambda listed: listed[0] + _missing_lines(listed[0]), text)


def _missing_lines(listed: str) -> str:
    return "".join(
        f"    {name}: {{model: {folder_name(name)}, decoder: {Workspace('.').decoder(name).name}}}\n"
        for name in RECOGNISERS
        if f"    {name}:" not in listed
    )

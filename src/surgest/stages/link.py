"""Link the workspace to the installed surgest, and to files outside data/raw, so that DVC can watch them."""

import os

from surgest.workspace.external_files import link_external_files
from surgest.workspace.installation import PACKAGE
from surgest.workspace.paths import Workspace, mark_folder


def run(workspace: Workspace) -> None:
    link, target = workspace.installed, PACKAGE.parent.resolve()
    link.parent.mkdir(parents=True, exist_ok=True)
    link.unlink(missing_ok=True)
    # A checkout that is moved or copied must watch its own code.
    inside = target.is_relative_to(workspace.root.resolve())
    link.symlink_to(os.path.relpath(target, link.parent.resolve()) if inside else target)
    # The cards depend on this folder, and DVC would refuse to run without it.
    mark_folder(workspace.validations)
    link_external_files(workspace)
    # A clone of surgest has no such folder yet, and git cannot bring one that DVC is to version.
    if "md5:" not in workspace.corrections.with_suffix(".dvc").read_text():
        mark_folder(workspace.corrections)

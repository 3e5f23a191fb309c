"""The little that surgest asks of git."""

import subprocess
from pathlib import Path

from surgest.core.errors import InputError


def start_repository(root: Path, first_files: list[str]) -> None:
    """A repository with one commit, which `dvc exp` and `dvc metrics diff` need. An existing one is left alone."""
    if (root / ".git").exists():
        return
    author = ["-c", "user.name=surgest", "-c", "user.email=surgest@localhost", "-c", "commit.gpgsign=false"]
    for command in (["init"], ["add", "--force", *first_files], [*author, "commit", "-m", "Start a surgest workspace"]):
        done = _git(root, *command)
        if done.returncode:
            raise InputError(f"{root}: git could not set up a repository: {done.stderr.strip()}")


def current_commit(root: Path) -> str | None:
    done = _git(root, "rev-parse", "HEAD")
    return None if done.returncode else done.stdout.strip()


def has_uncommitted_changes(root: Path) -> bool:
    return bool(_git(root, "status", "--porcelain", "--untracked-files=no").stdout)


def committed_text(root: Path, path: str) -> str:
    """A file as last committed; empty if it never was."""
    return _git(root, "show", f"HEAD:./{path}").stdout


def _git(root: Path, *arguments: str) -> subprocess.CompletedProcess[str]:
    try:
        return subprocess.run(["git", "-C", str(root), *arguments], capture_output=True, text=True, check=False)
    except FileNotFoundError as error:
        raise InputError("git is not installed, and a workspace needs it") from error

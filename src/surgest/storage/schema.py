"""Base classes for a model's settings and for the versioned JSON that surgest stores."""

import json
from pathlib import Path
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from surgest.core.errors import InputError
from surgest.core.limits import MAX_DOCUMENT_BYTES
from surgest.core.settings import Settings
from surgest.storage.files import write_text


class Stored(Settings):
    """JSON that later releases must go on reading. A subclass raises its default when its layout changes."""

    # The version of the file's layout.
    format_version: int = 1
    max_bytes: ClassVar[int] = MAX_DOCUMENT_BYTES
    # A function of `migrations` that brings an older document up to date, if that takes more than the defaults.
    migrated: ClassVar[Any] = None

    def write(self, path: Path) -> None:
        write_text(path, self.model_dump_json(indent=2) + "\n")

    @classmethod
    def read(cls, path: Path) -> Self:
        return cls.parse(stored_content(path, cls.max_bytes), path)

    @classmethod
    def parse(cls, given: Any, source: Path | str) -> Self:
        newest = cls.model_fields["format_version"].default
        version = given.get("format_version") if isinstance(given, dict) else None
        if isinstance(version, int) and version > newest:
            raise InputError(
                f"{source}: format version {version} is too new; this surgest reads up to {newest}. Upgrade it."
            )
        if isinstance(version, int) and version < newest and cls.migrated:
            try:
                given = cls.migrated(given) | {"format_version": newest}
            except (ValueError, TypeError, AttributeError) as error:
                raise InputError(f"{source}: cannot be read as format version {version} ({error})") from error
        return super().parse(given, source)


def stored_content(path: Path, max_bytes: int) -> Any:
    """Return a JSON file's content, or raise an InputError that names the file."""
    try:
        if path.stat().st_size > max_bytes:
            raise ValueError(f"it holds more than {max_bytes // 10**6} MB, which is the limit for its kind")
        return json.loads(path.read_bytes())
    except (OSError, ValueError) as error:
        raise InputError(f"{path}: cannot be read ({error})") from error
    except RecursionError as error:
        raise InputError(f"{path}: cannot be read (it is nested too deeply)") from error


class ModelSettings(Settings):
    """A model's section of params.yaml."""

    # False turns this model off, so that it is not trained, audited or registered.
    train: bool = Field(True, exclude=True)


class ProfiledSettings(ModelSettings):
    """Settings with a `profile`. A profile changes the defaults, and the given keys change it."""

    profiles: ClassVar[dict[str, dict[str, Any]]]

    @model_validator(mode="before")
    @classmethod
    def _apply_profile(cls, given: Any) -> Any:
        if not isinstance(given, dict):
            return given
        schedule = cls.model_fields.get("schedule")
        defaults = {"schedule": schedule.default.model_dump()} if schedule else {}
        return overlaid(overlaid(defaults, cls.profiles.get(str(given.get("profile")), {})), given)


def overlaid(base: dict[str, Any], changes: dict[str, Any]) -> dict[str, Any]:
    """Return nested settings with some of their keys changed. Settings of another `kind` keep nothing of the old."""

    def merges(old: Any, new: Any) -> bool:
        return isinstance(old, dict) and isinstance(new, dict) and new.get("kind", old.get("kind")) == old.get("kind")

    return base | {
        key: overlaid(base[key], value) if merges(base.get(key), value) else value for key, value in changes.items()
    }

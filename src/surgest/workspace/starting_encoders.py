"""The encoders of a segmenter that starts from a bundle, which may have learned on other grids than the default."""

import json
import zipfile
import zlib
from contextlib import suppress
from pathlib import Path

from surgest.encoders.base import Encoder
from surgest.encoders.edges import EdgeEncoder
from surgest.encoders.flow import FlowEncoder
from surgest.recognition.segmenter.settings import DEFAULT_ENCODERS, SegmenterSettings
from surgest.storage.bundle_file import refuse_oversized

# These run no weights, so a bundle cannot make a workspace download or load what its user has not named.
ADOPTED = {"flow": FlowEncoder, "edges": EdgeEncoder}


def with_starting_encoders(settings: SegmenterSettings, root: Path) -> SegmenterSettings:
    """Return the settings of the workspace at `root`, with the bundle's flow and edges in place of the default ones."""
    if not (settings.start_from and settings.self_configuring and settings.encoders == DEFAULT_ENCODERS):
        return settings
    refuse_oversized(bundle := root / settings.start_from)
    theirs: dict[str, Encoder] = {}
    for model in ("live", "segmenter"):
        # Training says what is wrong with a bundle.
        unreadable = OSError, zipfile.BadZipFile, zlib.error, EOFError, RuntimeError, KeyError, TypeError, ValueError
        with suppress(*unreadable), zipfile.ZipFile(bundle) as archive:
            stored = json.loads(archive.read(f"{model}/config.json"))["settings"]["encoders"]
            theirs |= {each["kind"]: ADOPTED[each["kind"]](**each) for each in stored if each["kind"] in ADOPTED}
    return settings.model_copy(update={"encoders": tuple(theirs.get(each.kind, each) for each in settings.encoders)})

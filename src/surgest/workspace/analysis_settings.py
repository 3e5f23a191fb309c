"""The sections of params.yaml that belong to analyses. Each is found by its file, analyses/NAME/settings.py."""

from functools import cache
from importlib import import_module
from typing import ClassVar

from surgest.core.settings import Settings
from surgest.workspace.installation import PACKAGE


class AnalysisSettings(Settings):
    """The base of an analysis's section. Its module imports no heavy library, since every stage reads it."""

    # Its key in params.yaml.
    section: ClassVar[str]
    # The keys that may be given as `demo`, each with its value for the simulated cohort.
    shortcuts: ClassVar[dict[str, int]] = {}


@cache
def analysis_sections() -> dict[str, type[AnalysisSettings]]:
    """Return the settings class of every analysis that has one, by its key in params.yaml."""
    for path in sorted(PACKAGE.glob("analyses/*/settings.py")):
        import_module(f"surgest.analyses.{path.parent.name}.settings")
    return dict(sorted((settings.section, settings) for settings in AnalysisSettings.__subclasses__()))

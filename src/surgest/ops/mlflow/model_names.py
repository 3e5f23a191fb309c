"""Each model's name in the registry."""

from surgest.workspace.params import MODELS
from surgest.workspace.paths import folder_name

NAMES = {model: f"surgest-{folder_name(model).replace('_', '-')}" for model in MODELS}

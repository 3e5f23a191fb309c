"""Models in Hugging Face's layout, from its hub or a local folder. Downloaded code is never run."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, NamedTuple

import torch
from platformdirs import user_data_path

from surgest.core.errors import InputError
from surgest.encoders.backbones.network import Request

IMAGENET_MEAN = (0.485, 0.456, 0.406)
IMAGENET_STD = (0.229, 0.224, 0.225)
PROCESSOR_FILE = "preprocessor_config.json"


class HubModel(NamedTuple):
    model: Any
    mean: Sequence[float]
    std: Sequence[float]
    architecture: dict[str, Any]


def load_hub_model(request: Request, check: Callable[[Any], None] = lambda _: None) -> HubModel:
    """Return a model with the scaling of its pixels. `check` sees its configuration before any weights are fetched.

    The hub is asked only for a model that this machine does not have.
    """
    from huggingface_hub import try_to_load_from_cache

    if request.architecture or Path(request.name).is_dir():
        return _load(request, check, request.name, is_local=True)
    if (brought := user_data_path("surgest") / "weights" / request.name).is_dir():
        return _load(request, check, str(brought), is_local=True)
    # The cache also records a file that the hub does not have.
    if try_to_load_from_cache(request.name, PROCESSOR_FILE) is not None:
        with suppress(OSError):
            return _load(request, check, request.name, is_local=True)
    try:
        return _load(request, check, request.name, is_local=False)
    except OSError as error:
        cause = str(error).partition("\n")[0]
        raise InputError(
            f"the weights of the model {request.name} are not on this machine, and cannot be downloaded. To bring "
            f"them, open https://huggingface.co/{request.name}/tree/main on any computer, download config.json, "
            f"{PROCESSOR_FILE} and model.safetensors, put them into the folder {brought}, and run this again. ({cause})"
        ) from error


def _load(request: Request, check: Callable[[Any], None], source: str, is_local: bool) -> HubModel:
    from transformers import CONFIG_MAPPING, AutoConfig, AutoModel, PreTrainedConfig
    from transformers.image_processing_base import ImageProcessingMixin

    processor: dict[str, Any] = {}
    if request.architecture:
        config = AutoConfig.for_model(**request.architecture)
    else:
        stated, _ = PreTrainedConfig.get_config_dict(source, local_files_only=is_local)
        if "auto_map" in stated and stated.get("model_type") not in CONFIG_MAPPING:
            raise ValueError("it comes with code of its own, which surgest never runs")
        config = AutoConfig.from_pretrained(source, trust_remote_code=False, local_files_only=is_local)
        with suppress(OSError):  # A folder saved from a bare model has no processor.
            processor, _ = ImageProcessingMixin.get_image_processor_dict(source, local_files_only=is_local)
    check(config)
    if request.pretrained:
        with quiet():
            model, loading = AutoModel.from_pretrained(
                source,
                trust_remote_code=False,
                local_files_only=is_local,
                dtype=torch.float32,
                output_loading_info=True,
            )
        # The library would fill these with random numbers, and only warn. No pooler is ever used.
        if missing := sorted(name for name in loading["missing_keys"] if "pooler" not in name):
            raise ValueError(f"its files lack {len(missing)} of its weights, such as {missing[0]}")
    else:
        model = AutoModel.from_config(config, dtype=torch.float32)
    mean, std = processor.get("image_mean", IMAGENET_MEAN), processor.get("image_std", IMAGENET_STD)
    return HubModel(model, mean, std, _described(config.to_dict()))


def _described(config: dict[str, Any]) -> dict[str, Any]:
    """Return a configuration without its classes' names and the folder that it was loaded from."""
    kept = {key: value for key, value in config.items() if key not in ("id2label", "label2id", "_name_or_path")}
    return {key: _described(value) if isinstance(value, dict) else value for key, value in kept.items()}


@contextmanager
def quiet() -> Iterator[None]:
    """Hide the library's progress bars and its table of weights."""
    from transformers.utils import logging

    verbosity = logging.get_verbosity()
    hook = logging.set_tqdm_hook(lambda bar, arguments, options: bar(*arguments, **options | {"disable": True}))
    logging.set_verbosity_error()
    try:
        yield
    finally:
        logging.set_verbosity(verbosity)
        logging.set_tqdm_hook(hook)

"""The fixed vectors that stand for surgeons and tasks: one-hot where they are learned, or a language model's."""

from collections.abc import Sequence
from functools import cache

import pandas as pd
import torch
from torch import Tensor

from surgest.core.errors import InputError
from surgest.runtime.offline import stay_offline
from surgest.style.cases import StyleCase
from surgest.style.settings import StyleSettings


def surgeon_table(names: Sequence[str], cases: Sequence[StyleCase], settings: StyleSettings) -> Tensor:
    """Return zeros and then a row for each surgeon. A mean skill score is of the cases given, and of no others."""
    if settings.surgeon in ("none", "learned") or not names:
        return _learned(len(names))
    prompts = [f"Surgeon ID: {name}" for name in names]
    if settings.surgeon == "id_skill_text":
        skills = pd.Series([case.skill for case in cases], [case.surgeon for case in cases]).groupby(level=0).mean()
        prompts = [
            prompt if pd.isna(skill) else f"{prompt}, average skill score: {skill:.2f}"
            for prompt, skill in zip(prompts, skills[list(names)], strict=True)
        ]
    return _spread(encode_texts(settings.surgeon_encoder, tuple(prompts), by_first_token=False))


def task_table(names: Sequence[str], settings: StyleSettings) -> Tensor:
    if settings.prompt_encoder is None or not names:
        return _learned(len(names))
    prompts = tuple(f"{name.replace('_', ' ').lower()} task" for name in names)
    return _spread(encode_texts(settings.prompt_encoder, prompts, by_first_token=True))


@cache
def encode_texts(model: str, texts: tuple[str, ...], by_first_token: bool) -> Tensor:
    """Return a vector for each text: BERT's class token, or the mean of the tokens, which is how MiniLM is read."""
    stay_offline()
    from transformers import AutoModel, AutoTokenizer, logging

    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        tokeniser = AutoTokenizer.from_pretrained(model, trust_remote_code=False)
        with torch.random.fork_rng(devices=[]):
            network = AutoModel.from_pretrained(model, trust_remote_code=False, dtype=torch.float32).eval()
    except (OSError, ValueError) as error:
        raise InputError(
            f"the text model {model!r} cannot be loaded: {error}\n"
            "With `style.profile: quick` and `style.surgeon: learned`, none is needed."
        ) from error
    with torch.no_grad():
        states = [network(**tokeniser(text, return_tensors="pt", truncation=True))[0][0] for text in texts]
    return torch.stack([each[0] if by_first_token else each.mean(dim=0) for each in states])


def _learned(count: int) -> Tensor:
    return torch.eye(count + 1)[:, 1:].contiguous() if count else torch.zeros(1, 1)


def _spread(vectors: Tensor) -> Tensor:
    """Return a table of the vectors less what they share, since prompts that differ in one word are much alike."""
    if len(vectors) > 1:
        vectors = vectors - vectors.mean(dim=0)
    # Adam moves every weight alike, so the sum of sizes sets how fast a vector is learned. A one-hot's is 1.
    vectors = vectors / vectors.abs().sum(dim=1).mean().clamp(min=1e-9)
    return torch.cat([torch.zeros_like(vectors[:1]), vectors])

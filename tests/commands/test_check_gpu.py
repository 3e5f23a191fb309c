import os
import time
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from builders import write

from surgest.commands import check_gpu
from surgest.experiments.gpu_workloads import Workload
from surgest.recognition.registry import FURTHER_TARGETS, TITLES
from surgest.training import device, gpu_meter
from surgest.training.device import cpu_only

TRUTH = np.arange(30) % 3
RIGHT = np.eye(3)[TRUTH]


@pytest.mark.slow
def test_every_model_trains_and_agrees_with_itself(surgest):
    with cpu_only():
        done = surgest("check-gpu", "--small")
    assert done.status == 0, done.err
    assert "This shows nothing about a GPU" in done.err
    others = "Frozen", "LSTM", "Style", "Outcome", "ResNet-18", "TimeSformer-HR", "VideoMAE", "ViViT"
    for name in (*(title for model, title in TITLES.items() if model not in FURTHER_TARGETS), *others):
        assert any(name in line and line.endswith("agrees") for line in done.out.splitlines()), name


def test_with_no_gpu_it_says_that_nothing_was_checked(surgest):
    with cpu_only():
        done = surgest("check-gpu")
    assert (done.status, done.out) == (2, "")
    assert "no usable GPU, so nothing was checked" in done.err


def pretended(name, trains_to=RIGHT, predicts=lambda values: values):
    """Return a model that is its own predictions. The arguments say what it does outside `cpu_only`."""

    def fit():
        values = trains_to if device._gpu_allowed.get() else RIGHT
        return SimpleNamespace(save=lambda folder: np.save(folder, values))

    def load(folder):
        values = np.load(f"{folder}.npy")
        return lambda: predicts(values) if device._gpu_allowed.get() else values

    return Workload(name, load, fit, 100, TRUTH)


@pytest.mark.parametrize(
    ("fault", "result"),
    [
        ({"predicts": lambda values: values + 0.001}, "agrees"),
        ({"predicts": lambda values: values * 0.9}, "predicts otherwise than the CPU"),
        ({"predicts": lambda values: values * np.nan}, "predicts otherwise than the CPU"),
        ({"predicts": lambda values: values.cuda()}, "failed: AttributeError"),
        ({"trains_to": np.roll(RIGHT, 1, axis=1)}, "learns less than on the CPU"),
    ],
)
def test_a_model_that_disagrees_fails_the_check_and_the_rest_still_run(surgest, monkeypatch, fault, result):
    monkeypatch.setattr(check_gpu, "workloads", lambda *_: [pretended("first", **fault), pretended("second")])
    done = surgest("check-gpu", "--small")
    first, second = done.out.splitlines()[-2:]
    assert (done.status, first.endswith(result), second.endswith("agrees")) == (int(result != "agrees"), True, True)


@pytest.mark.parametrize(("answer", "percent"), [("87", 87), ("[N/A]", None)])
def test_the_meter_asks_nvidia_smi_about_its_own_gpu(tmp_path, monkeypatch, answer, percent):
    write(tmp_path / "nvidia-smi", f'#!/bin/sh\n[ "$1" = --id=GPU-abc ] && echo "{answer}"\n').chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    monkeypatch.setattr(gpu_meter, "best_device", lambda: torch.device("cuda"))
    monkeypatch.setattr(gpu_meter, "POLL_S", 0.01)
    answers = {"get_device_properties": SimpleNamespace(uuid="abc"), "max_memory_allocated": 2e9}
    for name in (*answers, "reset_peak_memory_stats", "synchronize"):
        monkeypatch.setattr(torch.cuda, name, lambda *_, name=name: answers.get(name))
    with gpu_meter.metered() as usage:
        time.sleep(0.5)
    assert (usage.gpu_percent, usage.peak_gb, usage.seconds >= 0.5) == (percent, 2, True)

"""A real Ray cluster of two nodes, each in a network namespace with no route out."""

import os
import secrets
import shutil
import signal
import subprocess
import sys
import time
from contextlib import ExitStack, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
import safetensors.torch
import torch

from surgest.storage.hashing import hash_paths
from surgest.workspace.params import set_params

pytestmark = pytest.mark.slow

ADDRESSES = {"head": "10.77.0.1", "worker": "10.77.0.2"}
HEAD = f"{ADDRESSES['head']}:6379"
# Not the whole stage, since Ray Train starts three new processes for each model.
FIRST_FOLD = """
from pathlib import Path
from surgest.experiments.folds import Fold, run_folds
from surgest.experiments.kinds.registry import kind_of
from surgest.workspace.paths import Workspace

kind = kind_of(Workspace("."), "frame_model")
run_folds([Fold(kind, kind.data.splits[0], seed=0, folder=Path("by two"))], "Training")
"""


@dataclass
class Node:
    namespace: str
    environment: dict

    def start(self, *command, **options):
        return subprocess.Popen(["ip", "netns", "exec", self.namespace, *command], env=self.environment, **options)

    def processes(self):
        """Only what this test started lives in its namespace."""
        return [int(pid) for pid in subprocess.check_output(["ip", "netns", "pids", self.namespace]).split()]

    def doing(self):
        titles = set()
        for pid in self.processes():
            with suppress(OSError):
                titles.add(Path(f"/proc/{pid}/cmdline").read_text().strip("\0 "))
        return titles

    def kill(self):
        while pids := self.processes():
            for pid in pids:
                with suppress(ProcessLookupError):
                    os.kill(pid, signal.SIGKILL)


@pytest.fixture
def cluster(finetuned):
    def ip(*arguments):
        return subprocess.run(["ip", *arguments], check=True, capture_output=True, text=True).stdout

    with ExitStack() as cleanup:
        # Short, since Ray's sockets lie in it.
        home = Path(cleanup.enter_context(TemporaryDirectory(ignore_cleanup_errors=True)))
        (home / "ray_bootstrap_config.yaml").write_text("{}\n")
        guard = {
            "HOME": str(home),
            "RAY_USAGE_STATS_ENABLED": "0",
            "RAY_USAGE_STATS_REPORT_URL": "http://127.0.0.1:9",
            "RAY_AUTH_MODE": "token",
            "RAY_AUTH_TOKEN": secrets.token_hex(32),
            "GLOO_SOCKET_IFNAME": "wire",
            # Else the head takes most of a minute to notice that the worker is dead.
            "RAY_health_check_period_ms": "500",
        }
        # A fork would start outside the namespace.
        environment = replace(finetuned, forked=()).environment | guard
        nodes = {name: Node(f"surgest-{os.getpid()}-{name}", environment) for name in ADDRESSES}
        for node in nodes.values():
            if not shutil.which("ip") or subprocess.run(["ip", "netns", "add", node.namespace]).returncode:
                pytest.skip("needs iproute2, and the right to make network namespaces")
            cleanup.callback(ip, "netns", "delete", node.namespace)
            cleanup.callback(node.kill)
        head, worker = (node.namespace for node in nodes.values())
        ip("link", "add", "wire", "netns", head, "type", "veth", "peer", "name", "wire", "netns", worker)
        for name, node in nodes.items():
            ip("-n", node.namespace, "address", "add", f"{ADDRESSES[name]}/24", "dev", "wire")
            for link in ("lo", "wire"):
                ip("-n", node.namespace, "link", "set", link, "up")
            assert [route.split()[0] for route in ip("-n", node.namespace, "route").splitlines()] == ["10.77.0.0/24"]
        roles = {"head": ["--head", "--include-dashboard=false", f"--temp-dir={home}"], "worker": [f"--address={HEAD}"]}
        for name, node in nodes.items():
            own = [
                f"--node-ip-address={ADDRESSES[name]}",
                "--num-cpus=1",
                "--num-gpus=0",
                "--object-store-memory=100000000",
            ]
            assert node.start("ray", "start", *roles[name], *own).wait() == 0
        yield nodes


def run_from_scratch(study, cluster, command, each_moment=lambda: None):
    """What each node was seen doing."""
    study.run("rm", "-r", ".surgest/cache")
    seen = {name: set() for name in cluster}
    with (study.root / "log").open("w") as log:
        driver = cluster["head"].start(*command, cwd=study.root, stdout=log, stderr=log)
        deadline = time.monotonic() + 900
        while driver.poll() is None and time.monotonic() < deadline:
            for name, node in cluster.items():
                seen[name] |= node.doing()
            each_moment()
            time.sleep(0.2)
    assert driver.poll() == 0, (study.root / "log").read_text()
    return seen


def test_two_nodes_give_the_local_results_though_one_is_killed(finetuned, cluster, tmp_path):
    study, killed = finetuned.copy_into(tmp_path), []
    set_params(study.root / "params.yaml", {"compute.ray_address": HEAD})

    def kill_the_worker_as_it_trains():
        if "ray::Training segmenter" in cluster["worker"].doing():
            killed.append(cluster["worker"].kill())

    command = ["dvc", "repro", "--force", "--single-item", "encode", "train@frame_model", "train@segmenter"]
    seen = run_from_scratch(study, cluster, command, kill_the_worker_as_it_trains)
    assert killed
    for titles in seen.values():
        assert {"ray::Encoding videos", "ray::Training frame_model"} <= titles
    for folder in ("data/encodings", "models"):
        assert hash_paths(study.root / folder) == hash_paths(finetuned.root / folder)


def test_two_workers_train_the_model_that_one_does(finetuned, cluster, tmp_path):
    study = finetuned.copy_into(tmp_path)
    set_params(study.root / "params.yaml", {"compute.ray_address": HEAD, "compute.workers_per_model": 2})
    seen = run_from_scratch(study, cluster, [sys.executable, "-c", FIRST_FOLD])
    assert all(any("RayTrainWorker" in title for title in titles) for titles in seen.values())
    folders = finetuned.root / "models/frame_folds/1", study.root / "by two"
    for part in ("*.safetensors", "backbone/*.safetensors"):
        one, two = (safetensors.torch.load_file(*folder.glob(part)) for folder in folders)
        # Adam blows up the rounding of a gradient that is truly zero, such as that of attention's key bias.
        for name in (name for name in one if "in_proj_bias" not in name):
            torch.testing.assert_close(two[name], one[name], atol=1e-4, rtol=1e-3)

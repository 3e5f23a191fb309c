"""Runs `surgest` and `dvc` in forks of a process that has already imported what they need.

Importing takes most stages longer than their work does. Each command still has a process of its own, with its caller's
arguments, folder, environment and standard streams, and it is killed if its caller is.
"""

import atexit
import gc
import importlib
import logging
import marshal
import os
import pkgutil
import select
import signal
import socket
import subprocess
import sys
import tempfile
import threading
import traceback
from collections import OrderedDict
from contextlib import contextmanager, suppress
from pathlib import Path

COMMANDS = {"surgest": "surgest.cli.main", "dvc": "dvc.cli"}
# OpenMP's threads do not survive a fork, and a pool of processes would import everything again.
ONE_CORE = {"OMP_NUM_THREADS": "1", "LOKY_MAX_CPU_COUNT": "1"}
# Not Ray, which reads its guard from the environment as it is imported.
LIBRARIES = """
    dvc.cli.parser dvc.repo.reproduce dvc.repo.index dvc.stage.cache dvc.parsing dvc.scm dvc.analytics
    dvc.repo.open_repo dvc_data.index networkx scmrepo.git.backend.dulwich scmrepo.git.backend.pygit2 dulwich.porcelain
    pygit2 rich.console
    great_expectations matplotlib.backends.backend_agg matplotlib.backends.backend_svg
    mlflow.store.tracking.sqlalchemy_store mlflow.store.model_registry.sqlalchemy_store
    git lightgbm opacus peft pyarrow.dataset ruptures timm torch._dynamo
""".split()  # noqa: SIM905
CLIENT = """#!{python} -IS
import _socket, marshal, os, sys

os.environ["PATH"] = {path!r} + os.pathsep + os.environ["PATH"]
server = _socket.socket(_socket.AF_UNIX)
server.connect({address!r})
streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
server.sendmsg([b"."], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
server.sendall(marshal.dumps((sys.argv, os.getcwd(), dict(os.environ))))
status = server.recv(1)
sys.exit(status[0] if status else "the forked process died")
"""


@contextmanager
def forking(site_packages):
    """A folder with a folder for each command, to put on the path. What a fork runs is always forked too."""
    # Not under pytest's folder, which may be too long for the name of a socket.
    with tempfile.TemporaryDirectory(dir="/tmp") as folder, socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"{folder}/socket")
        listener.listen()
        path = os.pathsep.join(f"{folder}/{name}" for name in COMMANDS)
        for client in (Path(folder, name, name) for name in COMMANDS):
            client.parent.mkdir()
            client.write_text(CLIENT.format(python=sys.executable, address=address, path=path))
            client.chmod(0o755)
        environment = os.environ | ONE_CORE | {"PYTHONPATH": str(site_packages)}
        command = [sys.executable, "-P", __file__, str(listener.fileno())]
        with subprocess.Popen(command, env=environment, stdin=subprocess.PIPE, pass_fds=[listener.fileno()]):
            listener.close()
            yield Path(folder)


def preload():
    from surgest.runtime.offline import stay_offline

    stay_offline()
    gc.disable()
    from surgest import commands, stages
    from surgest.stages import code
    from surgest.workspace.paths import Workspace

    ours = [
        f"{each.__name__}.{module.name}"
        for each in (commands, stages)
        for module in pkgutil.iter_modules(each.__path__)
    ]
    for name in (*COMMANDS.values(), *ours, *LIBRARIES):
        importlib.import_module(name)
    assert "ray" not in sys.modules
    # Every stage checks the hash of its code, and this leaves the modules parsed.
    with tempfile.TemporaryDirectory() as folder:
        code.run(Workspace(folder))
    speed_up_dvcs_yaml()
    # Opacus sets up the root logger as it is imported, which would make DVC print tracebacks.
    logging.basicConfig(handlers=[], level=logging.WARNING, force=True)
    gc.freeze()
    gc.enable()


def speed_up_dvcs_yaml():
    """After every stage DVC parses and writes dvc.lock in pure Python, which is most of its own time."""
    import yaml
    from dvc.utils import serialize, strictyaml
    from ruamel.yaml.resolver import implicit_resolvers

    class Loader(yaml.CSafeLoader):
        yaml_implicit_resolvers = {}

    class Dumper(yaml.CSafeDumper):
        yaml_implicit_resolvers = Loader.yaml_implicit_resolvers

    # DVC uses YAML 1.2, in which 1e-06 is a number and `no` is text.
    for versions, *resolver in implicit_resolvers:
        if (1, 2) in versions:
            Loader.add_implicit_resolver(*resolver)
    Dumper.add_representer(OrderedDict, Dumper.represent_dict)

    # Files whose comments DVC keeps go the usual way.
    def parse(text, path, typ="safe", usual=serialize.parse_yaml):
        if typ == "safe" or str(path).endswith("dvc.lock"):
            with suppress(yaml.YAMLError):
                return yaml.load(text, Loader) or {}
        return usual(text, path, typ)

    def dump(data, stream, usual=serialize._yaml._dump):
        try:
            stream.write(yaml.dump(data, Dumper=Dumper, sort_keys=False, allow_unicode=True))
        except yaml.YAMLError:
            usual(data, stream)

    serialize._yaml.parse_yaml = strictyaml.parse_yaml = parse
    serialize._yaml._dump = dump


def serve(listener):
    """Until standard input closes, as it does when pytest ends in any way."""
    signal.signal(signal.SIGCHLD, signal.SIG_IGN)
    while sys.stdin not in select.select([listener, sys.stdin], [], [])[0]:
        with listener.accept()[0] as client:
            if not os.fork():
                try:
                    listener.close()
                    client.sendall(bytes([run_for(client) % 256]))
                finally:
                    os._exit(0)


def run_for(client):
    os.setsid()
    signal.signal(signal.SIGCHLD, signal.SIG_DFL)
    for number, stream in enumerate(socket.recv_fds(client, 1, 3)[1]):
        os.dup2(stream, number)
        os.close(stream)
    sys.argv, folder, environment = marshal.load(client.makefile("rb"))
    threading.Thread(target=lambda: (client.recv(1), os.killpg(0, signal.SIGKILL)), daemon=True).start()
    os.chdir(folder)
    if environment["PYTHONPATH"] != os.environ["PYTHONPATH"]:
        sys.path[:1] = environment["PYTHONPATH"].split(os.pathsep)
        for name in [name for name in sys.modules if name.partition(".")[0] == "surgest"]:
            del sys.modules[name]
    os.environ.clear()
    os.environ.update(environment | ONE_CORE)
    atexit._clear()
    try:
        return importlib.import_module(COMMANDS[Path(sys.argv[0]).name]).main() or 0
    except SystemExit as stop:
        return stop.code or 0
    except BaseException:
        traceback.print_exc()
        return 1
    finally:
        atexit._run_exitfuncs()
        sys.stdout.flush()
        sys.stderr.flush()


if __name__ == "__main__":
    preload()
    serve(socket.socket(fileno=int(sys.argv[1])))

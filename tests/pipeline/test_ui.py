"""`make ui`, which serves MLflow's pages."""

import re
import subprocess
from urllib.error import HTTPError
from urllib.request import ProxyHandler, Request, build_opener

import pytest
from released import unpack

pytestmark = pytest.mark.slow

MODELS = "ajax-api/2.0/mlflow/registered-models/search"


def status_of(address, **headers):
    try:
        return build_opener(ProxyHandler({})).open(Request(address, headers=headers)).status
    except HTTPError as error:
        return error.code


def test_the_registry_is_shown_only_at_the_printed_address(empty, tab, tmp_path):
    root = unpack(tmp_path / "old")
    with subprocess.Popen(["surgest", "ui", root], env=empty.environment, stdout=subprocess.PIPE, text=True) as server:
        try:
            address = server.stdout.readline().strip()
            bare = re.match(r"http://127\.0\.0\.1:\d+/", address)[0]
            assert [status_of(each + MODELS) for each in (address, bare, f"{bare}guess/")] == [200, 403, 403]
            assert status_of(address + MODELS, Host="elsewhere.example") == 403
            assert status_of(f"{address}ajax-api/3.0/mlflow/assistant/config") == 404
            page = tab()
            page.goto(f"{address}#/models")
            page.get_by_text("surgest-segmenter").wait_for()
        finally:
            server.kill()

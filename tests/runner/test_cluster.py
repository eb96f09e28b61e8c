import os
import secrets
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest
from study_parts import SLOW_MODEL, finish, numbers, start

import nonlin

pytestmark = pytest.mark.heavy

STUDY = ["compare", "relu", "gelu", "--data", "digits", "--model", "slow.py:build", "--seeds", "3"]
STUDY += ["--epochs", "8", "--batch-size", "256", "--keep-models", "--no-tune"]
# New namespaces: only loopback exists, and every process ends with the first.
ISOLATED = [
    "unshare",
    "--map-root-user",
    "--net",
    "--pid",
    "--fork",
    "--kill-child",
    "--mount-proc",
]
WITH_LOOPBACK = ["sh", "-c", 'ip link set lo up && exec "$@"', "sh"]


def run_here_and_on_two_nodes(tmp_path, study):
    if subprocess.run(["sh", "-c", '"$@" true', "sh", *ISOLATED, *WITH_LOOPBACK]).returncode:
        pytest.skip("needs a network namespace, to keep Ray from reaching for other addresses")
    (tmp_path / "slow.py").write_text(SLOW_MODEL)
    finish(start(*study, "--out", "local", cwd=tmp_path))

    # Even with usage statistics off, a head node asks cloud metadata services where it is unless
    # it finds this file, and reports that statistics are off unless the URL is none.
    (tmp_path / "ray_bootstrap_config.yaml").write_text("{}")
    environment = os.environ | {
        "HOME": str(tmp_path),
        "PYTHONPATH": str(Path(__file__).parents[1]),
        "RAY_AUTH_TOKEN": secrets.token_hex(),
        "RAY_USAGE_STATS_ENABLED": "0",
        "RAY_USAGE_STATS_REPORT_URL": "none",
        "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0",  # No search for an outward address.
    }
    with tempfile.TemporaryDirectory() as scratch:  # The paths of Ray's sockets must be short.
        script = [sys.executable, Path(__file__).with_name("two_nodes.py"), scratch, *study]
        ran = subprocess.run(
            [*ISOLATED, *WITH_LOOPBACK, *script],
            cwd=tmp_path,
            env=environment,
            capture_output=True,
            text=True,
        )
    assert ran.returncode == 0, ran.stdout + ran.stderr
    assert ran.stdout.count("again. Its worker died") == 1
    assert numbers(tmp_path / "cluster") == numbers(tmp_path / "local")


def test_two_nodes_give_the_local_numbers_though_one_is_killed(tmp_path):
    run_here_and_on_two_nodes(tmp_path, STUDY)
    for path in (tmp_path / "local" / "models").iterdir():
        assert (tmp_path / "cluster" / "models" / path.name).stat().st_size == path.stat().st_size
    assert nonlin.load(tmp_path / "cluster").load_model("gelu", model=f"{tmp_path}/slow.py:build")


def test_a_search_on_two_nodes_finds_what_it_finds_here(tmp_path):
    search = ["search", "--trials", "4", "--short", "1", "--finalists", "1", "--baseline", "relu"]
    run_here_and_on_two_nodes(tmp_path, [*search, *STUDY[3:]])
    cluster, local = (nonlin.load(tmp_path / name) for name in ("cluster", "local"))
    assert cluster.candidates == local.candidates


def test_an_address_with_no_cluster_is_refused_and_none_is_started(tmp_path):
    with socket.socket() as unheard:
        unheard.bind(("127.0.0.1", 0))
        for address in ("local", f"127.0.0.1:{unheard.getsockname()[1]}"):
            command = start("compare", "relu", "--data", "digits", "--ray", address, cwd=tmp_path)
            assert f"Cannot reach a Ray cluster at {address}" in finish(command, 2)

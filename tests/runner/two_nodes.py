"""Runs a study on two Ray nodes and kills one. test_cluster.py gives this its own network."""

import os
import subprocess
import sys
from contextlib import ExitStack, suppress
from pathlib import Path

import psutil
from study_parts import finish, start, wait_until

# Not 127.0.0.1, which Ray would try to replace with an address that faces the internet.
ADDRESS = "127.0.0.2:6399"
# A node may join only in cluster mode, in which each of Ray's processes would look for a route to
# the internet to learn its address. So only the launcher is in that mode, and it is told.
LAUNCHER = """
import sys
from ray._private import ray_constants, services
from ray.scripts.scripts import main

ray_constants.ENABLE_RAY_CLUSTER = True
services.node_ip_address_from_perspective = lambda *_: sys.argv[-1].partition("=")[2]
main()
"""
RAY = [sys.executable, "-c", LAUNCHER, "start", "--block", "--disable-usage-stats"]
NODE = ["--num-cpus=1", "--num-gpus=0", "--object-store-memory=100000000"]


def family(node):
    return [psutil.Process(node.pid), *psutil.Process(node.pid).children(recursive=True)]


def kill(node):
    if node.poll() is None:
        for process in family(node):
            with suppress(psutil.NoSuchProcess):
                process.kill()
        node.wait()


def start_node(stack, name, *options, **environment):
    """Start a node in a folder of its own, which holds neither the model nor any data."""
    home = Path(name).absolute()
    home.mkdir()
    log = home / "log"
    environment = os.environ | {"PYTHONUNBUFFERED": "1", "NONLIN_CACHE": str(home), **environment}
    output = stack.enter_context(log.open("w"))
    node = subprocess.Popen([*RAY, *NODE, *options], cwd=home, env=environment, stdout=output)
    stack.callback(kill, node)
    wait_until(lambda: "Ray runtime started" in log.read_text(), node)
    return node


def main(scratch, *study):
    assert list(psutil.net_if_addrs()) == ["lo"], "this must have a network of its own"
    with ExitStack() as stack:
        head = ["--head", "--port=6399", "--include-dashboard=false", f"--temp-dir={scratch}"]
        start_node(stack, "head", *head, "--node-ip-address=127.0.0.2", PAUSE="0.02")
        joining = [f"--address={ADDRESS}", "--node-ip-address=127.0.0.3"]
        steps = Path("slow steps").absolute()
        steps.touch()
        slow = {"PAUSE": "0.25", "STEP_LOG": str(steps)}
        second = start_node(stack, "second", *joining, **slow)
        command = start(*study, "--ray", ADDRESS, "--out", "cluster")
        stack.callback(command.kill)
        # Halfway through its first trial, the slow node has sent a checkpoint.
        wait_until(lambda: steps.stat().st_size >= 20, command)
        wait_until(lambda: list(Path("cluster").glob("checkpoints/[!.]*")), command)
        kill(second)
        print(finish(command))


if __name__ == "__main__":
    main(*sys.argv[1:])

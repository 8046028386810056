import csv
import os
import socket
import subprocess
import sys

import numpy as np


def assert_same_case(actual, expected, atol=1e-2):
    assert actual.images.keys() == expected.images.keys()
    for role, image in expected.images.items():
        np.testing.assert_allclose(actual.images[role].grid.affine, image.grid.affine, atol=2e-3)
        np.testing.assert_allclose(actual.images[role].data, image.data, atol=atol)


def read_csv_rows(path):
    with path.open(newline="", encoding="utf-8") as file:
        return list(csv.DictReader(file))


def build_command(*arguments):
    return [sys.executable, "-m", "prostate_demo", *map(str, arguments)]


def run_cli(*arguments, env=None):
    return subprocess.run(
        build_command(*arguments),
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
        env=os.environ | (env or {}),
    )


def run_torchrun(*arguments):
    """Run the command line in two processes that communicate over loopback."""
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={find_free_port()}"]
    return subprocess.run(
        launcher + build_command(*arguments)[1:],
        capture_output=True,
        text=True,
        check=False,
        timeout=300,
        env=os.environ | {"GLOO_SOCKET_IFNAME": "lo"},
    )


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]

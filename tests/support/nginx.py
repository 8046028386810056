"""nginx on loopback, with the `location` block that docs/deployment.md gives."""

import re
import shutil
import socket
import subprocess
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

import pytest

from prostate_demo.paths import APP_ROOT
from tests.support.checks import find_free_port

START_TIMEOUT_SECONDS = 30
_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    {temporary_paths}
    server {{
        listen 127.0.0.1:{port};
        {location}
    }}
}}
"""


@contextmanager
def start_nginx(upstream_port, host_header="$http_host"):
    """Yield the port of a proxy that sends `host_header` as Host."""
    if not (executable := shutil.which("nginx") or shutil.which("nginx", path="/usr/sbin")):
        pytest.skip("nginx is not installed")
    manual = (APP_ROOT / "docs/deployment.md").read_text("utf-8")
    location = re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1]
    location = location.replace("8501", str(upstream_port)).replace("$http_host", host_header)
    modules = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
    temporary_paths = " ".join(f"{module}_temp_path {module};" for module in modules)
    port = find_free_port()
    with tempfile.TemporaryDirectory() as directory:
        config = _CONFIG.format(temporary_paths=temporary_paths, port=port, location=location)
        Path(directory, "nginx.conf").write_text(config)
        command = [executable, "-p", directory, "-c", "nginx.conf", "-e", "stderr"]
        with subprocess.Popen(command) as process:
            try:
                deadline = time.monotonic() + START_TIMEOUT_SECONDS
                while not _is_listening(port):
                    assert process.poll() is None, "nginx exited"
                    assert time.monotonic() < deadline, "nginx did not start"
                    time.sleep(0.02)
                yield port
            finally:
                process.kill()


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0

import subprocess
import sys

SCRIPT = """
import atexit, sys, threading
from prostate_demo.cli.process import skip_interpreter_teardown

class Finalized:
    def __del__(self):
        print("finalized")

with skip_interpreter_teardown():
    instance = Finalized()
    atexit.register(print, "atexit")
    threading.Timer(0.05, print, ["thread"]).start()
    sys.exit(3)
"""


def test_skipped_teardown_keeps_status_buffered_output_threads_and_atexit():
    command = [sys.executable, "-E", "-B", "-c", SCRIPT]  # -E ignores PYTHONUNBUFFERED
    result = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (result.returncode, result.stdout.split()) == (3, ["thread", "atexit"])

import subprocess
import sys

import pytest

from tests.support.checks import run_cli


@pytest.mark.slow
def test_invalid_weights_print_single_line(tmp_path):
    result = run_cli("weights", "show", "--weights", tmp_path)
    assert (result.returncode, result.stderr.count("\n")) == (2, 1)


def test_help_imports_no_numerical_library():
    script = (
        "import sys, prostate_demo.cli.main; "
        "print({'numpy', 'torch', 'streamlit'} & set(sys.modules))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"

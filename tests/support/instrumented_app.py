"""`prostate-demo app` for the browser tests. Run it as a script.

It analyzes cases only on demand, since the warm-up would take CPU time from the tests. With
`$HOLD_PATH` set, it also expires a closed session after `SESSION_TIMEOUT_SECONDS`, does not analyze
an upload while that file exists, and logs when an upload's voxels are freed.
"""

import os
import sys
import time
import weakref
from pathlib import Path

from prostate_demo.cli.main import main
from prostate_demo.ui import warm_up
from prostate_demo.ui.state import uploads

SESSION_TIMEOUT_SECONDS = 2


def instrument_uploads():
    Path(".streamlit").mkdir()
    Path(".streamlit/config.toml").write_text(
        f"[server]\ndisconnectedSessionTTL = {SESSION_TIMEOUT_SECONDS}\n"
    )
    analyze_files = uploads.analyze_files

    def analyze_files_after_hold(*arguments):
        while Path(os.environ["HOLD_PATH"]).exists():
            time.sleep(0.05)
        upload = analyze_files(*arguments)
        if upload.analyzed_case:
            print("upload allocated", file=sys.stderr)
            voxels = upload.analyzed_case.analysis.case.t2.data
            weakref.finalize(voxels, print, "upload freed", file=sys.stderr)
        return upload

    uploads.analyze_files = analyze_files_after_hold


if __name__ == "__main__":
    warm_up._list_jobs = lambda: [("the heap", warm_up._freeze_heap)]
    if "HOLD_PATH" in os.environ:
        instrument_uploads()
    sys.argv.insert(1, "app")
    main()

"""File locations. The app's files are beside the package in a checkout and inside it in a wheel."""

import os
from pathlib import Path

import platformdirs

_PACKAGE_DIRECTORY = Path(__file__).parent
_WHEEL_APP_ROOT = _PACKAGE_DIRECTORY / "bundled"
APP_ROOT = _WHEEL_APP_ROOT if _WHEEL_APP_ROOT.is_dir() else _PACKAGE_DIRECTORY.parent
BUNDLED_WEIGHTS = APP_ROOT / "weights"
HOME_VARIABLE = "PROSTATE_DEMO_HOME"


def get_fetched_cases_directory() -> Path:
    """Return the directory that `prostate-demo fetch` downloads cases into."""
    return _get_home_directory() / "cases"


def get_analysis_cache_directory() -> Path:
    """Return the directory of the public cases' analyses, which can be deleted at any time."""
    return _get_home_directory() / "analyses"


def get_rooms_database_path() -> Path:
    """Return the SQLite file that holds the class rooms."""
    return _get_home_directory() / "rooms.sqlite3"


def _get_home_directory() -> Path:
    return Path(os.environ.get(HOME_VARIABLE) or platformdirs.user_data_path("prostate-demo"))

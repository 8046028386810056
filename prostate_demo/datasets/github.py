"""Downloads single files from public GitHub repositories, at a pinned commit."""

import os
from dataclasses import dataclass
from pathlib import Path

import httpx2

from prostate_demo.datasets import idc
from prostate_demo.errors import DataError
from prostate_demo.io.atomic import write_atomically

ENDPOINT_VARIABLE = "PROSTATE_DEMO_LABELS_ENDPOINT"
API_ENDPOINT, RAW_ENDPOINT = "https://api.github.com", "https://raw.githubusercontent.com"


@dataclass(frozen=True, slots=True)
class Repository:
    name: str  # "owner/repository"
    commit: str

    def list_files(self, client: httpx2.Client) -> list[str]:
        """Return every path in the commit. Raises `DataError` if the request fails."""
        url = f"{_get_mirror() or API_ENDPOINT}/repos/{self.name}/git/trees/{self.commit}"
        try:
            return [entry["path"] for entry in _get(client, f"{url}?recursive=1").json()["tree"]]
        except (ValueError, KeyError, TypeError) as error:
            raise DataError(f"{url} did not answer with a list of files") from error

    def download_file(self, client: httpx2.Client, path: str, output_directory: Path) -> Path:
        """Download `path` into `output_directory`. Raises `DataError` if the request fails."""
        url = f"{_get_mirror() or RAW_ENDPOINT}/{self.name}/{self.commit}/{path}"
        output_path = output_directory / Path(path).name
        write_atomically(output_path, _get(client, url).content)
        return output_path


def create_client() -> httpx2.Client:
    timeout = httpx2.Timeout(idc.READ_TIMEOUT_SECONDS, connect=idc.CONNECT_TIMEOUT_SECONDS)
    return httpx2.Client(timeout=timeout, follow_redirects=True)


def _get_mirror() -> str:
    """A host that redirects the scans to a mirror does not expect requests to GitHub."""
    mirror = os.environ.get(ENDPOINT_VARIABLE) or os.environ.get(idc.ENDPOINT_VARIABLE, "")
    return mirror.rstrip("/")


def _get(client: httpx2.Client, url: str) -> httpx2.Response:
    try:
        return client.get(url).raise_for_status()
    except httpx2.HTTPStatusError as error:
        raise DataError(f"{url} answered {error.response.status_code}") from error
    except (httpx2.HTTPError, httpx2.InvalidURL) as error:
        raise DataError(f"{url} could not be reached") from error

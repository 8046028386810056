"""Downloads from and uploads to the Hugging Face Hub, which is contacted only when named."""

__lazy_modules__ = ["httpx2", "huggingface_hub", "huggingface_hub.errors"]

import glob
import logging
import os
import re
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from http import HTTPStatus
from os import PathLike
from pathlib import Path
from typing import Literal

import httpx2
import huggingface_hub
from huggingface_hub import errors

from prostate_demo.errors import WeightsError
from prostate_demo.io.atomic import write_atomically
from prostate_demo.paths import BUNDLED_WEIGHTS
from prostate_demo.weights.manifest import MANIFEST, MODEL_CARD, Weights, parse_manifest

WEIGHTS_VARIABLE = "PROSTATE_DEMO_WEIGHTS"
SOURCE_FILE = "source.txt"  # the repository and commit of a downloaded copy
# Offline, the client's own retries take minutes, so one short request precedes each transfer.
PROBE_TIMEOUT_SECONDS = 3.0
_REPOSITORY_PATTERN = re.compile(r"(\w[\w.-]*/\w[\w.-]*)(?:@([\w./-]+))?")

logger = logging.getLogger(__name__)


def find_weights(source: str | PathLike[str] | None = None) -> Weights:
    """Open the named weights. There is no fallback to other weights.

    Args:
        source: A directory, or `owner/name[@revision]`, which is downloaded unless it is cached.
            The default is `$PROSTATE_DEMO_WEIGHTS`, or else the bundled weights.

    Raises:
        WeightsError: If the weights are absent, damaged or unreachable.
    """
    name = str(source or os.environ.get(WEIGHTS_VARIABLE) or BUNDLED_WEIGHTS)
    is_path = Path(name).is_dir() or isinstance(source, PathLike)
    if is_path or not _REPOSITORY_PATTERN.fullmatch(name):
        return Weights.open(Path(name))
    cache_directory = _get_cache_directory(name)
    if (cache_directory / MANIFEST).is_file():
        try:
            return Weights.open(cache_directory).verify_checksums()
        except WeightsError as error:
            logger.warning("Downloading %s again, since its cached copy failed: %s", name, error)
    return download_weights(name)


def describe_weights(weights: Weights) -> str:
    """Return the weights' display name. Visitors see it, so it never holds a server's path."""
    if weights.directory.resolve() == BUNDLED_WEIGHTS.resolve():
        return "bundled"
    path = weights.directory / SOURCE_FILE
    return path.read_text("utf-8") if path.is_file() else f"directory {weights.directory.name}"


def list_weights_files(weights: Weights) -> list[str]:
    """Return the names of the files to publish, after verifying their checksums."""
    return [MANIFEST, MODEL_CARD, *weights.verify_checksums().manifest.sha256]


def download_weights(source: str, output_directory: Path | None = None) -> Weights:
    """Download one commit's weights. Nothing is written until every SHA-256 matches.

    Args:
        source: `owner/name` or `owner/name@revision`.
        output_directory: The default is a directory in the Hub's cache. Only the files of an
            earlier download are overwritten.

    Raises:
        WeightsError: If the repository is unreachable, incomplete or fails a checksum, or if
            another file would be overwritten.
    """
    if not (match := _REPOSITORY_PATTERN.fullmatch(source)):
        raise WeightsError(
            f'"{source}" is not a repository: write owner/name or owner/name@revision.'
        )
    repository, revision = match.groups()
    with _translate_hub_errors(source), tempfile.TemporaryDirectory() as directory:
        commit = huggingface_hub.model_info(
            repository, revision=revision, timeout=PROBE_TIMEOUT_SECONDS
        ).sha

        def download_files(names: Iterable[str]) -> dict[str, bytes]:
            paths = {name: Path(directory, name) for name in names}
            huggingface_hub.snapshot_download(
                repository,
                revision=commit,
                local_dir=directory,
                allow_patterns=[glob.escape(name) for name in paths],
            )
            return {name: path.read_bytes() for name, path in paths.items() if path.is_file()}

        metadata = download_files([MODEL_CARD, MANIFEST])
        if MANIFEST not in metadata:
            raise WeightsError(
                f"{source} has no {MANIFEST}, so it does not hold prostate-demo weights: "
                "name a repository that `prostate-demo weights push` published."
            )
        manifest = parse_manifest(metadata[MANIFEST], f"{MANIFEST} in {source}")
        files = download_files(manifest.sha256)
    for name in manifest.sha256:
        if name not in files:
            raise WeightsError(f"{source} lacks {name}, which {MANIFEST} lists: push it again.")
        if not manifest.has_checksum_of(name, files[name]):
            raise WeightsError(
                f"{name} in {source} does not match its checksum in {MANIFEST}: "
                "pull it again, or name another revision."
            )
    # The order of writing: SOURCE_FILE lets an interrupted pull be repeated, and MANIFEST is last.
    files = {SOURCE_FILE: f"{repository}@{commit!s:.12}".encode()} | files | metadata
    if output_directory and not (output_directory / SOURCE_FILE).is_file():
        _check_no_file_is_overwritten(output_directory, files)
    output_directory = output_directory or _get_cache_directory(source)
    for name, content in files.items():
        write_atomically(output_directory / name, content)
    return Weights.open(output_directory)


def publish_weights(weights: Weights, repository: str, private: bool) -> str:
    """Upload the manifest, its files and the model card, and return the commit's hash."""
    names = list_weights_files(weights)
    return upload_directory(weights.directory, repository, "model", private, allow_patterns=names)


def upload_directory(
    directory: Path,
    repository: str,
    repository_type: Literal["model", "space"],
    private: bool,
    *,
    allow_patterns: list[str] | None = None,
    delete_patterns: list[str] | None = None,
) -> str:
    """Upload a directory, creating the repository if necessary, and return the commit's hash.

    Args:
        private: The visibility of a new repository. An existing one keeps its own.
        allow_patterns: The files to upload. The default is all.
        delete_patterns: Remote files to delete unless they are in this upload.

    Raises:
        WeightsError: If the Hub is unreachable or refuses the request.
    """
    sdk = "docker" if repository_type == "space" else None
    with _translate_hub_errors(repository, repository_type):
        with suppress(errors.RepositoryNotFoundError):  # only the connection is being probed
            huggingface_hub.repo_info(
                repository, repo_type=repository_type, timeout=PROBE_TIMEOUT_SECONDS
            )
        huggingface_hub.create_repo(
            repository, repo_type=repository_type, space_sdk=sdk, private=private, exist_ok=True
        )
        return huggingface_hub.upload_folder(
            repo_id=repository,
            repo_type=repository_type,
            folder_path=directory,
            allow_patterns=allow_patterns,
            delete_patterns=delete_patterns,
        ).oid


def _check_no_file_is_overwritten(directory: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        if (path := directory / name).is_file() and path.read_bytes() != content:
            raise WeightsError(
                f"{path} is not from an earlier pull, and would be overwritten: "
                "give --out a new directory."
            )


def _get_cache_directory(source: str) -> Path:
    return huggingface_hub.cached_assets_path("prostate-demo", "weights", source)


@contextmanager
def _translate_hub_errors(repository: str, repository_type: str = "model") -> Iterator[None]:
    try:
        yield
    except errors.HFValidationError as error:
        raise WeightsError(f'"{repository}" is not a repository: write owner/name.') from error
    except errors.RepositoryNotFoundError as error:
        raise WeightsError(
            f"{repository} is not a directory, and on the Hub it is private or absent: "
            "check the name, or set HF_TOKEN."
        ) from error
    except errors.RevisionNotFoundError as error:
        raise WeightsError(
            f"The revision in {repository} does not exist: name a branch, a tag or a commit."
        ) from error
    except errors.HfHubHTTPError as error:
        status = error.response.status_code
        detail = f": {' '.join(error.server_message.split())}" if error.server_message else ""
        remedy = _get_remedy(status, repository_type)
        raise WeightsError(
            f"The Hub refused {repository} (HTTP {status}{detail}). {remedy}"
        ) from error
    except (httpx2.HTTPError, OSError) as error:
        raise WeightsError(
            f"The transfer of {repository} failed ({type(error).__name__}): "
            "check the network and the free disk space, and try again."
        ) from error


def _get_remedy(status: int, repository_type: str) -> str:
    match status:
        case HTTPStatus.PAYMENT_REQUIRED if repository_type == "space":
            return (
                "Docker Spaces need a paid plan: upgrade the account, deploy to an organization "
                "that has one, or host the app yourself (docs/deployment.md)."
            )
        case HTTPStatus.PAYMENT_REQUIRED:
            return "The account has reached a limit of its plan: see its billing settings."
        case HTTPStatus.UNAUTHORIZED | HTTPStatus.FORBIDDEN:
            return "Set HF_TOKEN to a token with access to it, or run `hf auth login`."
        case _ if status == HTTPStatus.TOO_MANY_REQUESTS or status >= 500:
            return "Try again later."
        case _:
            return "Correct the request, and try again."

"""A weights directory: safetensors files and a manifest with their checksums."""

from __future__ import annotations

import hashlib
import json
from collections.abc import Iterable, Mapping
from collections.abc import Set as AbstractSet
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Literal

from pydantic import BaseModel, Field, ValidationError

from prostate_demo.errors import WeightsError
from prostate_demo.io.atomic import write_atomically
from prostate_demo.settings import Settings
from prostate_demo.weights.migration import migrate_keys

FORMAT_VERSION = 2
MANIFEST = "manifest.json"
QUALITY = "quality.json"
SEGMENTER_TABLES, DETECTOR_TABLES = "segmenter-tables.json", "detector-tables.json"
CALIBRATION, CONFIDENCE_TABLES = "calibration.json", "confidence-tables.json"
# Files that are computed from the networks, and are outdated when one of them changes.
SEGMENTER_RESULTS = (QUALITY, SEGMENTER_TABLES)
QUALITY_CONTROL_TABLES = "quality-control-tables.json"
DETECTOR_RESULTS = (CALIBRATION, DETECTOR_TABLES, CONFIDENCE_TABLES, QUALITY_CONTROL_TABLES)
MODEL_CARD = "README.md"
STAGES = ("stage1", "stage2")


class NetworkEntry(Settings):
    settings: dict[str, Any]
    training: dict[str, Any]  # the rest of its recipe
    patients: str  # the IDs of its training patients, separated by spaces


class Manifest(Settings):
    format_version: Literal[1, 2] = 2
    networks: dict[str, NetworkEntry] = Field(default_factory=dict)
    sha256: dict[str, str] = Field(default_factory=dict)  # by file name

    def has_checksum_of(self, file: str, content: bytes) -> bool:
        return hashlib.sha256(content).hexdigest() == self.sha256[file]


class _Version(BaseModel):
    format_version: int


@dataclass(frozen=True, slots=True)
class Weights:
    directory: Path
    manifest: Manifest

    @classmethod
    def open(cls, directory: Path) -> Weights:
        path = directory / MANIFEST
        try:
            content = path.read_bytes()
        except OSError as error:
            raise WeightsError(
                f"There is no {MANIFEST} in {directory}: name a weights directory."
            ) from error
        return cls(directory, parse_manifest(content, str(path)))

    @classmethod
    def open_or_create(cls, directory: Path) -> Weights:
        return (
            cls.open(directory) if (directory / MANIFEST).exists() else cls(directory, Manifest())
        )

    def has(self, file: str) -> bool:
        return file in self.manifest.sha256

    def list_members(
        self, name: str, excluded_patients: AbstractSet[str] = frozenset()
    ) -> list[str]:
        """Return the keys of network `name`'s members that saw none of `excluded_patients`."""
        return [
            member
            for member, entry in self.manifest.networks.items()
            if get_network_name(member) == name
            and not (excluded_patients and excluded_patients & set(entry.patients.split()))
        ]

    def has_unseen_members(self, names: Iterable[str], patient_ids: AbstractSet[str]) -> bool:
        """Return whether each named network has a member that saw none of `patient_ids`."""
        return all(self.list_members(name, patient_ids) for name in names)

    def list_networks(self) -> list[str]:
        return list(dict.fromkeys(map(get_network_name, self.manifest.networks)))

    def read_json(self, file: str) -> Any:  # noqa: ANN401
        """Return a verified JSON file's content, with the keys of the current format version."""
        return json.loads(self.read(file), object_hook=migrate_keys)

    def read(self, file: str) -> bytes:
        """A file's content, once its checksum has been compared with the manifest's."""
        path = self.directory / file
        if not self.has(file) or not path.is_file():
            raise WeightsError(f"{self.directory} has no {file}: train it, or use other weights.")
        content = path.read_bytes()
        if not self.manifest.has_checksum_of(file, content):
            raise WeightsError(f"{path} does not match its checksum: get the weights again.")
        return content

    def verify_checksums(self) -> Weights:
        for file in self.manifest.sha256:
            self.read(file)
        return self

    def get_training_patients(self) -> set[str]:
        """Return the IDs of every patient that any network trained on."""
        return {
            patient
            for entry in self.manifest.networks.values()
            for patient in entry.patients.split()
        }

    def write_files(
        self,
        files: Mapping[str, bytes],
        networks: Mapping[str, NetworkEntry] | None = None,
        outdated: Iterable[str] = (),
    ) -> Weights:
        """Write files and list them. `outdated` ones leave the manifest, but stay on disk."""
        manifest = Weights.open_or_create(self.directory).manifest
        dropped = set(outdated)
        checksums = {name: value for name, value in manifest.sha256.items() if name not in dropped}
        for name, content in files.items():
            write_atomically(self.directory / name, content)
            checksums[name] = hashlib.sha256(content).hexdigest()
        manifest = Manifest(
            networks=dict(sorted({**manifest.networks, **(networks or {})}.items())),
            sha256=dict(sorted(checksums.items())),
        )
        write_atomically(
            self.directory / MANIFEST, f"{manifest.model_dump_json(indent=1)}\n".encode()
        )
        return Weights(self.directory, manifest)


def get_member_name(name: str, fold: int | None) -> str:
    """Return the manifest's key for the member of network `name` that holds out `fold`."""
    return name if fold is None else f"{name}-fold{fold}"


def get_network_name(member: str) -> str:
    return member.partition("-fold")[0]


def get_network_filename(name: str) -> str:
    return f"{name}.safetensors"


def parse_manifest(content: bytes, source: str) -> Manifest:
    try:
        version = _Version.model_validate_json(content).format_version
        if not 1 <= version <= FORMAT_VERSION:
            raise WeightsError(
                f"{source} has format version {version}, and this release reads {FORMAT_VERSION}: "
                "update prostate-demo."
            )
        manifest = Manifest.model_validate(json.loads(content, object_hook=migrate_keys))
    except ValidationError as error:
        raise WeightsError(f"{source} is damaged: get the weights again.") from error
    if any(Path(name).name != name or name.startswith(".") for name in manifest.sha256):
        raise WeightsError(f"{source} lists files outside its directory: get the weights again.")
    return manifest

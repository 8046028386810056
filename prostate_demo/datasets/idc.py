"""Downloads PROSTATEx scans from the public bucket of NCI's Imaging Data Commons."""

import hashlib
import io
import os
import re
import shutil
from collections import defaultdict
from collections.abc import Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import boto3
import idc_index_data
from boto3.exceptions import Boto3Error
from boto3.s3.transfer import TransferConfig
from botocore import UNSIGNED
from botocore.config import Config
from botocore.exceptions import BotoCoreError, ClientError
from botocore.parsers import ResponseParserError
from pyarrow import parquet

from prostate_demo.errors import DataError
from prostate_demo.io.atomic import write_atomically
from prostate_demo.io.names import classify_name

ENDPOINT_VARIABLE = "PROSTATE_DEMO_S3_ENDPOINT"
ENDPOINT, BUCKET = "https://s3.amazonaws.com", "idc-open-data"
CONNECT_TIMEOUT_SECONDS, READ_TIMEOUT_SECONDS = 2, 10
MAX_ATTEMPTS = 3
PAGE_SIZE = 1000
CONNECTION_COUNT = 8
_INDEX_COLUMNS = ["PatientID", "StudyDate", "SeriesNumber", "SeriesDescription", "crdc_series_uuid"]
_RESUME_REMEDY = "check the network and run it again, which resumes the download"


@dataclass(frozen=True, slots=True)
class IndexedSeries:
    """One row of the IDC index."""

    study_date: str
    number: int
    description: str
    prefix: str  # of its objects in the bucket


def read_index(patients: Sequence[str] | None) -> dict[str, list[IndexedSeries]]:
    """Return the MR series of `patients`, or of all PROSTATEx patients if it is None.

    Raises:
        DataError: If a patient is not in PROSTATEx.
    """
    table = parquet.read_table(
        idc_index_data.IDC_INDEX_PARQUET_FILEPATH,
        columns=_INDEX_COLUMNS,
        filters=[("collection_id", "==", "prostatex"), ("Modality", "==", "MR")],
    )
    index: defaultdict[str, list[IndexedSeries]] = defaultdict(list)
    for row in table.to_pylist():
        patient, date, number, description, prefix = (row[name] for name in _INDEX_COLUMNS)
        index[patient].append(IndexedSeries(date, int(number or 0), description or "", prefix))
    if unknown := set(patients or ()) - set(index):
        raise DataError(
            f"PROSTATEx has no {min(unknown)}: its patients run from ProstateX-0000 to 0345."
        )
    return {patient: index[patient] for patient in patients or sorted(index)}


def select_series(
    series: Iterable[IndexedSeries], t2_number: int | None = None
) -> dict[str, IndexedSeries]:
    """Return the "t2", "adc" and "hbv" series of a patient's first complete study.

    Of repeated acquisitions, this is the T2 numbered `t2_number`, and otherwise the latest.
    """
    studies: defaultdict[str, dict[str, IndexedSeries]] = defaultdict(dict)
    for row in sorted(
        series, key=lambda row: (row.study_date, row.number == t2_number, row.number)
    ):
        kind, study = classify_name(row.description), studies[row.study_date]
        if kind == "dwi":  # one patient's high-b image is a volume of the multi-b series
            study.setdefault("hbv", row)
        elif kind in {"adc", "hbv"}:
            study[kind] = row
        elif row.description.startswith("t2_tse_tra"):
            study["t2"] = row
    return max(studies.values(), key=len)


class Bucket:
    """An anonymous S3 client for the IDC bucket, or for the server in `ENDPOINT_VARIABLE`."""

    def __init__(self) -> None:
        self.endpoint = os.environ.get(ENDPOINT_VARIABLE) or ENDPOINT
        # With no signature, an explicit region and a fixed defaults mode, botocore looks up
        # neither credentials nor a region, so it never contacts an instance metadata service.
        config = Config(
            signature_version=UNSIGNED,
            region_name="us-east-1",
            defaults_mode="legacy",
            retries={"mode": "standard", "total_max_attempts": MAX_ATTEMPTS},
            connect_timeout=CONNECT_TIMEOUT_SECONDS,
            read_timeout=READ_TIMEOUT_SECONDS,
            max_pool_connections=CONNECTION_COUNT,
            s3={"addressing_style": "path"},
        )
        try:
            self.client = boto3.Session().client("s3", endpoint_url=self.endpoint, config=config)
        except (BotoCoreError, ValueError) as error:
            raise DataError(
                f"No S3 client for {self.endpoint} ({error}): check {ENDPOINT_VARIABLE} and "
                "AWS_PROFILE."
            ) from error

    def download_series(self, prefixes: Sequence[str], output_directory: Path) -> None:
        """Download each series that `output_directory` lacks to `output_directory`/PREFIX.

        A series appears only when it is complete, and a new `output_directory` only when all its
        series are. Files of an interrupted call are reused.

        Raises:
            DataError: If the bucket is unreachable, or a series is missing or damaged.
            OSError: If a file cannot be written.
        """
        missing = [prefix for prefix in prefixes if not (output_directory / prefix).is_dir()]
        if not missing:
            return
        staging_directory = output_directory.with_name(f".{output_directory.name}.partial")
        try:
            objects = [entry for prefix in missing for entry in self._list_objects(prefix)]
            with ThreadPoolExecutor(CONNECTION_COUNT) as pool:
                list(pool.map(partial(self._download, staging_directory), objects))
        except (BotoCoreError, ClientError, Boto3Error, ResponseParserError) as error:
            cause = "could not be reached"
            if isinstance(error, ClientError):
                cause = f"answered {error.response['ResponseMetadata']['HTTPStatusCode']}"
            raise DataError(
                f"The download of {output_directory.name} stopped, because {self.endpoint} "
                f"{cause}: {_RESUME_REMEDY}."
            ) from error
        # An earlier call may have staged part of a series that is no longer requested.
        for path in staging_directory.iterdir():
            if path.is_dir() and path.name not in missing:
                shutil.rmtree(path)
        if output_directory.is_dir():
            for prefix in missing:
                (staging_directory / prefix).rename(output_directory / prefix)
            shutil.rmtree(staging_directory)
        else:
            staging_directory.rename(output_directory)

    def _list_objects(self, prefix: str) -> list[tuple[str, str]]:
        """Return each DICOM file's key and ETag. A listing may also hold the key "PREFIX/"."""
        pages = self.client.get_paginator("list_objects_v2").paginate(
            Bucket=BUCKET, Prefix=f"{prefix}/", PaginationConfig={"PageSize": PAGE_SIZE}
        )
        objects = [
            (entry["Key"], entry.get("ETag", "").strip('"'))
            for page in pages
            for entry in page.get("Contents", ())
            if re.fullmatch(rf"{re.escape(prefix)}/[\w.-]+\.dcm", entry["Key"])
        ]
        if not objects:
            raise DataError(
                f"{self.endpoint} lists no DICOM file for series {prefix}: update idc-index-data."
            )
        return objects

    def _download(self, directory: Path, entry: tuple[str, str]) -> None:
        key, etag = entry
        if (path := directory / key).exists():
            return
        transfer = TransferConfig(use_threads=False, num_download_attempts=MAX_ATTEMPTS)
        for _ in range(MAX_ATTEMPTS):
            self.client.download_fileobj(BUCKET, key, buffer := io.BytesIO(), Config=transfer)
            md5 = hashlib.md5(buffer.getvalue(), usedforsecurity=False).hexdigest()
            if md5 == etag or len(etag) != len(md5):  # a multipart upload's ETag is not an MD5
                write_atomically(path, buffer.getvalue())
                return
        raise DataError(f"{key} arrived damaged {MAX_ATTEMPTS} times: {_RESUME_REMEDY}.")

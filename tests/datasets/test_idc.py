"""Against moto's S3 server, on loopback."""

import time
from collections import Counter

import botocore.endpoint
import botocore.session
import pytest
from botocore.exceptions import EndpointConnectionError

from prostate_demo.datasets import idc
from prostate_demo.errors import DataError
from tests.support.checks import find_free_port
from tests.support.dataset_servers import serve_bucket

OBJECTS = {f"{prefix}/{index}.dcm": bytes([index]) * 9 for prefix in "ab" for index in range(5)}


@pytest.fixture(scope="module")
def endpoint():
    with serve_bucket() as (url, put_object):
        for key, content in (OBJECTS | {"a/": b"", "a/notes.txt": b""}).items():
            put_object(key, content)
        yield url


@pytest.fixture
def retry_delays(monkeypatch):
    """Records botocore's backoff instead of sleeping."""
    delays = []
    clock = type("Clock", (), {"sleep": staticmethod(delays.append), "time": time.time})
    monkeypatch.setattr(botocore.endpoint, "time", clock)
    return delays


def read_files(directory):
    paths = (path for path in directory.rglob("*") if path.is_file())
    return {path.relative_to(directory).as_posix(): path.read_bytes() for path in paths}


def test_index_has_three_series_for_each_patient():
    index = idc.read_index(None)
    assert len(index) == 346
    assert {len(idc.select_series(series)) for series in index.values()} == {3}
    assert idc.select_series(index["ProstateX-0116"])["t2"].number == 9
    assert idc.select_series(index["ProstateX-0116"], t2_number=4)["t2"].number == 4
    with pytest.raises(DataError, match="no ProstateX-9999"):
        idc.read_index(["ProstateX-9999"])


@pytest.mark.slow
@pytest.mark.usefixtures("retry_delays")
def test_download_pages_retries_resumes_and_skips_directory_keys(endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv(idc.ENDPOINT_VARIABLE, endpoint)
    monkeypatch.setattr(idc, "PAGE_SIZE", 2)
    bucket, request_counts = idc.Bucket(), Counter()
    failure_counts = {"a/1.dcm": 1, "b/4.dcm": idc.MAX_ATTEMPTS}

    def drop_connection(request, **_):
        key = request.url.partition(f"{idc.BUCKET}/")[2]
        request_counts[key] += 1
        if request_counts[key] <= failure_counts.get(key, 0):
            raise EndpointConnectionError(endpoint_url=request.url)

    bucket.client.meta.events.register("before-send.s3.GetObject", drop_connection)
    with pytest.raises(DataError, match="could not be reached"):
        bucket.download_series(["a", "b"], tmp_path / "patient")
    assert not (tmp_path / "patient").exists()
    bucket.download_series(["a", "b"], tmp_path / "patient")
    assert read_files(tmp_path) == {f"patient/{key}": data for key, data in OBJECTS.items()}
    assert [request_counts[key] for key in ("a/0.dcm", "a/1.dcm", "b/4.dcm")] == [1, 2, 4]


@pytest.mark.slow
def test_download_rejects_checksum_mismatch(endpoint, tmp_path, monkeypatch):
    monkeypatch.setenv(idc.ENDPOINT_VARIABLE, endpoint)
    bucket = idc.Bucket()
    monkeypatch.setattr(
        bucket.client, "download_fileobj", lambda _, __, file, **___: file.write(b"x")
    )
    with pytest.raises(DataError, match="arrived damaged"):
        bucket.download_series(["a"], tmp_path / "patient")
    assert read_files(tmp_path) == {}


def test_unreachable_server_fails_after_bounded_retries(tmp_path, monkeypatch, retry_delays):
    monkeypatch.setenv(idc.ENDPOINT_VARIABLE, f"http://127.0.0.1:{find_free_port()}")
    monkeypatch.delattr(botocore.session.Session, "get_credentials")  # must never be looked up
    bucket, timeouts = idc.Bucket(), []
    bucket.client.meta.events.register(
        "before-send", lambda **_: timeouts.append(bucket.client.meta.config.connect_timeout)
    )
    with pytest.raises(DataError, match="could not be reached"):
        bucket.download_series(["a", "b"], tmp_path / "patient")
    assert (len(timeouts), len(retry_delays)) == (3, 2)
    assert sum(timeouts) + sum(retry_delays) < 10

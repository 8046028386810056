"""Loopback stand-ins for the IDC bucket (moto) and for the GitHub repositories of labels."""

import functools
import json
import threading
from contextlib import contextmanager
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer

import boto3
from moto.server import ThreadedMotoServer

from prostate_demo.datasets import idc
from prostate_demo.datasets.prostatex_labels import MASKS
from tests.support.checks import find_free_port


@contextmanager
def serve_bucket():
    """Yield the endpoint of an empty public bucket, and a function that uploads one object."""
    server = ThreadedMotoServer("127.0.0.1", port := find_free_port(), verbose=False)
    server.start()
    endpoint = f"http://127.0.0.1:{port}"
    keys = {"aws_access_key_id": "test", "aws_secret_access_key": "test"}
    client = boto3.client("s3", "us-east-1", endpoint_url=endpoint, **keys)
    client.create_bucket(Bucket=idc.BUCKET, ACL="public-read")

    def put_object(key, content):
        client.put_object(Bucket=idc.BUCKET, Key=key, Body=content, ACL="public-read")

    try:
        yield endpoint, put_object
    finally:
        server.stop()


def get_repository_directory(root, repository):
    return root / repository.name / repository.commit


@contextmanager
def serve_labels(root):
    """Yield an endpoint that serves the files under `get_repository_directory(root, ...)`."""
    masks_directory = get_repository_directory(root, MASKS)
    paths = [path.relative_to(masks_directory).as_posix() for path in masks_directory.rglob("*")]
    tree_path = root / f"repos/{MASKS.name}/git/trees/{MASKS.commit}"
    tree_path.parent.mkdir(parents=True, exist_ok=True)
    tree_path.write_text(json.dumps({"tree": [{"path": path} for path in paths]}))
    handler = functools.partial(SimpleHTTPRequestHandler, directory=root)
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, args=(0.05,), daemon=True).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()

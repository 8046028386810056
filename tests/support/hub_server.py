"""A mock Hugging Face Hub on loopback, with the endpoints that uploads and downloads use."""

import base64
import hashlib
import json
import re
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer


class MockHub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), _RequestHandler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.repositories = {}  # repository -> file name -> content
        self.create_requests, self.request_paths = [], []
        self.truncated_files = set()
        self.create_error = None  # (HTTP status, message)
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()

    def get_commit(self, repository):
        files = sorted(self.repositories[repository].items())
        digests = [(name, hashlib.sha1(content).digest()) for name, content in files]
        return hashlib.sha1(repr(digests).encode()).hexdigest()


class _RequestHandler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def send_body(self, body, status=200, headers=None, truncate=False):
        content = body if isinstance(body, bytes) else json.dumps(body).encode()
        self.send_response(status)
        default_headers = {"Content-Length": len(content), "Content-Type": "application/json"}
        for name, value in (default_headers | (headers or {})).items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(b"" if truncate else content)

    def do_GET(self):
        hub = self.server
        hub.request_paths.append(self.path)
        match = re.match(
            r"(?:/api/(?:models|spaces))?/([^/]+/[^/?]+)"
            r"(?:/(revision|tree|resolve)/([^/?]+)(?:/(.+))?)?",
            self.path,
        )
        if not match or match[1] not in hub.repositories:
            return self.send_body({}, 401, {"X-Error-Code": "RepoNotFound"})
        repository, endpoint, revision, filename = match.groups()
        files, commit = hub.repositories[repository], hub.get_commit(repository)
        if revision not in {None, "main", commit}:
            return self.send_body({}, 404, {"X-Error-Code": "RevisionNotFound"})
        if endpoint == "tree":
            return self.send_body(
                [
                    {"type": "file", "path": name, "size": len(content), "oid": _hash_blob(content)}
                    for name, content in files.items()
                ]
            )
        if endpoint == "resolve":
            headers = {"X-Repo-Commit": commit, "ETag": f'"{_hash_blob(files[filename])}"'}
            return self.send_body(files[filename], 200, headers, filename in hub.truncated_files)
        return self.send_body({"id": repository, "sha": commit})

    def do_HEAD(self):
        self.do_GET()

    def do_POST(self):
        hub, body = self.server, self.rfile.read(int(self.headers["Content-Length"]))
        if self.path == "/api/repos/create":
            if hub.create_error:
                return self.send_body({"error": hub.create_error[1]}, hub.create_error[0])
            hub.create_requests.append(request := json.loads(body))
            repository = f"{request['organization']}/{request['name']}"
            hub.repositories.setdefault(repository, {})
            prefix = "spaces/" if "sdk" in request else ""
            return self.send_body({"url": f"{hub.url}/{prefix}{repository}"})
        if "/preupload/" in self.path:
            mode = {"uploadMode": "regular", "shouldIgnore": False}
            paths = [file["path"] for file in json.loads(body)["files"]]
            return self.send_body({"files": [{"path": path, **mode} for path in paths]})
        if match := re.match(r"/api/\w+/([^/]+/[^/]+)/commit/", self.path):
            files = hub.repositories[match[1]]
            for operation in map(json.loads, body.splitlines()):
                value = operation["value"]
                if operation["key"] == "file":
                    files[value["path"]] = base64.b64decode(value["content"])
                elif operation["key"] == "deletedFile":
                    del files[value["path"]]
            commit = hub.get_commit(match[1])
            return self.send_body(
                {"commitOid": commit, "commitUrl": f"{hub.url}/{match[1]}/commit/{commit}"}
            )
        return self.send_body({})


def _hash_blob(content):
    return hashlib.sha1(b"blob %d\0%b" % (len(content), content)).hexdigest()

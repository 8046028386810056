"""Each command runs in a subprocess, since the Hub's client reads HF_ENDPOINT on import."""

import json
import shutil
import subprocess

import pytest
import yaml

from prostate_demo.paths import APP_ROOT
from prostate_demo.weights.manifest import Weights
from tests.support.checks import find_free_port, run_cli
from tests.support.hub_server import MockHub

pytestmark = pytest.mark.slow

REPOSITORY = "someone/weights"


def read_files(directory):
    return {path.name: path.read_bytes() for path in directory.iterdir()}


@pytest.fixture
def local_weights(tmp_path):
    """A valid manifest of tiny files: transfers never load a network."""
    directory = tmp_path / "local"
    Weights.open_or_create(directory).write_files({"a.safetensors": b"a", "b.safetensors": b"b"})
    (directory / "README.md").write_text("A model card.")
    return directory


@pytest.fixture
def hub(local_weights, tmp_path, monkeypatch):
    for (
        name
    ) in "HF_HUB_ETAG_TIMEOUT HF_HUB_DOWNLOAD_TIMEOUT HF_HUB_OFFLINE HF_ASSETS_CACHE".split():
        monkeypatch.delenv(name, raising=False)
    with MockHub() as server:
        monkeypatch.setenv("HF_ENDPOINT", server.url)
        monkeypatch.setenv("HF_HOME", str(tmp_path / "hf"))
        monkeypatch.setenv("HF_TOKEN", "hf_test")
        monkeypatch.setenv("HF_HUB_DISABLE_TELEMETRY", "1")
        server.repositories[REPOSITORY] = read_files(local_weights)
        yield server
        server.shutdown()


def test_push_uploads_only_listed_files(hub, local_weights):
    (local_weights / "checkpoint.pt").write_bytes(b"unlisted")
    result = run_cli("weights", "push", "someone/new", "--weights", local_weights)
    assert result.returncode == 0, result.stderr
    assert hub.repositories["someone/new"] == hub.repositories[REPOSITORY]


def test_environment_variable_downloads_one_commit_once(hub):
    hub.repositories[REPOSITORY]["unlisted.safetensors"] = b"large"
    environment, commit = {"PROSTATE_DEMO_WEIGHTS": REPOSITORY}, hub.get_commit(REPOSITORY)
    assert f"{REPOSITORY}@{commit[:12]}" in run_cli("weights", "show", env=environment).stdout
    assert {path.split("/")[4] for path in hub.request_paths if "/resolve/" in path} == {commit}
    assert not any("unlisted" in path for path in hub.request_paths)
    hub.request_paths.clear()
    assert run_cli("weights", "show", env=environment).returncode == 0
    assert run_cli("weights", "show").stdout.startswith("bundled")
    assert hub.request_paths == []


@pytest.mark.parametrize(
    ("corrupt", "expected_message"),
    [
        (lambda hub, files: files.update({"b.safetensors": b"x"}), "b.safetensors in someone"),
        (lambda hub, files: hub.truncated_files.add("b.safetensors"), "check the network"),
        (lambda hub, files: files.pop("b.safetensors"), "lacks b.safetensors"),
        (lambda hub, files: files.pop("manifest.json"), "has no manifest.json"),
        (lambda hub, files: hub.repositories.clear(), "private or absent"),
    ],
    ids=["checksum", "truncated", "missing-file", "missing-manifest", "missing-repository"],
)
def test_failed_pull_names_cause_and_keeps_existing_weights(
    hub, local_weights, corrupt, expected_message
):
    expected_files = read_files(local_weights)
    corrupt(hub, hub.repositories[REPOSITORY])
    result = run_cli("weights", "pull", REPOSITORY, "--out", local_weights)
    assert result.returncode == 2
    assert expected_message in result.stderr.splitlines()[-1]
    assert read_files(local_weights) == expected_files


def test_pull_overwrites_earlier_pull_but_not_trained_weights(hub, local_weights, tmp_path):
    assert run_cli("weights", "pull", REPOSITORY, "--out", tmp_path / "pulled").returncode == 0
    Weights.open(local_weights).write_files({"b.safetensors": b"retrained"})
    expected_files = read_files(local_weights)
    assert "overwritten" in run_cli("weights", "pull", REPOSITORY, "--out", local_weights).stderr
    assert read_files(local_weights) == expected_files
    hub.repositories[REPOSITORY] = expected_files
    assert run_cli("weights", "pull", REPOSITORY, "--out", tmp_path / "pulled").returncode == 0
    assert Weights.open(tmp_path / "pulled").read("b.safetensors") == b"retrained"


def test_manifest_path_outside_directory_is_refused_before_download(hub):
    files = hub.repositories[REPOSITORY]
    manifest = json.loads(files["manifest.json"]) | {"sha256": {"../a.safetensors": ""}}
    files["manifest.json"] = json.dumps(manifest).encode()
    assert "outside" in run_cli("weights", "pull", REPOSITORY).stderr


@pytest.mark.usefixtures("hub")
def test_unreachable_hub_has_no_fallback_to_bundled_weights():
    environment = {
        "HF_ENDPOINT": f"http://127.0.0.1:{find_free_port()}",
        "PROSTATE_DEMO_WEIGHTS": REPOSITORY,
    }
    result = run_cli("weights", "show", env=environment)
    assert (result.returncode, result.stdout) == (2, "")
    assert "check the network" in result.stderr


@pytest.fixture
def redeployed_files(hub):
    previous_files = ["pages/deleted.py", "prostate_demo/ui/deleted.js", "notes.txt"]
    hub.repositories["someone/demo"] = dict.fromkeys(previous_files, b"previous")
    result = run_cli("deploy", "someone/demo")
    assert result.returncode == 0, result.stderr
    return hub.repositories["someone/demo"]


def test_redeploy_uploads_every_tracked_file_and_deletes_stale_ones(hub, redeployed_files):
    assert (hub.create_requests[0]["type"], hub.create_requests[0]["sdk"]) == ("space", "docker")
    card = yaml.safe_load(redeployed_files["README.md"].decode().split("---")[1])
    assert card["app_port"] == 8501
    assert len(card["short_description"]) <= 60  # the Hub's limit
    assert card["thumbnail"] == f"{hub.url}/spaces/someone/demo/resolve/main/thumbnail.png"
    assert redeployed_files["thumbnail.png"].startswith(b"\x89PNG")
    assert [name for name in redeployed_files if "deleted" in name] == []
    assert redeployed_files["notes.txt"] == b"previous"
    if not (shutil.which("git") and (APP_ROOT / ".git").exists()):
        pytest.skip("the list of tracked files needs a git checkout")
    command = ["git", "ls-files", "pages", "prostate_demo", "weights"]
    tracked_files = subprocess.check_output(command, cwd=APP_ROOT, text=True).splitlines()
    assert set(tracked_files) - set(redeployed_files) == set()


def test_deploy_on_free_account_names_paid_plan(hub):
    hub.create_error = (402, "Subscription required")
    result = run_cli("deploy", "someone/demo")
    assert result.returncode == 2
    assert "(HTTP 402: Subscription required). Docker Spaces need a paid plan" in result.stderr
    assert "HF_TOKEN" not in result.stderr

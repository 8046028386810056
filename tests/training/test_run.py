import shutil
from dataclasses import replace
from pathlib import Path

import pytest
import safetensors.torch
import torch
from rich.progress import Progress

from prostate_demo.errors import WeightsError
from prostate_demo.training import trainer
from prostate_demo.training.initial_weights import InitialNetwork
from prostate_demo.training.objectives import build_untrained_network, compute_loss
from prostate_demo.training.recipes import RECIPES, update_settings
from prostate_demo.training.run import Run, train
from prostate_demo.weights.loading import load_detector
from prostate_demo.weights.manifest import Weights
from tests.support.checks import run_cli, run_torchrun

CPU, NO_PROGRESS = torch.device("cpu"), Progress(disable=True)
VERSION_1 = Path(__file__).parents[1] / "weights" / "fixtures" / "version1"
SMALL = replace(
    RECIPES["cpu"],
    **{
        part: update_settings(
            getattr(RECIPES["cpu"], part),
            {"network": {"size": (8, 32, 32), "width": 4, "levels": 2}},
        )
        for part in ("stage1", "stage2", "detector", "ablation")
    },
)


def record_losses(monkeypatch, interrupt_at=None):
    """Return a list that receives each (step, loss)."""
    records = []

    def compute_and_record(recipe, logits, targets, step):
        if int(step) == interrupt_at:
            raise KeyboardInterrupt
        loss = compute_loss(recipe, logits, targets, step)
        records.append((int(step), loss.item()))
        return loss

    monkeypatch.setattr(trainer, "compute_loss", compute_and_record)
    return records


@pytest.mark.parametrize("name", ["stage2", "mc-dropout"])
def test_resume_after_kill_matches_uninterrupted_run(data_directory, tmp_path, monkeypatch, name):
    monkeypatch.setattr(trainer, "CHECKPOINT_INTERVAL_SECONDS", 0)
    run = Run(data_directory, tmp_path / "resumed", SMALL, CPU, steps=4)
    record_losses(monkeypatch, interrupt_at=2)
    with pytest.raises(KeyboardInterrupt):
        train(run, [name], NO_PROGRESS)
    records = record_losses(monkeypatch)
    train(run, [name], NO_PROGRESS)
    assert [step for step, _ in records] == [2, 3]
    train(replace(run, output_directory=tmp_path / "whole"), [name], NO_PROGRESS)
    resumed, whole = (
        safetensors.torch.load_file(tmp_path / directory / f"{name}.safetensors")
        for directory in ("resumed", "whole")
    )
    torch.testing.assert_close(resumed, whole)
    with pytest.raises(WeightsError, match=r"other settings \(recipe\)"):
        train(replace(run, seed=1), [name], NO_PROGRESS)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["stage2", "detector", "unet"])
def test_loss_decreases(data_directory, tmp_path, monkeypatch, name):
    records, recipe = record_losses(monkeypatch), SMALL
    for part in ("stage2", "detector", "ablation"):
        changes = {"schedule": {"learning_rate": 0.03}}
        recipe = replace(recipe, **{part: update_settings(getattr(recipe, part), changes)})
    train(Run(data_directory, tmp_path, recipe, CPU, steps=30), [name], NO_PROGRESS)
    losses = torch.tensor([loss for _, loss in records])
    assert losses[-5:].mean() < 0.8 * losses[:5].mean()


def test_ensemble_members_hold_out_their_fold_and_skip_refused_case(data_directory, tmp_path):
    root, names = tmp_path / "data", [f"fold{fold}" for fold in range(5)]
    for name in (*names, "validation", "damaged"):
        shutil.copytree(data_directory / "trained", root / name)
    (root / "damaged" / "t2.nii.gz").write_text("not an image")
    rows = [f"{name},train,{name[-1]}" for name in names] + ["validation,validation,"]
    (root / "cases.csv").write_text("\n".join(["case,split,fold", *rows]))
    run = Run(root, tmp_path / "weights", replace(SMALL, is_ensemble=True), CPU, steps=1)
    assert list(train(run, ["detector"], NO_PROGRESS)) == ["damaged"]
    weights = Weights.open(run.output_directory)
    for name in names:
        patients = weights.manifest.networks[f"detector-{name}"].patients
        assert patients.split() == [other for other in names if other != name]
    assert len(load_detector(weights, CPU).networks) == 5
    assert len(load_detector(weights, CPU, excluded_patients={"fold3"}).networks) == 1
    with pytest.raises(WeightsError, match="already holds detector-fold0"):
        train(replace(run, recipe=SMALL), ["detector"], NO_PROGRESS)


def test_manifest_records_use_of_bundled_segmenter(data_directory, tmp_path):
    ignore = shutil.ignore_patterns("gland.*", "zones.*")
    shutil.copytree(data_directory / "trained", tmp_path / "data" / "case", ignore=ignore)
    train(Run(tmp_path / "data", tmp_path / "out", SMALL, CPU, steps=1), ["unet"], NO_PROGRESS)
    training = Weights.open(tmp_path / "out").manifest.networks["unet"].training
    assert training["unlabeled_glands_outlined_by"].startswith("bundled segmenter (stage2")


@pytest.mark.parametrize("name", ["stage2", "detector"])
def test_version_1_checkpoint_resumes_with_its_recipe(data_directory, tmp_path, monkeypatch, name):
    """The fixtures are runs of 3 steps that commit b707b1b saved after the second."""
    directory, records = shutil.copytree(VERSION_1, tmp_path / "out"), record_losses(monkeypatch)
    stored = safetensors.torch.load_file(directory / "checkpoints" / f"{name}.safetensors")
    for _ in range(2):  # the second run reads the checkpoint that the first migrated
        train(Run(data_directory, directory, RECIPES["cpu"], CPU), [name], NO_PROGRESS)
    assert [step for step, _ in records] == [2, 2]  # one step of two batches
    assert Weights.open(directory).manifest.networks[name].settings["width"] == 2
    trained = safetensors.torch.load_file(directory / f"{name}.safetensors")["up.0.weight"]
    assert 0 < (trained.float() - stored["network/up.0.weight"]).abs().max() < 2e-3


@pytest.mark.parametrize("recipe_name", ["paper", "paper-zones"])
@pytest.mark.parametrize(
    ("name", "size", "width"),
    [
        ("stage1", (24, 168, 168), 48),
        ("stage2", (16, 120, 120), 72),
        ("detector", (20, 128, 128), 64),
    ],
)
def test_paper_recipe_has_published_size(recipe_name, name, size, width):
    recipe = RECIPES[recipe_name].get_network_recipe(name)
    channel_count = 1 if name != "detector" else 5 if recipe_name == "paper-zones" else 3
    with torch.device("meta"):
        network = build_untrained_network(recipe).eval()
        assert network(torch.zeros(1, channel_count, *size)).shape == (1, 2, *size)
    assert len(next(network.parameters())) == width
    if name == "detector":
        assert recipe.gamma == {"paper": 4, "paper-zones": 2.5}[recipe_name]


@pytest.mark.parametrize("name", ["stage1", "detector"])
def test_paper_optimizer_first_step_equals_learning_rate(data_directory, tmp_path, name):
    changes = {"network": {"size": (8, 32, 32), "width": 4, "levels": 2}}
    network_recipe = update_settings(getattr(RECIPES["paper"], name), changes)
    recipe = replace(RECIPES["paper"], **{name: network_recipe})
    train(Run(data_directory, tmp_path, recipe, CPU, steps=1), [name], NO_PROGRESS)
    torch.manual_seed(hash((0, 0)) % 2**32)
    before = build_untrained_network(network_recipe).state_dict()["up.0.weight"]
    checkpoint = safetensors.torch.load_file(tmp_path / "checkpoints" / f"{name}.safetensors")
    change = (checkpoint["network/up.0.weight"] - before).abs().max().item()
    assert change == pytest.approx(1e-4 if name == "detector" else 5e-4, rel=0.01)


@pytest.mark.slow
def test_two_processes_match_one(data_directory, tmp_path):
    options = [
        "train",
        data_directory,
        "--network",
        "stage1",
        "--steps",
        2,
        "--batches",
        2,
        "--out",
    ]
    single = run_cli(*options, tmp_path / "single", env={"OMP_NUM_THREADS": "1"})
    assert (single.returncode, run_torchrun(*options, tmp_path / "pair").returncode) == (0, 0)
    expected, actual = (
        safetensors.torch.load_file(tmp_path / name / "stage1.safetensors")
        for name in ("single", "pair")
    )
    torch.testing.assert_close(actual, expected)
    assert Weights.open(tmp_path / "pair").verify_checksums().get_training_patients() == {"trained"}


def test_train_refuses_to_overwrite_weights(data_directory, tmp_path):
    (tmp_path / "stage1.safetensors").write_text("existing")
    with pytest.raises(WeightsError, match="already holds"):
        train(Run(data_directory, tmp_path, SMALL, CPU, steps=1), ["stage1"], NO_PROGRESS)
    assert (tmp_path / "stage1.safetensors").read_text() == "existing"


def test_initial_weights_pass_on_parameters_and_patients(data_directory, tmp_path):
    first = Run(data_directory, tmp_path / "first", SMALL, CPU, steps=1, seed=3)
    train(first, ["stage2"], NO_PROGRESS)
    shutil.copytree(data_directory / "trained", tmp_path / "data" / "other")
    initial = Weights.open(first.output_directory)
    second = Run(tmp_path / "data", tmp_path / "out", SMALL, CPU, 1, initial_weights=initial)
    train(second, ["stage2"], NO_PROGRESS)
    before, after = (
        safetensors.torch.load_file(run.output_directory / "stage2.safetensors")["up.0.weight"]
        for run in (first, second)
    )
    assert 0 < (after - before).abs().max() < SMALL.stage2.schedule.learning_rate
    entry = Weights.open(second.output_directory).manifest.networks["stage2"]
    assert set(entry.patients.split()) == {"other", *initial.get_training_patients()}
    assert entry.training["continued_from"]["schedule"]["seed"] == 3
    with pytest.raises(WeightsError, match=r"other settings \(initial_checksum\)"):
        train(replace(second, initial_weights=None), ["stage2"], NO_PROGRESS)
    wider = replace(second, output_directory=tmp_path / "wider", recipe=RECIPES["cpu"])
    with pytest.raises(WeightsError, match="another architecture"):
        train(wider, ["stage2"], NO_PROGRESS)


def test_continued_segmenter_reinitializes_dead_channels(data_directory, tmp_path):
    train(Run(data_directory, tmp_path, SMALL, CPU, steps=1), ["stage2"], NO_PROGRESS)
    state = safetensors.torch.load_file(tmp_path / "stage2.safetensors")
    state["encoder.1.1.1.weight"][:2] = 0.02
    state["encoder.1.1.1.bias"][:2] = torch.tensor([-0.1, -0.01])
    content = safetensors.torch.save(state)
    weights = Weights.open(tmp_path).write_files({"stage2.safetensors": content})
    initial = InitialNetwork.from_weights(weights, "stage2", None, SMALL.stage2).state
    assert initial["encoder.1.1.1.weight"][:2].tolist() == pytest.approx([1, 0.02])
    assert initial["encoder.1.1.1.bias"][:2].tolist() == pytest.approx([0, -0.01])

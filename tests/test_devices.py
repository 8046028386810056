import pytest
import torch

from prostate_demo import devices


def test_predict_halves_batch_on_mps_out_of_memory_error(monkeypatch):
    monkeypatch.setattr(devices, "CPU_BATCH_SIZE", 8)
    batch_sizes = []

    def run_network(batch):
        batch_sizes.append(len(batch))
        if len(batch) > 2:
            raise RuntimeError("MPS backend out of memory (MPS allocated: 9.01 GB, ...)")
        return 2 * batch

    assert devices.predict(run_network, torch.arange(8.0)).tolist() == list(range(0, 16, 2))
    assert batch_sizes == [8, 4, 2, 2, 2, 2]
    with pytest.raises(RuntimeError, match="shape"):
        devices.predict(lambda batch: batch.view(3), torch.arange(8.0))


def test_members_share_passes_and_odd_passes_are_mirrored_back():
    ramp = torch.tensor([0.0, 1.0])
    members = [lambda batch, offset=offset: batch + offset + ramp for offset in (10, 20, 30)]
    outputs = devices.predict_with_flip_tta(members, torch.tensor([[0.0, 5.0]] * 4))
    assert outputs.tolist() == [[10, 16], [21, 25], [30, 36], [11, 15]]


def test_run_in_parallel_keeps_order_and_gives_each_job_one_thread():
    thread_count = torch.get_num_threads()
    jobs = [lambda index=index: (index, torch.get_num_threads()) for index in range(5)]
    assert devices.run_in_parallel(jobs) == [(index, 1) for index in range(5)]
    assert torch.get_num_threads() == thread_count

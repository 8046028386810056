"""Device selection, and batched inference on the selected device."""

import operator
import os
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cache

import torch
from torch import Tensor

from prostate_demo.errors import ProstateDemoError
from prostate_demo.threads import disable_openmp_threads

CPU_BATCH_SIZE = 2  # small enough for the activations to stay in the processor's cache
MMAP_THRESHOLD_BYTES = 31 << 20  # just below glibc's maximum

type Network = Callable[[Tensor], Tensor]


def choose_device(name: str = "auto") -> torch.device:
    """Return the named device. "auto" is CUDA or MPS where available, and otherwise the CPU.

    Raises:
        ProstateDemoError: If this machine has no such device.
    """
    available = {"cuda": torch.cuda.is_available(), "mps": torch.mps.is_available(), "cpu": True}
    if name == "auto":
        name = next(kind for kind, is_available in available.items() if is_available)
    if not available.get(name):
        raise ProstateDemoError(f"This machine has no {name} device: choose auto or cpu.")
    # torchrun starts one process for each GPU of a machine.
    return torch.device(f"cuda:{os.environ.get('LOCAL_RANK', '0')}" if name == "cuda" else name)


def has_bfloat16() -> bool:
    """Return whether the CPU has bfloat16 instructions. Emulation is far slower than float32."""
    return bool(torch.cpu.get_capabilities().get("avx512_bf16"))


def raise_mmap_threshold() -> None:
    """Make glibc reuse freed activations, instead of page-faulting on new memory in each layer.

    Freeing a mapped block raises its mmap and trim thresholds to that size: see mallopt(3).
    """
    torch.empty(MMAP_THRESHOLD_BYTES, dtype=torch.uint8)


def run_in_parallel[Result](jobs: Sequence[Callable[[], Result]]) -> list[Result]:
    """Run each job on one core, with up to `torch.get_num_threads()` jobs at once.

    For our small tensors this is faster than sharing each operation among the cores.
    """
    if min(worker_count := torch.get_num_threads(), len(jobs)) < 2:
        return [job() for job in jobs]
    return list(_get_pool(worker_count, os.getpid()).map(operator.call, jobs))


@cache
def _get_pool(worker_count: int, _process_id: int) -> ThreadPoolExecutor:
    """Permanent threads reuse their memory. A forked process inherits none, so it gets new ones."""

    def initialize_thread() -> None:
        torch.get_num_threads()  # torch's first call in a thread would override the limit
        disable_openmp_threads()

    return ThreadPoolExecutor(worker_count, "pass", initialize_thread)


@torch.inference_mode()
def predict(network: Network, inputs: Tensor) -> Tensor:
    """Return float32 outputs on the inputs' device, halving the batch when memory runs out."""
    batch_size = CPU_BATCH_SIZE if inputs.is_cpu else len(inputs)
    while True:
        try:
            with torch.autocast(inputs.device.type, enabled=inputs.is_cuda):
                return torch.cat([network(batch).float() for batch in inputs.split(batch_size)])
        except RuntimeError as error:
            # CUDA raises a subclass for this; MPS raises a plain RuntimeError.
            is_out_of_memory = isinstance(error, torch.OutOfMemoryError)
            if batch_size == 1 or not (is_out_of_memory or "out of memory" in str(error)):
                raise
            batch_size //= 2


def predict_with_flip_tta(networks: Sequence[Network], inputs: Tensor) -> Tensor:
    """Share passes among ensemble members, with every odd pass mirrored left to right.

    Pass i runs `inputs[i]` through member `i % len(networks)`. Outputs are mirrored back.
    """
    passes = inputs.clone()
    passes[1::2] = inputs[1::2].flip(-1)
    member_count = min(len(networks), len(inputs))
    by_member = [predict(networks[i], passes[i::member_count]) for i in range(member_count)]
    outputs = torch.stack(
        [by_member[i % member_count][i // member_count] for i in range(len(inputs))]
    )
    outputs[1::2] = outputs[1::2].flip(-1)
    return outputs

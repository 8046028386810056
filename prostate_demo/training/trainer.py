"""The training loop. Every step is seeded, so a resumed run equals an uninterrupted one."""

import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Protocol

import torch
from rich.progress import Progress
from torch import Tensor, nn
from torch.optim.lr_scheduler import LambdaLR
from torch.optim.swa_utils import update_bn

from prostate_demo import distributed
from prostate_demo.devices import has_bfloat16
from prostate_demo.errors import WeightsError
from prostate_demo.training.checkpoint import RunDescription, load_checkpoint, save_checkpoint
from prostate_demo.training.objectives import build_untrained_network, compute_loss
from prostate_demo.training.randomness import BatchRandom

CHECKPOINT_INTERVAL_SECONDS = 30.0
CUDA_GRAPH_WARMUP_STEPS = 3  # lets cuDNN select its kernels before the capture
CUDA_CHUNK_EXAMPLES = 128  # generated at once, to amortize the augmentation's kernel launches
BATCH_NORM_EXAMPLES = 320
LOSS_REPORT_STEPS = 500  # reading the loss synchronizes with the device


class Sampler(Protocol):
    def sample(self, random: BatchRandom) -> tuple[Tensor, Tensor]:
        """Return `random.count` inputs and their targets."""


@dataclass(frozen=True, slots=True)
class Job:
    """One network to train. `fold` selects the random stream, so ensemble members differ."""

    name: str
    description: RunDescription
    sampler: Sampler
    checkpoint_path: Path
    fold: int = 0
    initial_state: Mapping[str, Tensor] | None = None


class Trainer:
    """Trains one job, resuming from its checkpoint if that exists.

    Raises:
        WeightsError: If the checkpoint is damaged, belongs to another run, or differs between
            the processes of a distributed run.
    """

    def __init__(self, job: Job, device: torch.device) -> None:
        self.job, self.device, self.schedule = job, device, job.description.recipe.schedule
        self._seed: tuple[int, ...] = (self.schedule.seed, job.fold)
        if checksum := job.description.initial_checksum:  # or it would repeat the earlier examples
            self._seed += (int(checksum[:8], 16),)
        torch.manual_seed(hash(self._seed) % 2**32)
        self.network = build_untrained_network(job.description.recipe).to(device).train()
        if job.initial_state:
            self.network.load_state_dict(job.initial_state)
        self._parameters = list(self.network.parameters())
        self._optimizer = torch.optim.Adam(
            self._parameters,
            lr=self.schedule.learning_rate,
            weight_decay=self.schedule.weight_decay,
            decoupled_weight_decay=self.schedule.optimizer == "adamw",
            fused=device.type == "cuda",
        )
        self.step_count = first_step = (
            load_checkpoint(job.checkpoint_path, job.description, self.network, self._optimizer)
            if job.checkpoint_path.exists()
            else 0
        )
        if len(steps := set(distributed.all_gather_objects(first_step))) > 1:
            raise WeightsError(
                f"The processes read steps {sorted(steps)} from {job.checkpoint_path}: "
                "put the output directory on a shared disk."
            )
        self._scheduler = LambdaLR(
            self._optimizer, lambda step: self.schedule.compute_rate_factor(first_step + step)
        )
        self.mean_loss, self._step = (torch.zeros((), device=device) for _ in range(2))
        self._dropout_generator = torch.Generator(device)
        self._graph: torch.cuda.CUDAGraph | None = None
        self._static_tensors: list[Tensor] = []
        # On its own stream, a small network overlaps with the others instead of idling the GPU.
        self._stream = torch.cuda.Stream() if device.type == "cuda" else None

    def run_steps(self) -> Iterator[None]:
        """Train to the end of the schedule, yielding after each step."""
        batch_count = self.job.description.batch_count
        indices = range(distributed.get_rank(), batch_count, distributed.get_world_size())
        streams = [self._iterate_batches(index, self.step_count) for index in indices]
        saved_at = time.monotonic()
        while self.step_count < self.schedule.steps:
            with torch.cuda.stream(self._stream) if self._stream else nullcontext():
                for index, batches in zip(indices, streams, strict=True):
                    self._accumulate_gradient(*next(batches), index)
                self._update_parameters()
                is_due = time.monotonic() - saved_at > CHECKPOINT_INTERVAL_SECONDS
                if is_due or self.step_count == self.schedule.steps:
                    self._save()
                    saved_at = time.monotonic()
            yield

    def finalize(self) -> nn.Module:
        """Recompute batch norm statistics, which otherwise reflect only the last few batches."""
        self._graph, self._static_tensors = None, []
        batch_count = min(BATCH_NORM_EXAMPLES // self.schedule.batch, self.schedule.steps)
        torch.manual_seed(self.schedule.seed)  # for dropout
        update_bn(islice(self._iterate_batches(0, 0), batch_count), self.network)
        return self.network.eval()

    def _iterate_batches(self, index: int, first_step: int) -> Iterator[tuple[Tensor, Tensor]]:
        """Yield batch `index` of each step. It is independent of the process and the network."""
        size = self.schedule.batch
        chunk_steps = max(CUDA_CHUNK_EXAMPLES // size, 1) if self._stream else 1
        chunk, skipped_count = divmod(first_step, chunk_steps)
        while True:
            random = BatchRandom((*self._seed, chunk, index), chunk_steps * size, self.device)
            inputs, targets = self.job.sampler.sample(random)
            batches = zip(inputs.split(size), targets.split(size), strict=True)
            yield from islice(batches, skipped_count, None)
            chunk, skipped_count = chunk + 1, 0

    def _accumulate_gradient(self, inputs: Tensor, targets: Tensor, index: int) -> None:
        if self._stream and not self._graph:
            self._capture_graph(inputs, targets)
        self._dropout_generator.manual_seed(hash((*self._seed, self.step_count, index)) % 2**32)
        self._step.fill_(self.step_count)
        if self._graph:
            static_inputs, static_targets, loss = self._static_tensors
            static_inputs.copy_(inputs)
            static_targets.copy_(targets)
            self._graph.replay()
        else:
            loss = self._run_backward(inputs, targets)
        self.mean_loss.lerp_(loss, 1 / min(self._scheduler.last_epoch + 1, 100))

    def _capture_graph(self, inputs: Tensor, targets: Tensor) -> None:
        """Record forward and backward passes, whose kernels take longer to launch than to run."""
        inputs, targets = inputs.clone(), targets.clone()
        for _ in range(CUDA_GRAPH_WARMUP_STEPS):
            self._run_backward(inputs, targets)
        self._graph = torch.cuda.CUDAGraph()
        self._graph.register_generator_state(self._dropout_generator)
        with torch.cuda.graph(self._graph, stream=self._stream):
            self._static_tensors = [inputs, targets, self._run_backward(inputs, targets)]
        self._optimizer.zero_grad(set_to_none=False)

    def _run_backward(self, inputs: Tensor, targets: Tensor) -> Tensor:
        use_bfloat16 = inputs.is_cuda or (inputs.is_cpu and has_bfloat16())
        with torch.autocast(self.device.type, torch.bfloat16, use_bfloat16, cache_enabled=False):
            logits = self.network(inputs, self._dropout_generator)
        loss = compute_loss(self.job.description.recipe, logits.float(), targets, self._step)
        torch.autograd.backward(loss / self.job.description.batch_count)
        return loss.detach()

    def _update_parameters(self) -> None:
        distributed.all_reduce_sum(p.grad for p in self._parameters if p.grad is not None)
        if self.schedule.optimizer == "adamw":
            nn.utils.clip_grad_norm_(self._parameters, 1.0)
        self._optimizer.step()
        self._scheduler.step()
        self._optimizer.zero_grad(set_to_none=False)  # the graph accumulates into these tensors
        self.step_count += 1

    def _save(self) -> None:
        if distributed.get_rank() == 0:
            job = self.job
            save_checkpoint(
                job.checkpoint_path, job.description, self.network, self._optimizer, self.step_count
            )


def train_jobs(jobs: Sequence[Job], device: torch.device, progress: Progress) -> list[nn.Module]:
    """Train `jobs` in round-robin order, and return their networks in evaluation mode."""
    if device.type == "cuda":
        torch.cuda.set_device(device)
        torch.backends.cudnn.benchmark = True
    trainers = [Trainer(job, device) for job in jobs]
    _synchronize(device)
    bars = {
        trainer: progress.add_task(
            trainer.job.name, total=trainer.schedule.steps, completed=trainer.step_count, note=""
        )
        for trainer in trainers
    }
    running = {trainer: trainer.run_steps() for trainer in trainers}
    while running:
        for trainer, steps in list(running.items()):
            if next(steps, StopIteration) is StopIteration:
                del running[trainer]
            progress.update(bars[trainer], completed=trainer.step_count)
            if not trainer.mean_loss.is_cuda or trainer.step_count % LOSS_REPORT_STEPS == 0:
                progress.update(bars[trainer], note=f"loss {trainer.mean_loss.item():.4f}")
    _synchronize(device)
    return [trainer.finalize() for trainer in trainers]


def _synchronize(device: torch.device) -> None:
    """Order the default stream's work with the trainers' streams."""
    if device.type == "cuda":
        torch.cuda.synchronize()

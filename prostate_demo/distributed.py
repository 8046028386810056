"""Collectives for torchrun. Without it, `WORLD_SIZE` is 1 and they are no-ops."""

import os
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, distributed


def get_rank() -> int:
    return int(os.environ.get("RANK", "0"))


def get_world_size() -> int:
    return int(os.environ.get("WORLD_SIZE", "1"))


def all_gather_objects[Item](local_item: Item) -> list[Item]:
    """Every process's item, in order of rank."""
    if not _ensure_process_group():
        return [local_item]
    items: list[Any] = [None] * get_world_size()
    distributed.all_gather_object(items, local_item)
    return items


def all_reduce_sum(tensors: Iterable[Tensor]) -> None:
    """Replace each tensor with its sum over the processes."""
    if _ensure_process_group():
        for work in [distributed.all_reduce(tensor, async_op=True) for tensor in tensors]:
            work.wait()


def destroy_process_group() -> None:
    if distributed.is_available() and distributed.is_initialized():
        distributed.destroy_process_group()


def _ensure_process_group() -> bool:
    if get_world_size() > 1 and not distributed.is_initialized():
        distributed.init_process_group("cpu:gloo,cuda:nccl" if _has_nccl() else "gloo")
    return get_world_size() > 1


def _has_nccl() -> bool:
    return distributed.is_nccl_available() and torch.cuda.is_available()

"""Shares one trainer's batches among several processes, one for each GPU (DDP).

Lightning's launchers would run the whole pipeline task again, or pickle the trainer. Here this
process is rank 0, and each worker process builds its trainer for itself.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, contextmanager
from datetime import timedelta
from functools import partial
from unittest.mock import patch

import torch
from torch import distributed

_TIMEOUT = timedelta(minutes=10)


@contextmanager
def process_group(size: int, *, cuda: bool, helper: Callable[[], None]) -> Iterator[None]:
    """While this process trains, `size` - 1 others call `helper`, which must be picklable."""
    if size == 1:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        join = partial(_join, f"file://{folder}/rendezvous", size, cuda, torch.get_num_threads())
        spawn = multiprocessing.get_context("spawn")
        processes = [
            spawn.Process(target=_work, args=(join, rank, helper), daemon=True)
            for rank in range(1, size)
        ]
        for process in processes:
            process.start()
        try:
            with join(0):
                yield
        finally:
            for process in processes:
                process.kill()
                process.join()


def rank_and_world_size() -> tuple[int, int]:
    if not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


def _work(join: partial[AbstractContextManager[None]], rank: int, work: Callable[[], None]) -> None:
    with join(rank):
        work()


@contextmanager
def _join(address: str, size: int, cuda: bool, threads: int, rank: int) -> Iterator[None]:
    # LOCAL_RANK tells Lightning that the processes exist. All are on this machine.
    variables = {"LOCAL_RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
    with patch.dict(os.environ, variables):
        if cuda:
            torch.cuda.set_device(rank)
        torch.set_num_threads(max(1, threads // size))
        distributed.init_process_group("nccl" if cuda else "gloo", address, _TIMEOUT, size, rank)
        try:
            yield
        finally:
            distributed.destroy_process_group()
            torch.set_num_threads(threads)

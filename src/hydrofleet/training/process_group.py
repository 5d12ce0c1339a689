"""Sharing one learner's steps among processes, one for each GPU (DDP).

Lightning's own launchers would run the whole pipeline task again, or pickle the learner. Here
each helper builds its own from a description, and this process leads.
"""

import multiprocessing
import os
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import timedelta
from unittest.mock import patch

import torch
from torch import distributed

_PATIENCE = timedelta(minutes=10)


@contextmanager
def process_group(size: int, *, cuda: bool, helper: Callable[[], None]) -> Iterator[None]:
    """While this process fits a learner, `size` - 1 others call `helper`, which must pickle."""
    if size == 1:
        yield
        return
    with tempfile.TemporaryDirectory() as folder:
        meeting = _Meeting(f"file://{folder}/meeting", size, cuda, torch.get_num_threads())
        spawn = multiprocessing.get_context("spawn")
        helpers = [
            spawn.Process(target=meeting.help, args=(rank, helper), daemon=True)
            for rank in range(1, size)
        ]
        for own in helpers:
            own.start()
        try:
            with meeting.joined(0):
                yield
        finally:
            for own in helpers:
                own.kill()
                own.join()


def rank_and_world_size() -> tuple[int, int]:
    """This process's rank, and the team's size."""
    if not distributed.is_initialized():
        return 0, 1
    return distributed.get_rank(), distributed.get_world_size()


@dataclass(frozen=True)
class _Meeting:
    address: str
    size: int
    cuda: bool
    threads: int

    def help(self, rank: int, helper: Callable[[], None]) -> None:
        with self.joined(rank):
            helper()

    @contextmanager
    def joined(self, rank: int) -> Iterator[None]:
        # LOCAL_RANK tells Lightning that the processes exist. All are on this machine.
        here = {"LOCAL_RANK": str(rank), "GLOO_SOCKET_IFNAME": "lo", "NCCL_SOCKET_IFNAME": "lo"}
        with patch.dict(os.environ, here):
            if self.cuda:
                torch.cuda.set_device(rank)
            torch.set_num_threads(max(1, self.threads // self.size))
            distributed.init_process_group(
                "nccl" if self.cuda else "gloo", self.address, _PATIENCE, self.size, rank
            )
            try:
                yield
            finally:
                distributed.destroy_process_group()
                torch.set_num_threads(self.threads)

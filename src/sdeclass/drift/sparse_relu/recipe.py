"""The training recipe of appendix B.1: stop early on half of the paths, then refit on all."""

from collections.abc import Iterator
from concurrent.futures import CancelledError, ThreadPoolExecutor
from dataclasses import dataclass
from itertools import islice
from threading import Event
from typing import NamedTuple

import numpy as np

from sdeclass.drift.sparse_relu import kernel
from sdeclass.drift.sparse_relu.network import Array, initial_parameters
from sdeclass.progress import track

ROWS_PER_BLOCK = 2**14


class Settings(NamedTuple):
    """The recipe's settings, as `SparseReluDrift` documents them."""

    rule: kernel.Rule
    batch_size: int
    validation_fraction: float
    patience: int
    max_epochs: int
    refit: str
    refit_factor: int


class Trained(NamedTuple):
    """A trained network and the story of its training; or `(K, d, ...)` arrays of them."""

    parameters: Array
    at_best: Array
    """Where the refit stood after the number of epochs that `refit="best"` asks for."""
    best_epoch: Array
    stop_epoch: Array
    n_updates: Array


def train_networks(
    tables: list[tuple[np.ndarray, np.ndarray]],
    settings: Settings,
    rng: np.random.Generator,
    n_threads: int,
    verbose: bool,
) -> Trained:
    """Train one network per class and coordinate, each from a random stream of its own.

    The networks are too small to share out within an update, so each thread takes whole ones.
    """
    n_dims, cancelled = settings.rule.widths[0], Event()
    trainers = [
        Trainer(*table, coordinate, settings, stream, cancelled)
        for table in tables
        for coordinate, stream in enumerate(rng.spawn(n_dims))
    ]
    with ThreadPoolExecutor(n_threads) as pool:
        try:
            results = pool.map(Trainer.run, trainers)
            trained = list(track(results, "Training networks", total=len(trainers), show=verbose))
        finally:
            cancelled.set()
    fields = map(np.array, zip(*trained, strict=True))
    return Trained(*(f.reshape(len(tables), n_dims, *f.shape[1:]) for f in fields))


@dataclass
class Trainer:
    """Trains the network of one class and one coordinate.

    `table` holds the class's steps as the rows of a `kernel.Block`, and `lengths` counts those
    of each path. Setting `cancelled` ends the training at the next block.
    """

    table: np.ndarray
    lengths: np.ndarray
    coordinate: int
    settings: Settings
    rng: np.random.Generator
    cancelled: Event
    n_updates: int = 0

    def run(self) -> Trained:
        """Choose the number of epochs on held-out paths, then train afresh on every step."""
        # A stream of its own makes the refit independent of when the search stopped.
        search_rng, refit_rng = self.rng.spawn(2)
        best, stop = self.search(search_rng)
        factor = self.settings.refit_factor
        refit = self.epochs(np.arange(len(self.table)), refit_rng)
        last = at_best = next(islice(refit, factor * best - 1, None))
        if self.settings.refit == "stop" and stop > best:
            last = next(islice(refit, factor * (stop - best) - 1, None))
        return Trained(np.array(last), np.array(at_best), best, stop, self.n_updates)

    def search(self, rng: np.random.Generator) -> tuple[int, int]:
        """Return the epoch of least validation error, and the epoch at which training stopped."""
        training, validation = split(self.lengths, self.settings.validation_fraction, rng)
        least, best = np.inf, 1
        for epoch, parameters in enumerate(self.epochs(training, rng), start=1):
            if (error := self.error(parameters, validation)) < least:
                least, best = error, epoch
            if epoch - best >= self.settings.patience or epoch >= self.settings.max_epochs:
                break
        return best, epoch

    def epochs(self, rows: np.ndarray, rng: np.random.Generator) -> Iterator[Array]:
        """Train a fresh network on `rows` without end, yielding its parameters after each epoch."""
        rule = self.settings.rule
        state = kernel.start(initial_parameters(rule.widths, rng))
        while True:
            for block in self.blocks(rng.permutation(rows)):
                state = kernel.train(state, block, rule)
                state.parameters.block_until_ready()
                self.n_updates += block.n_batches()
            yield state.parameters

    def error(self, parameters: Array, rows: np.ndarray) -> float:
        widths = self.settings.rule.widths
        return sum(float(kernel.error(parameters, block, widths)) for block in self.blocks(rows))

    def blocks(self, rows: np.ndarray) -> Iterator[kernel.Block]:
        """Gather `rows` block by block. Blocks share a buffer: finish with one before the next."""
        size, width = self.settings.batch_size, self.table.shape[1]
        buffer = aligned_zeros((max(ROWS_PER_BLOCK // size, 1) * size, width))
        for first in range(0, len(rows), len(buffer)):
            if self.cancelled.is_set():
                raise CancelledError
            chosen = rows[first : first + len(buffer)]
            # With the default mode, NumPy would gather into a second buffer first.
            self.table.take(chosen, axis=0, out=buffer[: len(chosen)], mode="clip")
            yield kernel.Block(buffer.reshape(-1, size, width), len(chosen), self.coordinate)


def split(
    lengths: np.ndarray, fraction: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Return training and validation rows, keeping each path whole. A lone path is cut once."""
    n_paths = len(lengths)
    if n_paths == 1:
        rows = np.arange(lengths[0])
        cut = np.clip(round((1 - fraction) * len(rows)), 1, max(len(rows) - 1, 1))
        return rows[:cut], rows[cut:]
    n_held_out = np.clip(round(fraction * n_paths), 1, n_paths - 1)
    held_out = np.repeat(rng.permutation(n_paths) < n_held_out, lengths)
    return np.flatnonzero(~held_out), np.flatnonzero(held_out)


def aligned_zeros(shape: tuple[int, int]) -> np.ndarray:
    """Allocate on a 64-byte boundary, where JAX reads an array in place instead of copying it."""
    size = shape[0] * shape[1]
    memory = np.zeros(size + 16, np.float32)
    first = -memory.ctypes.data % 64 // memory.itemsize
    return memory[first : first + size].reshape(shape)

"""Futures on top of the C++ scheduler."""

import atexit
import os
import threading
import time
from collections.abc import Collection, Sequence
from concurrent.futures import Future, InvalidStateError
from contextlib import suppress
from functools import partial

import seqglass.engines.native._core as _core
from seqglass.checkpoints.checkpoint import Checkpoint
from seqglass.engines.datastore import Lookup
from seqglass.engines.native.cache import packed_weights
from seqglass.engines.protocol import OUT_OF_MEMORY, Hypothesis, Request
from seqglass.engines.threads import SharedThreads
from seqglass.errors import SeqglassError

KERNEL_VARIABLE = "SEQGLASS_KERNEL"
# Each hand-over of results takes a core from the engine and finds Python's caches cold. So while
# more sentences than this wait for each thread, results are gathered for a moment.
_BACKLOG, _GATHER_SECONDS = 100, 0.015


def choose_kernel() -> str:
    available = _core.kernels()
    kernel = os.environ.get(KERNEL_VARIABLE) or available[0]
    if kernel not in available:
        raise SeqglassError(
            f"{KERNEL_VARIABLE} is {kernel!r}, but this CPU runs only {', '.join(available)}."
        )
    return kernel


class NativeEngine:
    """The C++ engine on one checkpoint.

    With a `shortlist`, a sentence's output is limited to those tokens and its own. Without
    `screen`, every step computes the whole output layer.
    """

    def __init__(
        self,
        checkpoint: Checkpoint,
        threads: int,
        shortlist: Collection[int] | None = None,
        shared: SharedThreads | None = None,
        screen: bool = True,
    ) -> None:
        kernel = choose_kernel()
        self.config = checkpoint.config
        self.description = {
            "engine": "native",
            "precision": "int8",
            "device": "cpu",
            "threads": str(threads),
            "kernel": kernel,
        }
        allowed = [] if shortlist is None else [self.config.end_id, *shortlist]
        permits = (shared or SharedThreads()).permits.setdefault(threads, _core.Permits(threads))
        self._process = os.getpid()
        self._lock = threading.Lock()
        self._next_id = 0
        self._backlog = _BACKLOG * threads
        self._pending: dict[int, Future[list[Hypothesis]]] = {}
        self._collector = threading.Thread(target=self._collect, name="seqglass", daemon=True)
        try:
            data, index = packed_weights(checkpoint)
            if not screen:
                index = {name: at for name, at in index.items() if not name.startswith("screen.")}
            self._core = _core.Engine(self.config, data, index, kernel, threads, allowed, permits)
            self._collector.start()
        except ValueError as error:
            raise SeqglassError(f"Cannot run {checkpoint.name}: {error}.") from error
        except MemoryError as error:
            raise SeqglassError(f"There is not enough memory to load {checkpoint.name}.") from error
        except (OSError, RuntimeError) as error:  # no room for a mapping, or for a thread's stack
            raise SeqglassError(
                f"Cannot load {checkpoint.name} ({error}). Free memory, or use fewer --threads."
            ) from error
        atexit.register(self.close)  # The collector must leave C++ before the interpreter goes.

    def submit(self, requests: Sequence[Request]) -> list[Future[list[Hypothesis]]]:
        if os.getpid() != self._process:
            raise SeqglassError("A model does not survive fork(). Load it again in this process.")
        for request in requests:
            request.check(self.config)
        limits = [request.length_limit(self.config) for request in requests]
        futures: list[Future[list[Hypothesis]]] = [Future() for _ in requests]
        with self._lock:
            ids = range(self._next_id, self._next_id + len(requests))
            self._next_id = ids.stop
            for request_id, future in zip(ids, futures, strict=True):
                self._pending[request_id] = future
                future.add_done_callback(partial(self._forget, request_id))
        try:
            self._core.submit(ids.start, list(requests), limits)
        except Exception as error:
            for future in futures:
                future.cancel()
            said = (
                OUT_OF_MEMORY if isinstance(error, MemoryError) else f"Cannot translate: {error}."
            )
            raise SeqglassError(said) from error
        return futures

    def profile(self) -> dict[str, float]:
        """Seconds spent so far by operation, and the count of int8 "multiply_adds"."""
        return self._core.profile()

    def close(self) -> None:
        if os.getpid() != self._process:
            return
        self._core.close()
        for future in list(self._pending.values()):
            future.cancel()
        if threading.current_thread() is not self._collector:
            self._collector.join()
            atexit.unregister(self.close)

    def _forget(self, request_id: int, future: Future[list[Hypothesis]]) -> None:
        self._pending.pop(request_id, None)
        if future.cancelled():
            self._core.cancel(request_id)
            future.set_running_or_notify_cancel()  # wakes concurrent.futures.wait

    def _collect(self) -> None:
        """Hand the results to their futures until the engine is closed."""
        lost = False  # After a MemoryError results may be missing, so all that is unfinished fails.
        while True:
            try:
                if lost:
                    self._fail_pending()
                    lost = False
                if not (results := self._core.wait()):
                    return
                for result in results:
                    self._settle(*result)
                if len(self._pending) > self._backlog:
                    time.sleep(_GATHER_SECONDS)
            except MemoryError:
                lost = True

    def _settle(self, request_id: int, found: "list[_core.Found]", error: str) -> None:
        if (future := self._pending.get(request_id)) is None:
            return
        try:
            hypotheses = [self._hypothesis(fields) for fields in found]
        except ImportError as cause:  # as when there is no room left to load NumPy
            error = str(cause)
        with suppress(InvalidStateError):  # It was cancelled just now.
            if error:
                future.set_exception(SeqglassError(f"Translating failed: {error}"))
            else:
                future.set_result(hypotheses)

    def _fail_pending(self) -> None:
        for request_id, future in self._pending.copy().items():
            self._core.cancel(request_id)
            with suppress(InvalidStateError):
                future.set_exception(SeqglassError(OUT_OF_MEMORY))

    def _hypothesis(self, found: "_core.Found") -> Hypothesis:
        tokens, log_probs, score, stop, attention, states, lookups = found
        alignment = None
        if attention:
            import numpy as np  # Only now, so that plain translations start sooner.

            from seqglass.engines.alignment import align

            shape = len(tokens), self.config.decoder_layers, self.config.heads, -1
            weights = np.frombuffer(attention, np.float32).reshape(shape).transpose(1, 2, 0, 3)
            alignment = align(weights).shares.tolist()
        looked_up = list(map(Lookup._make, lookups)) if lookups else ()
        return Hypothesis(tokens, log_probs, score, stop, alignment, states, looked_up)

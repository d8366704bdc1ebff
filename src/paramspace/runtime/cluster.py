"""The executor for Dask distributed. Workers need the same paramspace, and no user files."""

import hashlib
import math
import pickle
import threading
import time
from collections import Counter
from concurrent.futures import Future
from functools import lru_cache, partial
from typing import TYPE_CHECKING, Any
from weakref import WeakKeyDictionary

from paramspace.core.errors import SpecError
from paramspace.engine.accelerators import get_platform
from paramspace.engine.devices import find_devices
from paramspace.runtime.executors import JobFunction, SharedState
from paramspace.runtime.serialization import serialize_with_user_code
from paramspace.version import REVISION, __version__

if TYPE_CHECKING:
    import distributed

WORKER_COUNT_REFRESH_SECONDS = 2.0

_state_lock = threading.Lock()


def connect_client(address: str) -> "distributed.Client":
    try:
        from distributed import Client
    except ImportError:
        raise SpecError(
            "a cluster needs Dask; install paramspace with the extra [cluster]."
        ) from None
    try:
        return Client(address, timeout=15, set_as_default=False)
    except (OSError, ValueError) as error:
        raise SpecError(f"no Dask scheduler answers at {address}: {error}") from None


@lru_cache(8)
def _load_state(payload: bytes) -> Any:
    return pickle.loads(payload)()


def _run_job[State, Job, Output](
    function: JobFunction[State, Job, Output],
    payload: bytes,
    client_release: tuple[str, int],
    job: Job,
    device_kind: str,
) -> Output:
    if client_release != (__version__, REVISION):
        raise SpecError(
            f"a worker has paramspace {__version__}; install {client_release[0]} on all workers."
        )
    with _state_lock:
        state = _load_state(payload)
    return function(state, job, find_devices(device_kind)[0])


def _return_value[State](value: State) -> State:
    return value


def _get_platforms(device_kind: str) -> tuple[str, str]:
    """Return the kind of a worker's device, and the platform of its programs."""
    device = find_devices(device_kind)[0]
    return device.platform, get_platform(device)


class DaskExecutor:
    job_seconds = 2.0

    def __init__(self, client: "distributed.Client", device_kind: str) -> None:
        self._client = client
        # Tiles are sized for one kind of device, so every worker must use the first worker's.
        platforms = client.submit(_get_platforms, device_kind, pure=False).result()
        self._device_kind, self.platform = platforms
        self._payloads = WeakKeyDictionary[SharedState[Any], "distributed.Future"]()
        self._thread_counts, self._counted_at = dict[str, int](), -math.inf
        self._assignments: list[tuple[str | None, Future[Any]]] = []  # unfinished, with addresses

    def _get_thread_counts(self) -> dict[str, int]:
        """Return each worker's number of threads, by its address."""
        if time.monotonic() - self._counted_at > WORKER_COUNT_REFRESH_SECONDS:
            self._thread_counts, self._counted_at = self._client.nthreads(), time.monotonic()
        return self._thread_counts

    def count_workers(self) -> int:
        return max(sum(self._get_thread_counts().values()), 1)

    def _choose_worker(self) -> str | None:
        """Return the address of the worker with the fewest unfinished jobs for each thread.

        Dask would give every job to a worker that has the state, and rebalance only long jobs.
        """
        self._assignments = [pair for pair in self._assignments if not pair[1].done()]
        job_counts = Counter(address for address, _ in self._assignments)
        threads = self._get_thread_counts()
        return min(
            threads, key=lambda address: job_counts[address] / threads[address], default=None
        )

    def _send_state[State](self, state: SharedState[State]) -> "distributed.Future":
        if state not in self._payloads:
            payload = serialize_with_user_code(
                state.rebuild or partial(_return_value, state.value), state.classes
            )
            # A task, not scattered data, so that the scheduler can resend it when a worker dies.
            key = f"state-{hashlib.sha256(payload).hexdigest()}"
            self._payloads[state] = self._client.submit(bytes, payload, key=key)
        return self._payloads[state]

    def submit[State, Job, Output](
        self, function: JobFunction[State, Job, Output], state: SharedState[State], job: Job
    ) -> Future[Output]:
        release = __version__, REVISION
        payload, address = self._send_state(state), self._choose_worker()
        # A preference only: the job moves if its worker dies, or if another becomes idle.
        executor = self._client.get_executor(
            pure=False, workers=address, allow_other_workers=address is not None
        )
        future = executor.submit(_run_job, function, payload, release, job, self._device_kind)
        self._assignments.append((address, future))
        return future

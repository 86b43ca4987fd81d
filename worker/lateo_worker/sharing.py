"""Runners that share a big job's rounds between workers.

Parts are closures, so a helper reaches them by running the same fit, taking the results of earlier rounds
from the file store. The owner takes slices too, redoes any that a helper drops, and alone finishes the job.
"""

import pickle
import time
from collections.abc import Callable
from itertools import pairwise
from typing import Any, TypeVar

from lateo.em.runner import Runner, spread
from lateo.errors import Cancelled
from lateo_store import litter, slices
from lateo_store.results import job_folder
from lateo_store.roster import Worker
from lateo_store.store import Store
from lateo_worker.run import Run

T = TypeVar("T")

# A slice costs several milliseconds to take and store.
_SLICE_SECONDS = 0.05
_SLICES_A_THREAD = 12
# Waiting polls less often as the job grows old, which adds at most this share to its time.
_POLL_SHARE = 0.002


def _cut(count: int, pieces: int) -> list[range]:
    """Slices that shrink to a single part or so, which keeps the wait for the last one short."""
    edges = [count - left - (count - pieces) * left**2 // pieces**2 for left in range(pieces, -1, -1)]
    return [range(start, stop) for start, stop in pairwise(edges)]


class _Sharing(Runner):
    def __init__(self, store: Store, worker: Worker, run: Run) -> None:
        super().__init__(store.settings.threads, run.watch)
        self._store = store
        self._worker = worker
        self._run = run
        self._folder = f"{job_folder(run.job_id)}/{run.claim_id}-parts"
        self._round = 0

    def run_parts(self, activity: str, part: Callable[[int], T], count: int, seconds: float) -> list[T]:
        self._round += 1
        worth_sharing = seconds >= self._store.settings.shared_round_seconds
        if worth_sharing and (results := self._share(activity, part, count, seconds)) is not None:
            return results
        return super().run_parts(activity, part, count, seconds)

    def _share(self, activity: str, part: Callable[[int], T], count: int, seconds: float) -> list[T] | None:
        """The round's results, or None if it is to be run here alone."""
        raise NotImplementedError

    def _ask(self, action: Callable[..., T], *arguments: object) -> T:
        return self._run.patiently(action, self._store, self._run.claim_id, *arguments)

    def _take_slices(self, work: Callable[[int], None], count: int) -> None:
        def take_until_none(_: int) -> None:
            while (position := self._ask(slices.take, self._round, self._worker)) is not None:
                self._run.check()
                work(position)

        spread(take_until_none, min(self.threads, count))

    def _save(self, name: str, pickled: bytes) -> None:
        self._run.patiently(self._store.files.put_bytes, f"{self._folder}/{name}", pickled)

    def _load(self, name: str) -> list[Any]:
        with self._run.patiently(self._store.files.open, f"{self._folder}/{name}") as file:
            return list(pickle.load(file))

    def _pause(self) -> None:
        self._run.check()
        time.sleep(min(max(self._run.seconds * _POLL_SHARE, 0.005), 0.25))


class Owner(_Sharing):
    _last_shared: tuple[int, bytes] | None = None
    _announced = False

    def close(self) -> None:
        if self._announced:
            self._run.patiently(litter.abandon, self._store, self._folder)

    def _share(self, activity: str, part: Callable[[int], T], count: int, seconds: float) -> list[T] | None:
        if not (peers := self._run.patiently(slices.count_peers, self._store, self._worker)):
            return None
        wanted = _SLICES_A_THREAD * self.threads * (peers + 1)
        cuts = _cut(count, min(count, wanted, 2 + int(seconds / _SLICE_SECONDS)))
        self._open(len(cuts))
        done: dict[int, list[T]] = {}

        def work(position: int) -> None:
            done[position] = [part(index) for index in cuts[position]]
            self.report(activity, cuts[position].start, cuts[-1].stop)

        self._take_slices(work, len(cuts))
        while missing := set(range(len(cuts))) - done.keys():
            stored, in_hand = self._ask(slices.survey, self._round)
            for position in missing & stored:
                done[position] = self._load(f"{self._round}-{position}")
            if dropped := sorted(missing - stored - in_hand):
                spread(lambda index: work(dropped[index]), len(dropped))
            elif missing & in_hand:
                self._pause()
        results = [result for position in range(len(cuts)) for result in done[position]]
        # Pickled now, before the fit can change them, but stored only if a later round needs helpers.
        self._last_shared = self._round, pickle.dumps(results)
        return results

    def _open(self, count: int) -> None:
        if not self._announced:
            self._run.patiently(litter.announce, self._store, self._folder)
            self._announced = True
        if self._last_shared is not None:
            self._save(str(self._last_shared[0]), self._last_shared[1])
        self._ask(slices.open_round, self._round, count)
        self._store.doorbell.ring(self._worker.lane)


class Helper(_Sharing):
    def _share(self, activity: str, part: Callable[[int], T], count: int, seconds: float) -> list[T] | None:
        def work(position: int) -> None:
            self._save(f"{self._round}-{position}", pickle.dumps([part(index) for index in cuts[position]]))
            self._ask(slices.mark_stored, self._round, position)

        if (pieces := self._opened_from(self._round).get(self._round)) is None:
            return None
        cuts = _cut(count, pieces)
        self._take_slices(work, len(cuts))
        # The owner would wait for ever for a slice that this worker dropped on an earlier visit.
        self._ask(slices.disown, self._round, self._worker)
        # Staying for the next round saves reading the input again.
        self._opened_from(self._round + 1)
        return self._load(str(self._round))

    def _opened_from(self, round: int) -> dict[int, int]:
        """Wait until the owner has opened this round or a later one."""
        while max(opened := self._ask(slices.opened_rounds), default=0) < round:
            if not self._ask(slices.is_running):
                raise Cancelled
            self._pause()
        return opened

"""What a worker process does when it is woken: run jobs, one at a time, until none is left."""

import logging
import socket
import time
from contextlib import closing
from threading import Lock

import psutil

from lateo.em.runner import Runner, usable_cores
from lateo.errors import Cancelled, FitError, InputError
from lateo.kinds import get_kind
from lateo.kinds.engine import execute
from lateo.kinds.kind import Outcome
from lateo.records import Provenance
from lateo.request.wire import Problem
from lateo_store import leases, roster, slices
from lateo_store.errors import FileLost, FileStoreUnavailable
from lateo_store.file_store import Checkout
from lateo_store.ids import new_id
from lateo_store.inputs import Inputs
from lateo_store.results import Packed, pack
from lateo_store.settings import Lane
from lateo_store.store import Store
from lateo_worker.journal import this_build
from lateo_worker.run import Run, insistently
from lateo_worker.sharing import Helper, Owner
from lateo_worker.together import fit_together

# Past this, a group of tiny jobs is not so tiny: what is done is recorded and the rest handed back.
_GROUP_SECONDS = 0.5

log = logging.getLogger(__name__)


class Slot:
    def __init__(self, store: Store, lane: Lane, name: str) -> None:
        self.store = store
        fills_machine = (store.settings.threads or usable_cores()) >= usable_cores()
        cores = socket.gethostname() if fills_machine else name
        self.worker = roster.Worker(name, lane, cores, version=this_build())
        self.claim: leases.Claim | None = None
        self.run: Run | None = None
        self.busy = Lock()
        self.signing = Lock()
        """Held while this worker's claims or its place on the roster change."""
        self._process = psutil.Process()
        self._given_up: set[tuple[str, str]] = set()
        """The offers to help that ended in an error here."""

    def memory(self) -> int:
        return self._process.memory_info().rss

    def sign_in(self) -> None:
        with self.signing:
            roster.sign_in(self.store, self.worker)

    def drain(self) -> None:
        with self.busy:
            others_woken = False
            while True:
                with self.signing:
                    claim = self.claim = leases.claim(self.store, self.worker.lane, self.worker.name)
                if claim is None:
                    if self.worker.lane == "long" and self._help():
                        continue
                    return
                if claim.more_waiting and not others_woken:
                    self.store.doorbell.ring(self.worker.lane)
                    others_woken = True
                try:
                    self._run_claim(claim)
                finally:
                    self.claim = self.run = None

    def _run_claim(self, claim: leases.Claim) -> None:
        deadline, memory = time.monotonic() + _GROUP_SECONDS, self.memory()
        requests = insistently(leases.stored_requests, self.store, claim.job_ids)
        packed = fit_together(self.store, requests, deadline) if len(requests) > 1 else {}
        waiting = [request for request in reversed(requests) if request[0] not in packed]
        while waiting and (self.run is None or time.monotonic() < deadline):
            job_id, body, model = waiting.pop()
            self.run = Run(job_id, claim.id, memory)
            if result := self._run_job(self.run, body, model):
                packed[job_id] = result
        self.run = None
        if packed:
            for job_id in insistently(leases.succeed, self.store, claim.id, packed):
                log.info("Job succeeded", extra={"job_id": job_id, "worker": self.worker.name})
        if waiting:
            insistently(leases.hand_back, self.store, self.worker.name)

    def _run_job(self, run: Run, body: bytes, model: bytes | None) -> Packed | None:
        try:
            fitted = self._execute(run, self._runner(run), body, model)
            return run.patiently(lambda: pack(self.store, run.job_id, new_id(), *fitted))
        except Cancelled:
            return None
        except FileStoreUnavailable:
            # Deleting a job takes its folder from under it, which is no outage.
            if insistently(
                leases.postpone, self.store, run.claim_id, run.job_id, "waiting for the file store"
            ):
                log.exception("Job postponed: the file store is unavailable", extra={"job_id": run.job_id})
            return None
        except InputError as error:
            problem = Problem.of_input([error])
        except FitError as error:
            problem = Problem.of(422, "no_fit", str(error))
        except FileLost as error:
            problem = Problem.of(500, "file_lost", str(error))
        except MemoryError:
            problem = Problem.of(422, "memory_limit", "The job needs more memory than its worker has.")
        # A panic in polars is no Exception.
        except BaseException as error:
            log.exception("Job raised an unexpected error", extra={"job_id": run.job_id})
            detail = f"lateo itself failed ({type(error).__name__}). The worker's log says where."
            problem = Problem.of(500, "internal_error", detail)
        insistently(leases.fail, self.store, run.claim_id, run.job_id, problem)
        return None

    def _runner(self, run: Run) -> Runner:
        if self.worker.lane == "long":
            return Owner(self.store, self.worker, run)
        return Runner(self.store.settings.threads, run.watch)

    def _execute(
        self, run: Run, runner: Runner, body: bytes, model: bytes | None
    ) -> tuple[Outcome, Provenance]:
        run.runner = runner
        inputs = Inputs.load(body, model)
        with closing(Checkout(self.store.files)) as checkout:
            sources = inputs.sources(checkout, self.store.settings.max_decompressed_bytes)
            return execute(get_kind(inputs.request.kind), sources, inputs.request.options, runner)

    def _help(self) -> bool:
        """Run parts of another worker's job, if one is on offer."""
        offers = slices.offers(self.store, self.worker)
        self._given_up &= offers
        if (offer := min(offers - self._given_up, default=None)) is None:
            return False
        run = self.run = Run(*offer, self.memory(), helping=True)
        try:
            self.worker.helping = run.claim_id
            self.sign_in()
            self.store.doorbell.ring(self.worker.lane)
            log.info("Helping with a job", extra={"job_id": run.job_id, "worker": self.worker.name})
            for _, body, model in leases.stored_requests(self.store, [run.job_id]):
                self._execute(run, Helper(self.store, self.worker, run), body, model)
        except Cancelled:
            pass
        except BaseException:
            # The owner redoes what was dropped, and reports the error if it meets it too.
            log.warning("Stopped helping with a job", exc_info=True, extra={"job_id": run.job_id})
            self._given_up.add(offer)
        finally:
            self.run = self.worker.helping = None
            self.sign_in()
        return True

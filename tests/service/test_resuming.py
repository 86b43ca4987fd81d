"""Which parts a second attempt takes from the first, and which it must not."""

import pickle
import shutil
from contextlib import suppress
from pathlib import Path

import pytest

import lateo
from lateo.em.runner import spread
from lateo.errors import Cancelled
from lateo_store import jobs, keys, orphans, parts
from lateo_worker.journal import this_build
from lateo_worker.resuming import Resuming
from lateo_worker.run import Run
from tests.service.deployment import Deployment
from tests.service.jobs import CLARKE, Planted, Submitter, stored_files


class Job:
    """Runs a fit of nested rounds, and notes the innermost parts that it computes."""

    def __init__(self, folder):
        with Deployment(folder, lease_seconds=1e-9, threads=1) as self.lateo:
            self.lateo.prepare()
        self.store = self.lateo.store
        self.project = keys.caller_with_key(self.store.database, self.lateo.key).project_id
        self.id = Submitter(self.store, self.project, "").job(CLARKE)

    def attempt(self, stop_after=None, build="this"):
        runner = Resuming(self.store, run := Run(self.id, "claim", 0), build)
        computed, answer = [], None

        def leaf(name):
            if len(computed) == stop_after:
                raise Cancelled
            computed.append(name)
            return name

        def leaves(name, count):
            return runner.round("", lambda index: leaf(f"{name}{index}"), count, 1)

        def samples(_):
            return runner.round("", lambda index: leaves(f"fit{index}", 1) + leaves(f"boot{index}", 3), 2, 1)

        with runner.active(), suppress(Cancelled):
            answer = [leaves("first", 1), runner.round("", samples, 1, 1), leaves("last", 2)]
        run.journal.save()
        return answer, computed


@pytest.fixture
def job(tmp_path):
    return Job(tmp_path)


def test_wherever_a_fit_is_stopped_no_finished_part_is_redone(job):
    whole, everything = job.attempt(build="undisturbed")
    assert len(everything) == 11
    for stop in range(11):
        assert job.attempt(stop, f"build {stop}") == (None, everything[:stop])
        assert job.attempt(None, f"build {stop}") == (whole, everything[stop:])


def test_rounds_that_come_in_no_fixed_order_are_not_kept(job):
    runner = Resuming(job.store, run := Run(job.id, "claim", 0), "this")
    with runner.active():
        assert spread(lambda task: runner.round("", lambda _: task, 2, 1), 2) == [[0, 0], [1, 1]]
    run.journal.save()
    assert not stored_files(job.lateo)


def test_a_build_is_named_by_its_code(tmp_path, monkeypatch):
    shutil.copytree(Path(lateo.__file__).parent, tmp_path / "lateo", ignore=shutil.ignore_patterns("*.pyc"))
    installed = this_build()
    monkeypatch.setattr(lateo, "__file__", str(tmp_path / "lateo" / "__init__.py"))
    assert this_build.__wrapped__() == installed
    with (tmp_path / "lateo" / "em" / "runner.py").open("a") as source:
        source.write("# changed")
    assert this_build.__wrapped__() != installed


@pytest.mark.parametrize("mishap", ["replaced", "removed"])
def test_parts_that_were_changed_in_the_file_store_are_redone_and_never_run(job, mishap, tmp_path):
    undisturbed = job.attempt()
    [saved] = stored_files(job.lateo)
    saved.write_bytes(pickle.dumps(Planted(tmp_path / "ran"))) if mishap == "replaced" else saved.unlink()
    assert job.attempt() == undisturbed
    assert not (tmp_path / "ran").exists()


def test_parts_go_when_their_job_ends_even_if_they_are_saved_after_it_is_deleted(job):
    job.attempt(stop_after=3)
    parts.clear_ended(job.store)
    assert stored_files(job.lateo)
    jobs.cancel_job(job.store, job.project, job.id)
    parts.clear_ended(job.store)
    assert not stored_files(job.lateo)

    jobs.delete_job(job.store, job.project, job.id)
    job.attempt()
    orphans.collect(job.store)
    assert not stored_files(job.lateo)

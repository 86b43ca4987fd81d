"""Every kind gives the same numbers when another worker, or an earlier attempt, runs its parts."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress

import pytest
from hypothesis import given
from hypothesis import strategies as st
from polars.testing import assert_frame_equal
from pydantic import ValidationError
from sqlalchemy import select

from lateo import fit
from lateo.columns import to_frame
from lateo.errors import Cancelled
from lateo.kinds import all_kinds
from lateo.kinds.engine import execute
from lateo_store import jobs, keys, leases, roster, schema
from lateo_store.file_store import Checkout
from lateo_worker.resuming import Resuming
from lateo_worker.run import Run
from lateo_worker.sharing import Helper, Owner, _cut
from tests.service.deployment import Deployment, eventually
from tests.service.jobs import Submitter


class IdleOwner(Owner):
    """Leaves every slice to the helper, which could otherwise arrive too late for so small a job."""

    rounds_shared = 0

    def _take_slices(self, work, count):
        self.rounds_shared += 1
        unstored = select(schema.slices).where(~schema.slices.c.stored)
        eventually(lambda: not self._store.database.rows(unstored), seconds=200, pause=0.01)


@pytest.mark.parametrize(
    ("kind", "options"), [*((name, {}) for name in all_kinds()), ("association", {"window": 2})], ids=str
)
def test_neither_a_helper_nor_resuming_changes_a_number(kind, options, tmp_path, monkeypatch):
    monkeypatch.setattr("lateo.kinds.association.stretches._WINDOWS_A_STRETCH", 1)
    kind = all_kinds()[kind]
    options = kind.example.get("options", {}) | {"restarts": 4} | options
    with suppress(ValidationError):
        options |= kind.options.model_validate(options | {"bootstraps": 4}).model_dump(include={"bootstraps"})
    with Deployment(tmp_path, shared_round_seconds=0, short_job_seconds=0, threads=1) as lateo:
        lateo.prepare()
    store = lateo.store
    project = keys.caller_with_key(store.database, lateo.key).project_id
    request = {"kind": kind.name, "input": kind.example["input"], "options": options}
    job_id = Submitter(store, project, lateo.url).job(request)
    claim = leases.claim(store, "long", "owner")

    def runner(role, name):
        roster.sign_in(store, worker := roster.Worker(name, "long", name, helping=claim.id))
        return role(store, worker, Run(job_id, claim.id, 0))

    def run(runner):
        inputs = jobs.get_inputs(store, project, job_id)
        with suppress(Cancelled):
            return execute(
                kind, inputs.sources(Checkout(store.files), 1 << 30), inputs.request.options, runner
            )[0]

    owner = runner(IdleOwner, "owner")
    with ThreadPoolExecutor(1) as pool:
        helping = pool.submit(run, runner(Helper, "helper"))
        try:
            shared = run(owner)
        finally:
            jobs.cancel_job(store, project, job_id)
            helping.result()
    # Every part that can be kept is, and a second attempt takes them from the journal.
    store.settings.lease_seconds = 1e-9
    first, second = (Resuming(store, Run(job_id, claim.id, 0), "alone") for _ in range(2))
    run(first)
    first._journal.save()
    resumed = run(second)
    assert not second._journal._unsaved

    alone = fit(kind.name, kind.example["input"], **options)
    assert owner.rounds_shared > 0 or "bootstraps" not in options
    for outcome in (shared, resumed):
        assert (outcome.fit, outcome.history, outcome.warnings) == (alone.fit, alone.history, alone.warnings)
        for name, table in alone.tables.items():
            assert_frame_equal(to_frame(outcome.tables[name]), table, check_exact=True)


@given(st.integers(1, 5000), st.integers(1, 500))
def test_slices_cover_each_part_once_and_none_is_empty(count, pieces):
    cuts = _cut(count, pieces := min(count, pieces))
    assert len(cuts) == pieces
    assert all(cuts)
    assert [index for cut in cuts for index in cut] == list(range(count))

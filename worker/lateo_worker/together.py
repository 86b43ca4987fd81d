"""Fitting a claim's like jobs in one go, which spares each of them most of Python's overhead."""

import logging
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import closing

from pydantic_core import to_json

from lateo.em.runner import Runner
from lateo.errors import Cancelled, LateoError
from lateo.kinds import get_kind
from lateo.kinds.engine import execute_together
from lateo_store.file_store import Checkout
from lateo_store.ids import new_id
from lateo_store.inputs import Inputs
from lateo_store.leases import StoredRequest
from lateo_store.results import Packed, pack
from lateo_store.store import Store

log = logging.getLogger(__name__)


def fit_together(store: Store, requests: Sequence[StoredRequest], deadline: float) -> dict[str, Packed]:
    """The results of some of these jobs. Those that are unlike the rest, slow or faulty must run alone."""

    def watch(_: object) -> None:
        if time.monotonic() > deadline:
            raise Cancelled

    packed: dict[str, Packed] = {}
    try:
        with closing(Checkout(store.files)) as checkout:
            for alike in _alike(requests):
                request = next(iter(alike.values())).request
                limit = store.settings.max_decompressed_bytes
                sources = {id: inputs.sources(checkout, limit) for id, inputs in alike.items()}
                fitted = execute_together(get_kind(request.kind), sources, request.options, Runner(1, watch))
                packed |= {id: pack(store, id, new_id(), *each) for id, each in fitted.items()}
    # A file is gone if its job has just been deleted.
    except (Cancelled, LateoError, FileNotFoundError):
        pass
    # A panic in polars is no Exception.
    except BaseException:
        log.exception("Like jobs could not be fitted together")
    return packed


def _alike(requests: Sequence[StoredRequest]) -> list[dict[str, Inputs]]:
    """Sets of jobs with the same kind and options."""
    groups = defaultdict[object, dict[str, Inputs]](dict)
    for job_id, body, model in requests:
        inputs = Inputs.load(body, model)
        groups[inputs.request.kind, to_json(inputs.document.get("options"))][job_id] = inputs
    return [group for group in groups.values() if len(group) > 1]

"""Checking requests before they become jobs."""

import hashlib
import io
import json
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from pydantic import BaseModel, ValidationError

from lateo.errors import InputError
from lateo.kinds.stored import model_of
from lateo.request.validation import input_errors
from lateo.request.wire import BatchRequest, JobRequest, Labelled, Upload, request_model
from lateo_service.problems import InvalidRequest
from lateo_service.reading import Reading, Timer
from lateo_store import outbox
from lateo_store.admission import Admitted, Idempotency, NewJob, admit, earlier_submission
from lateo_store.errors import Conflict, NotFound
from lateo_store.file_store import Checkout
from lateo_store.inputs import Inputs, file_references
from lateo_store.jobs import get_result
from lateo_store.store import Store
from lateo_store.uploads import find_uploads

Model = TypeVar("Model", bound=BaseModel)

_ERRORS_SHOWN = 20


@dataclass(frozen=True)
class Submission:
    """Its methods parse users' data, so the API calls them only in a sandbox."""

    store: Store
    project_id: str
    base_url: str
    idempotency_key: str | None
    timer: Timer

    def accept(self, document: Any, is_batch: bool) -> Admitted:
        """Check a request in full, and store it."""
        batch = validate(BatchRequest, document) if is_batch else None
        documents = batch.jobs if batch else [document]
        requests = []
        for index, document in enumerate(documents):
            with _placed(index if batch else None):
                requests.append(_validate_job(document))
        file_ids = {id for request in requests for id in file_references(request.input).values()}
        uploads = find_uploads(self.store, self.project_id, file_ids)

        idempotency = None
        if self.idempotency_key is not None:
            idempotency = Idempotency(self.idempotency_key, _digest(documents, requests, uploads, batch))
        if earlier := earlier_submission(self.store, self.project_id, idempotency):
            return Admitted(earlier)

        if batch is not None:
            self._check_webhook(batch)
        new_jobs = []
        models: dict[tuple[str, str], bytes] = {}
        with closing(Checkout(self.store.files)) as checkout:
            reading = Reading(self.store.settings, checkout, self.timer)
            for index, (document, request) in enumerate(zip(documents, requests, strict=True)):
                with _placed(entry := index if batch else None):
                    self._check_webhook(request)
                    inputs = Inputs(
                        document,
                        request,
                        own_uploads(file_references(request.input), uploads),
                        self._model(request, models),
                    )
                    new_jobs.append(NewJob(inputs, reading.seconds(inputs, entry)))
        return admit(self.store, self.project_id, new_jobs, batch, idempotency, self.base_url)

    def _check_webhook(self, request: Labelled) -> None:
        url = request.webhook_url
        if url is not None and not outbox.is_allowed(url, self.store.settings.webhook_hosts):
            message = "webhook_url: Give an http or https URL on a host listed in LATEO_WEBHOOK_HOSTS."
            raise InputError(message, "/webhook_url")

    def _model(self, request: JobRequest, known: dict[tuple[str, str], bytes]) -> bytes | None:
        """A copy of the earlier job's fitted state, so that the new job outlives it."""
        if (job_id := getattr(request.options, "model_from", None)) is None:
            return None
        if (request.kind, job_id) not in known:
            _, known[request.kind, job_id] = earlier_model(self.store, self.project_id, job_id, request.kind)
        return known[request.kind, job_id]


def earlier_model(store: Store, project_id: str, job_id: str, kind: str | None) -> tuple[str, bytes]:
    """The job's kind, which must be `kind` if that is given, and its fitted state as Parquet."""
    try:
        earlier = get_result(store, project_id, job_id)
        if kind not in (None, earlier.kind):
            raise Conflict(f"Job {job_id} is of the kind {earlier.kind}, not {kind}.")
        options = earlier.summary().provenance.options
        model = model_of(earlier.kind, earlier.frame("state", "artifacts"), options)
        model.write_parquet(parquet := io.BytesIO())
    except (NotFound, Conflict) as error:
        raise InputError(f"options.model_from: {error}", "/options/model_from") from None
    return earlier.kind, parquet.getvalue()


def validate(model: type[Model], document: Any) -> Model:
    try:
        return model.model_validate(document)
    except ValidationError as invalid:
        raise InvalidRequest(input_errors(invalid, model, document)[:_ERRORS_SHOWN]) from None


def _validate_job(document: Any) -> JobRequest:
    kind = document.get("kind") if isinstance(document, dict) else None
    return validate(request_model(kind) if isinstance(kind, str) else JobRequest, document)


@contextmanager
def _placed(index: int | None) -> Iterator[None]:
    """Name the batch's entry in any error."""
    try:
        yield
    except (InputError, InvalidRequest) as error:
        if index is not None:
            for each in error.errors if isinstance(error, InvalidRequest) else [error]:
                each.message = f"jobs[{index}]: {each.message}"
                each.pointer = f"/jobs/{index}{each.pointer or ''}"
        raise


def own_uploads(references: dict[str, str], uploads: dict[str, Upload]) -> dict[str, Upload]:
    for key, id in references.items():
        if id not in uploads:
            raise InputError(f"input.{key}: There is no file {id}. Upload it first.", f"/input/{key}/file")
    return {id: uploads[id] for id in references.values()}


def _digest(
    documents: Sequence[Any],
    requests: Sequence[JobRequest],
    uploads: dict[str, Upload],
    batch: Labelled | None,
) -> str:
    """Files count by content, since a client that starts again uploads them again."""
    digest = hashlib.sha256(batch.model_dump_json(exclude={"jobs"}).encode() if batch else b"")
    for document, request in zip(documents, requests, strict=True):
        by_content = {
            key: document["input"][key] | {"file": uploads[id].sha256}
            for key, id in file_references(request.input).items()
            if id in uploads
        }
        digest.update(
            json.dumps(document | {"input": document["input"] | by_content}, sort_keys=True).encode()
        )
    return digest.hexdigest()

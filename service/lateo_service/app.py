"""The FastAPI application."""

from functools import cache, partial

from fastapi import FastAPI
from fastapi.middleware.cors import CORSMiddleware

from lateo import __version__
from lateo_service import (
    batches,
    dashboard,
    files,
    health,
    jobs,
    kinds,
    metrics,
    previews,
    problems,
    results,
    webhooks,
)
from lateo_service.auth import RateLimit
from lateo_service.middleware import Observed
from lateo_service.openapi import describe
from lateo_service.sandbox.pool import Sandboxes
from lateo_service.waiting import Watcher
from lateo_store.store import Store


def create_routes() -> FastAPI:
    """The application without anything to run on, which is enough to describe it."""
    app = FastAPI(
        title="lateo",
        version=__version__,
        description="Maximum-likelihood estimation from incomplete data by the EM algorithm.",
        lifespan=lambda app: app.state.sandboxes.running(),
        docs_url=None,
        redoc_url=None,
        generate_unique_id_function=lambda route: route.name,
        exception_handlers=dict.fromkeys(problems.EXPECTED, problems.handle),
    )
    for feature in (jobs, previews, results, files, batches, kinds, webhooks, health, metrics, dashboard):
        app.include_router(feature.router)
    app.openapi = cache(partial(describe, app))  # type: ignore[method-assign]
    return app


def create_app(store: Store) -> FastAPI:
    app, settings = create_routes(), store.settings
    app.state.store = store
    app.state.watcher = Watcher(store)
    app.state.sandboxes = Sandboxes(settings)
    app.state.rate_limit = RateLimit(settings.max_requests_per_second)
    app.state.metrics = metrics.Metrics(store)
    app.add_middleware(Observed, settings, app.state.metrics)
    if settings.cors_origins:
        app.add_middleware(
            CORSMiddleware,
            allow_origins=[origin.rstrip("/") for origin in settings.cors_origins],
            allow_methods=["GET", "POST", "DELETE"],
            allow_headers=["Authorization", "Content-Type", "Prefer", "Idempotency-Key", "X-Request-Id"],
            expose_headers=["Location", "Retry-After", "Content-Disposition", "X-Request-Id"],
        )
    return app

"""The pages for people. They read the store directly, and change jobs only through the API."""

from fastapi import APIRouter

from lateo_service.dashboard import (
    api_docs,
    archives,
    assets,
    compare,
    file_list,
    job_list,
    job_page,
    new_job,
    report,
    sign_in,
    tables,
)

router = APIRouter()
for feature in (
    job_list,
    job_page,
    tables,
    compare,
    file_list,
    new_job,
    archives,
    sign_in,
    api_docs,
    assets,
    report,
):
    router.include_router(feature.router)

import pytest

from tests.dashboard.browser import CHROMIUM, chromium, sign_in


@pytest.fixture(scope="module")
def browser():
    """Not for the whole session, since Playwright keeps an event loop running in this thread."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not on PATH")
    with chromium() as launched:
        yield launched


@pytest.fixture
def api(service):
    """A project of this test's own."""
    return service.new_project()


@pytest.fixture
def visitor(browser, service):
    """A page that is not signed in. Its test fails on any console error or request to another host."""
    page, faults = browser.new_page(base_url=service.url), []

    def logged(message):
        # Chromium logs every refused request, and some tests are about refusals.
        if message.type in ("error", "warning") and "status of 422" not in message.text:
            faults.append(message.text)

    def requested(request):
        if not request.url.startswith((f"{service.url}/", "data:", "blob:", "file:")):
            faults.append(f"asked for {request.url}")

    page.on("console", logged)
    page.on("pageerror", faults.append)
    page.on("request", requested)
    yield page
    page.context.close()
    assert not faults


@pytest.fixture
def page(visitor, api):
    """The job list of `api`'s project, signed in."""
    visitor.goto("/")
    sign_in(visitor, api.key)
    return visitor

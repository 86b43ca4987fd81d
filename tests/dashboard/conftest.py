import pytest

from lateo_service.auth import SESSION_COOKIE
from lateo_store.jobs import get_inputs
from lateo_store.keys import caller_with_key, start_session
from tests.dashboard.browser import PROGRAMS, job_id, launched, without_figures


@pytest.fixture(scope="module")
def browser(request):
    """Not for the whole session, since Playwright keeps an event loop running in this thread."""
    if PROGRAMS[name := getattr(request, "param", "chromium")] is None:
        pytest.skip(f"{name} is not on PATH")
    with launched(name) as browser:
        yield browser


@pytest.fixture
def api(service):
    """A project of this test's own."""
    return service.new_project()


@pytest.fixture
def caller(service, api):
    return caller_with_key(service.store.database, api.key)


@pytest.fixture
def visitor(browser, service):
    """A page that is not signed in. Any console error, 5xx or request to another host fails its test."""
    context, faults = browser.new_context(base_url=service.url), []
    context.set_default_timeout(60_000)

    def logged(message):
        # Chromium logs every request that is refused or lost, and some tests are about those.
        is_expected = any(each in message.text for each in ("status of 4", "net::ERR_"))
        if message.type in ("error", "warning") and not is_expected:
            faults.append(message.text)

    def answered(response):
        if response.status >= (400 if "/static/" in response.url else 500):
            id = response.headers["x-request-id"]
            logged = [line for line in service.log_path.read_text().splitlines() if id in line]
            faults.append("\n".join([f"{response.status} from {response.url}", *logged]))

    def requested(request):
        if not request.url.startswith((f"{service.url}/", "data:", "blob:", "file:")):
            faults.append(f"asked for {request.url}")

    page = context.new_page()
    page.on("console", logged)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("request", requested)
    page.on("response", answered)
    yield page
    context.close()
    assert not faults, "\n".join(map(str, faults))


@pytest.fixture
def page(visitor, service, caller):
    """Signed in to `api`'s project."""
    session = start_session(service.store.database, caller)
    visitor.context.add_cookies([{"name": SESSION_COOKIE, "value": session, "url": service.url}])
    return visitor


@pytest.fixture
def run(page, service, caller):
    """Send the form, and give the request that the service stored."""
    without_figures(page)

    def send():
        page.get_by_role("button", name="Run", exact=True).click()
        page.wait_for_url("**/jobs/*", wait_until="domcontentloaded")
        return get_inputs(service.store, caller.project_id, job_id(page)).document

    return send

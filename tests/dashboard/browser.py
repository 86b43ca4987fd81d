"""A real Chromium or Firefox on the dashboard, for tests and benchmarks."""

import shutil
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.service.deployment import eventually

# The headless shell is Chromium without its windows, which cost a second of CPU for each test.
_NAMES = {
    "chromium": ("chromium-headless-shell", "chromium", "chromium-browser"),
    "firefox": ("firefox-esr", "firefox"),
}
PROGRAMS = {browser: next(filter(None, map(shutil.which, names)), None) for browser, names in _NAMES.items()}
PHONE = {"width": 360, "height": 740}
in_both_browsers = pytest.mark.parametrize("browser", PROGRAMS, indirect=True)
"""For what browsers do differently: going back, leaving a page, and files that change on disk."""

_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]
# A worker may have to compile a kind's kernels first.
_COMPILING_MILLISECONDS = 240_000

expect.set_options(timeout=60_000)


@contextmanager
def launched(name="chromium"):
    with sync_playwright() as playwright, TemporaryDirectory() as downloads:
        # This channel drives an ordinary Firefox, through WebDriver BiDi.
        own = {"channel": "moz-firefox"} if name == "firefox" else {"args": _OFFLINE}
        browser = playwright[name].launch(executable_path=PROGRAMS[name], downloads_path=downloads, **own)
        browser.downloads = Path(downloads)
        yield browser


def without_figures(page):
    """They take most of a job page's time, so tests that look at none go without."""
    page.route("**/static/{plotly,figures}*", lambda route: route.fulfill(content_type="text/javascript"))


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def job_id(page):
    return page.url.rpartition("/")[2]


def download(page, control):
    """The name and the content of the file that a click saves."""
    browser = page.context.browser
    if browser.browser_type.name == "chromium":
        with page.expect_download() as started:
            control.click()
        return started.value.suggested_filename, started.value.path().read_bytes()

    # BiDi tells nothing of a file that a script saves. Firefox writes a .part file and then renames it.
    def whole():
        files = list(browser.downloads.iterdir())
        return len(files) == 1 and files[0].suffix != ".part" and files[0].stat().st_size and files[0]

    control.click()
    content = (file := eventually(whole)).read_bytes()
    file.unlink()
    return file.name, content


def wait_for_answer(page):
    expect(page.locator(".answer")).to_be_visible(timeout=_COMPILING_MILLISECONDS)


def wait_for_figures(page):
    wait_for_answer(page)
    expect(page.locator(".figure[aria-busy]")).to_have_count(0)


def wait_for_preview(page):
    expect(page.locator("form[data-kind]:not([aria-busy]) .preview .scroll").first).to_be_visible(
        timeout=_COMPILING_MILLISECONDS
    )


def fits_the_screen(page):
    page.wait_for_function("() => document.documentElement.scrollWidth <= innerWidth")
    return True


def error_at(page, pointer):
    return page.locator(f"[data-pointer='{pointer}'] .error").first


def drag_across(page, figure, start, end):
    """Zoom to this part of its width."""
    figure.scroll_into_view_if_needed()
    box = figure.locator(".nsewdrag").first.bounding_box()
    page.mouse.move(box["x"] + start * box["width"], box["y"] + 100)
    page.mouse.down()
    page.mouse.move(box["x"] + end * box["width"], box["y"] + 100, steps=3)
    page.mouse.up()


def x_range(figure):
    return figure.locator(".plot").evaluate("plot => plot.layout.xaxis.range")

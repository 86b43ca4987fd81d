"""A real Chromium on the dashboard, for tests and benchmarks."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
_OFFLINE = [
    "--disable-gpu",
    "--disable-quic",
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-sync",
]

# A worker may have to compile a kind's kernels first.
_COMPILING_MILLISECONDS = 240_000

expect.set_options(timeout=20_000)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=CHROMIUM, args=_OFFLINE)


def sign_in(page, key):
    page.get_by_label("API key").fill(key)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Sign out")).to_be_visible()


def job_id(page):
    return page.url.rpartition("/")[2]


def download(page, control):
    with page.expect_download() as started:
        control.click()
    return started.value


def wait_for_figures(page):
    expect(page.locator(".answer")).to_be_visible(timeout=_COMPILING_MILLISECONDS)
    expect(page.locator(".figure[aria-busy]")).to_have_count(0)

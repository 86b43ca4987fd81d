"""The worked examples in `docs/kinds`. Run as a module, this rewrites their output and redraws their figures.

In a ```console block, a line that begins with `$ ` is a command, and the lines after it are what it prints.
An image named `…-NAME.png` is the figure NAME of the last `lateo fit` above it.
"""

import re
import shlex
import subprocess
import sys
import textwrap
from contextlib import chdir, contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from typer.testing import CliRunner

from lateo_cli.main import app
from tests.client.commands import EXAMPLES, ROOT

PAGES = [ROOT / "docs" / "fitting.md", *sorted((ROOT / "docs" / "kinds").glob("*.md"))]
BLOCK = re.compile(r"^```console\n(?P<block>.*?)^```", re.M | re.S)
_IMAGE = re.compile(r"!\[[^]]*]\((?P<image>[^)]*-(?P<figure>\w+)\.png)\)")
_COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.M)
_LINE_WIDTH, _PAGE_PIXELS = 100, 820


def commands(block):
    """Each command, with the output that the page shows for it."""
    return _COMMAND.findall(block)


@contextmanager
def scratch_folder():
    """Like the repository's root, so that what a command writes is there for the next."""
    with TemporaryDirectory() as folder, chdir(folder):
        Path("examples").symlink_to(EXAMPLES)
        yield


def output_of(command):
    program, *arguments = shlex.split(command.replace("\\\n", " "))
    if program == "lateo":
        return CliRunner().invoke(app, arguments, catch_exceptions=False).output
    return subprocess.check_output(["sh", "-c", command], text=True)


def _wrapped(output):
    """Sentences are folded as a terminal would fold them. The rows of tables are left whole."""
    return "".join(
        (line if "  " in line else textwrap.fill(line, _LINE_WIDTH, break_long_words=False)) + "\n"
        for line in output.splitlines()
    )


def _rewritten(match):
    ran = (f"$ {command}\n{_wrapped(output_of(command))}" for command, _ in commands(match["block"]))
    return f"```console\n{''.join(ran)}```"


def _draw(browser, command, figure, path):
    from playwright.sync_api import expect

    output_of(f"{command} --out drawn --report")
    tab = browser.new_page(viewport={"width": _PAGE_PIXELS, "height": _PAGE_PIXELS})
    tab.goto(Path("drawn/report.html").resolve().as_uri())
    expect(tab.locator(".figure[aria-busy]")).to_have_count(0)
    card = tab.locator(f".figure[data-name={figure}]").first
    card.locator(".tools").evaluate("tools => tools.remove()")
    card.screenshot(path=path)


def refresh(page, browser):
    with scratch_folder():
        page.write_text(text := BLOCK.sub(_rewritten, page.read_text()))
        for image in _IMAGE.finditer(text):
            above = [each for block in BLOCK.findall(text[: image.start()]) for each, _ in commands(block)]
            command = next(each for each in reversed(above) if each.startswith("lateo fit"))
            _draw(browser, command, image["figure"], page.parent / image["image"])


if __name__ == "__main__":
    from tests.dashboard.browser import launched

    with launched() as browser:
        for page in PAGES:
            if page.stem in sys.argv[1:] or not sys.argv[1:]:
                refresh(page, browser)

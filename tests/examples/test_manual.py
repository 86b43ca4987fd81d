import re
from decimal import Decimal

import pytest

from tests.client.commands import ROOT
from tests.examples.manual import BLOCK, PAGES, commands, output_of, scratch_folder

NUMBER = re.compile(r"(-?\d+\.\d+(?:e[-+]\d+)?)")
# Rounding differs between processors, and may send a start along another path to the same fit.
EFFORT = re.compile(r"[\d,]+(?= iteration| of \d+ starts)")


def words_and_decimals(output):
    parts = NUMBER.split(EFFORT.sub("", " ".join(output.split())))
    return parts[::2], parts[1::2]


def roughly(shown):
    last_digit = 10.0 ** Decimal(shown).as_tuple().exponent
    return pytest.approx(float(shown), rel=1e-3, abs=max(1.5 * last_digit, 1e-6))


@pytest.mark.parametrize(
    "page", [each for each in PAGES if BLOCK.search(each.read_text())], ids=lambda page: page.stem
)
def test_a_page_shows_what_its_commands_print(page):
    with scratch_folder():
        for block in BLOCK.findall(page.read_text()):
            for command, shown in commands(block):
                words, decimals = words_and_decimals(output_of(command))
                shown_words, shown_decimals = words_and_decimals(shown)
                advice = f"{command}\nIf the change is meant, run scripts/refresh-manual {page.stem}"
                assert words == shown_words, advice
                assert list(map(float, decimals)) == list(map(roughly, shown_decimals)), advice


def test_every_link_in_the_docs_leads_somewhere():
    def anchors(page):
        headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
        return {re.sub(r"[^\w -]", "", each.lower()).replace(" ", "-") for each in headings}

    broken = []
    for page in [*ROOT.glob("*.md"), *ROOT.glob("docs/**/*.md"), *ROOT.glob("examples/*.md")]:
        prose = re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)
        for path, anchor in re.findall(r"]\((?!\w+:)([^)#]*)#?([^)]*)\)", prose):
            target = page.parent / path if path else page
            if not target.exists() or (anchor and anchor not in anchors(target)):
                broken.append(f"{page.relative_to(ROOT)}: {path}#{anchor}")
    assert not broken

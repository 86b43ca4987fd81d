"""`lateo` commands, run in this process to spare each its start-up."""

from pathlib import Path

from typer.testing import CliRunner

from lateo_cli.main import app

ROOT = Path(__file__).parents[2]
EXAMPLES = ROOT / "examples"
CLARKE = {"A": 186, "B": 38, "AB": 13, "O": 284}
# Gene counting to convergence gives these to four decimals.
CLARKE_FREQUENCIES = [0.2136, 0.0501, 0.7363]


def run(service, *arguments, expect=0, **environment):
    environment = {"LATEO_URL": service.url, "LATEO_API_KEY": service.key} | environment
    ended = CliRunner().invoke(app, list(map(str, arguments)), env=environment, catch_exceptions=False)
    assert ended.exit_code == expect, ended.output
    return ended

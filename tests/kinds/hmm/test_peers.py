"""Beside depmixS4 and msm, on simulations and on msm's own lung function data."""

import json
import os
import shutil
import subprocess
from pathlib import Path

import polars as pl
import pytest

import lateo
from tests.kinds.hmm import twin
from tests.kinds.hmm.twin import estimates

RSCRIPT = os.environ.get("LATEO_HMM_RSCRIPT", "Rscript")
MSM = """
rows <- msm::fev[msm::fev$fev < 999 & msm::fev$ptnum <= 30, ]
rows$years <- rows$days / 365.25
write.csv(rows[c("ptnum", "years", "fev", "acute")], commandArgs(TRUE)[1], row.names = FALSE)
fitted <- msm::msm(
    fev ~ years, subject = ptnum, data = rows, qmatrix = rbind(c(0, 0.1), c(0, 0)),
    covariates = ~acute, center = FALSE, hmodel = list(msm::hmmNorm(90, 15), msm::hmmNorm(45, 15)),
    initprobs = c(0.5, 0.5), control = list(reltol = 1e-13, fnscale = 10000, maxit = 500)
)
decline <- function(matrices) c(matrices$logbaseline[1, 2], matrices$acute[1, 2])
found <- list(-fitted$minus2loglik / 2, decline(fitted$Qmatrices), decline(fitted$QmatricesSE))
cat(jsonlite::toJSON(found, digits = NA))
"""


def run(package, *arguments):
    if not shutil.which(RSCRIPT) or subprocess.run([RSCRIPT, "-e", f"library({package})"]).returncode:
        pytest.skip(f"set LATEO_HMM_RSCRIPT to an Rscript that has {package}")
    return json.loads(subprocess.run([RSCRIPT, *arguments], capture_output=True, check=True).stdout)


def test_covariates_agree_with_depmixs4(tmp_path):
    twin.driven(600, 0, 100).write_csv(path := tmp_path / "series.csv")
    peer = run("depmixS4", Path(__file__).parents[3] / "benchmarks" / "depmix.R", path, "1e-8")
    result = lateo.fit("hmm", path, covariates=["dose"], states=2, restarts=3)
    assert result.fit.log_likelihood == pytest.approx(peer["log_likelihood"], abs=1e-3)
    assert estimates(result, "coefficient") == pytest.approx(peer["coefficients"], abs=2e-3)


def test_continuous_time_agrees_with_msm(tmp_path):
    (log_likelihood,), coefficients, errors = run("msm", "-e", MSM, path := tmp_path / "fev.csv")
    options = {"covariates": ["acute"], "emission": "gaussian", "restarts": 3}
    options |= {"start": {"initial": [0.5, 0.5], "transition": [[1, 0], [0.3, 0.7]]}, "fixed": ["initial"]}
    result = lateo.fit("hmm", pl.read_csv(path), states=2, **options)
    assert result.fit.log_likelihood == pytest.approx(log_likelihood, abs=1e-3)
    assert estimates(result, "coefficient")[2:] == pytest.approx(coefficients, abs=0.01)
    assert estimates(result, "coefficient", "se")[2:] == pytest.approx(errors, rel=0.02)

import pytest

import lateo
from tests.kinds.ancestry.cohorts import simulate


@pytest.fixture(scope="package")
def cohort():
    return simulate(150, 1500, 3, 1, fst=0.15)


@pytest.fixture(scope="package")
def result(cohort, tmp_path_factory):
    return lateo.fit("ancestry", cohort.as_bed(tmp_path_factory.mktemp("cohort") / "a"), restarts=2)


@pytest.fixture
def fit(tmp_path):
    def fit(cohort, samples=None, **options):
        files = cohort.as_bed(tmp_path / "a") | ({} if samples is None else {"samples": samples})
        return lateo.fit("ancestry", files, **{"restarts": 1} | options)

    return fit

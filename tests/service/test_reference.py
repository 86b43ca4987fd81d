from tests.kinds.alleles.reference_cases import check, load_cases, request_for
from tests.service.jobs import accepted


def test_the_reference_cases_over_http(api, reference):
    cases = load_cases(reference)
    assert len(cases) == 14
    for case in cases:
        job = accepted(api, request_for(case), wait=200)
        check(case, job["result"]["fit"], lambda name, job=job: api.table(job, name).to_dicts())

"""ABO jobs on a warm service: one at a time, a thousand waiting, and 100,000 populations in one."""

import numpy as np
import polars as pl

from benchmarks import harness

PHENOTYPES = ["A", "B", "AB", "O"]


def simulate(rng, populations):
    """Counts for populations of 30 to 3,000 people, each with frequencies of its own."""
    p, q, r = rng.dirichlet([8, 3, 20], populations).T
    shares = np.column_stack([p * p + 2 * p * r, q * q + 2 * q * r, 2 * p * q, r * r])
    return rng.multinomial(np.geomspace(30, 3000, populations).astype(int), shares)


def requests(rng, count):
    tables = rng.permutation(simulate(rng, count)).tolist()
    return [{"kind": "abo", "input": {"counts": dict(zip(PHENOTYPES, row, strict=True))}} for row in tables]


def main():
    given = harness.arguments(__doc__, warm=True)
    rng = np.random.default_rng(given.seed)
    with harness.scratch() as folder, harness.warm_service(warm=given.warm) as service:

        def run(request):
            response = service.submit(request, wait=120)
            assert response.status_code == 200, response.text
            return response.json()

        def worker_seconds():
            return sum(sum(worker.cpu_times()[:2]) for worker in service.workers())

        run({"jobs": requests(rng, 200)})
        waiting = requests(rng, 300)
        harness.report("abo: one job, request to result", harness.measure(lambda: run(waiting.pop()), 300))

        batches, before = [{"jobs": requests(rng, 1000)} for _ in range(3)], worker_seconds()
        assert all(run(batch)["counts"]["succeeded"] == 1000 for batch in batches)
        harness.report("abo: 1,000 waiting", worker_cpu_ms_a_job=(worker_seconds() - before) / 3)

        count = int(100_000 * given.scale)
        table = pl.DataFrame(simulate(rng, count), schema=PHENOTYPES).with_row_index("population")
        table.write_csv(folder / "counts.csv")
        measured = harness.end_to_end(service, "abo", {"counts": folder / "counts.csv"}, "frequencies", 3)
        harness.report(
            f"abo: {count:,} populations", measured, stop=measured.value["result"]["fit"]["stop_reason"]
        )


if __name__ == "__main__":
    main()

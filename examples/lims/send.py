"""The LIMS's half of the round trip: hand over an export of donors, and carry on."""

import argparse

import lateo

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("run_id", help="the LIMS's own id for this analysis")
parser.add_argument("export", help="a table with donor_id, region and blood_group")
parser.add_argument("--webhook-url", default="http://127.0.0.1:9000/")
arguments = parser.parse_args()

job = lateo.Client().submit(
    "abo",
    {"counts": arguments.export},
    group_column="region",
    id_column="donor_id",
    tags={"lims_id": arguments.run_id},
    webhook_url=arguments.webhook_url,
    # If the LIMS runs this step twice, there is still one job.
    idempotency_key=f"lims-{arguments.run_id}",
)
print(job.id)

"""`python -m lateo_worker.health` succeeds if the database has lately heard from a worker on this host."""

import socket

from lateo_store.roster import living
from lateo_store.settings import Settings
from lateo_store.store import Store

if __name__ == "__main__":
    hosts = {worker.name.rsplit("-", 3)[0] for worker in living(Store(Settings()))}
    raise SystemExit(socket.gethostname() not in hosts)

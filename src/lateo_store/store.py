"""One process's connections to everything that it shares with the others."""

from functools import cached_property
from typing import TYPE_CHECKING

from lateo_store.database import Database
from lateo_store.file_store import open_file_store
from lateo_store.settings import Settings

if TYPE_CHECKING:
    from lateo_store.doorbell import Doorbell


class Store:
    def __init__(self, settings: Settings) -> None:
        self.settings = settings
        self.database = Database(settings)
        self.files = open_file_store(settings)

    @cached_property
    def doorbell(self) -> "Doorbell":
        from lateo_store.doorbell import Doorbell

        return Doorbell(self.settings)

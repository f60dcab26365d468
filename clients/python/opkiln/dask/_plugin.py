"""The plugin that registers a record on Dask's workers. Only this module needs `distributed`."""

import asyncio

from distributed import WorkerPlugin

from opkiln import registry


class RecordPlugin(WorkerPlugin):  # type: ignore[misc]
    """The scheduler keeps this plugin, and each Dask worker runs it before taking any task."""

    def __init__(self, record: registry.Json, catalog: str | None) -> None:
        self.record, self.catalog = record, catalog

    async def setup(self, worker: object) -> None:
        # This may start a daemon and waits for the disk, so it must stay off the event loop.
        await asyncio.to_thread(registry.register, self.record, self.catalog)

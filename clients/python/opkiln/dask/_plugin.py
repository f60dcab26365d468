"""The one part that needs `distributed`."""

import asyncio

from distributed import WorkerPlugin

from opkiln import registry


class RecordPlugin(WorkerPlugin):  # type: ignore[misc]
    """The scheduler keeps it, and a worker runs it before it takes any task."""

    def __init__(self, record: registry.Json, catalog: str | None) -> None:
        self.record, self.catalog = record, catalog

    async def setup(self, worker: object) -> None:
        # This may start a daemon and waits for the disk, which the worker's event loop must not.
        await asyncio.to_thread(registry.register, self.record, self.catalog)

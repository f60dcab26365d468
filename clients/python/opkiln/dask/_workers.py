"""Registers a record with the daemon of every Dask worker."""

import sys
from typing import Any

from opkiln import registry
from opkiln._callables import Operator
from opkiln._jit.function import Jitted


def register(
    record: registry.Record | Jitted, catalog: str | None = None, *, client: Any = None
) -> Operator:
    """As `opkiln.register`, and also with the daemon of each present and future Dask worker.

    Only tasks of your own that call the operator by name need this: a call on Dask arrays sends
    the definition along. `client` is by default the current `distributed.Client`, if there is one.
    """
    value = registry.to_json(record)
    operator = registry.register(value, catalog)
    if client := client or _current_client():
        from opkiln.dask._plugin import RecordPlugin

        name = f"opkiln/{operator.catalog}/{operator.name}"
        client.register_plugin(RecordPlugin(value, catalog), name=name)
    return operator


def _current_client() -> Any:
    try:
        return sys.modules["distributed"].default_client()
    except (KeyError, ValueError):
        return None

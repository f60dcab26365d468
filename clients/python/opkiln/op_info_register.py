"""What `mindspore.ops.op_info_register` has, so that a registration file needs only another import.

The records go to opkiln's registry, and MindSpore is not needed.
"""

import os
import re
import warnings
from collections.abc import Callable
from typing import Any, TypeVar

from opkiln import registry
from opkiln._backend_builders import (
    AiCPURegOp,
    AkgAscendRegOp,
    AkgCpuRegOp,
    AkgGpuRegOp,
    AkgRegOp,
    CpuRegOp,
    CustomRegOp,
)
from opkiln._builder import DataType, RegOp, TBERegOp
from opkiln.errors import RecordWarning

__all__ = [
    "AiCPURegOp", "AkgAscendRegOp", "AkgCpuRegOp", "AkgGpuRegOp", "AkgRegOp", "CpuRegOp",
    "CustomRegOp", "DataType", "RegOp", "TBERegOp", "custom_info_register", "op_info_register",
]  # fmt: skip

Function = TypeVar("Function", bound=Callable[..., Any])


def _store(records: list[registry.Json], catalog: str | None) -> None:
    """`user` cannot hold a primitive's name, such as Equal, and MindSpore's files have them."""
    catalog = catalog or os.environ.get("OPKILN_CATALOG") or None
    for name in [] if catalog else [str(each.get("op_name", "")) for each in records]:
        builtins = registry.list_ops("builtin", name=re.sub(r"[*?[,\\]", r"[\g<0>\g<0>]", name))
        if any("compute" not in each for each in builtins):
            catalog = "mindspore"
            message = f"{name} is a built-in operator, so its record is in the catalogue {catalog}"
            warnings.warn(message, RecordWarning, stacklevel=3)
            break
    registry.import_records(records, catalog)


def op_info_register(
    op_info: registry.Record, *, catalog: str | None = None
) -> Callable[[Function], Function]:
    """A decorator that stores the record, and returns the function as it is.

    The record goes to `catalog`, or else to the one that OPKILN_CATALOG names, or else to "user".
    In the last case, one whose name "user" cannot hold goes to "mindspore", with a warning.
    """

    def decorate(function: Function) -> Function:
        _store([registry.to_json(op_info)], catalog)
        return function

    return decorate


def custom_info_register(
    *reg_info: registry.Record, catalog: str | None = None
) -> Callable[[Function], Function]:
    """As `op_info_register`, for a record for each target.

    A `CustomRegOp` that was given no name takes the function's. The function gets the attribute
    `reg_info`, which MindSpore's `ops.Custom` reads.
    """

    def decorate(function: Function) -> Function:
        records = [registry.to_json(each) for each in reg_info]
        for record in records:
            if record.get("op_name") == "Custom":
                record["op_name"] = function.__name__
        if records:
            _store(records, catalog)
        vars(function)["reg_info"] = reg_info
        return function

    return decorate

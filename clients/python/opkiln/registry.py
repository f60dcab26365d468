"""The daemon's operator records. Results are the JSON values of `opkiln ops ... --json`.

Without a `catalog`, a query reads "builtin" and then "user", and a change goes to "user".
"""

import json
import os
import re
import sys
import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, Protocol, TypedDict, Unpack

import numpy as np

from opkiln._callables import Operator
from opkiln._jit.function import Jitted
from opkiln._jit.record import record_of
from opkiln._native import core
from opkiln._service import call
from opkiln.errors import Error, RecordWarning

Json = dict[str, Any]

_MOST_WARNED = 10


class Builder(Protocol):
    """Our `TBERegOp`, or MindSpore's."""

    def get_op_info(self) -> Any: ...


Record = Mapping[str, Any] | Builder | str


# One value, or several of which a record needs one.
Values = str | Sequence[str]


class Filters(TypedDict, total=False):
    name: Values  # shell patterns
    dtype: Values
    format: Values
    pattern: Values
    backend: Values
    dynamic_shape: bool
    runnable: bool


def to_json(record: Record | Jitted) -> Json:
    """A builder, a mapping, JSON text or a traced function, as one record in a dict."""
    if isinstance(record, Jitted):
        return record_of(record, None, None)
    info = record.get_op_info() if hasattr(record, "get_op_info") else record
    value = json.loads(info) if isinstance(info, str) else info
    if not isinstance(value, Mapping):
        raise TypeError(f"a record is a TBERegOp or a JSON object, not {type(value).__name__}")
    return dict(value)


def register(
    record: Record | Jitted,
    catalog: str | None = None,
    *,
    name: str | None = None,
    examples: Iterable[Sequence[Any]] | None = None,
) -> Operator:
    """Stores a record, in place of any earlier one, and returns its operator as a function.

    A record with a `compute` expression is checked against each of its dtype rows, and can then be
    run by every client of this daemon.

    A function from `opkiln.jit` is stored under `name`, or its own. It gets a dtype row for each of
    `examples`, which are tuples of arguments, or else for each call that it has traced.
    """
    if not isinstance(record, Jitted) and (name, examples) != (None, None):
        raise TypeError("name= and examples= are for a function from opkiln.jit")
    value = record_of(record, name, examples) if isinstance(record, Jitted) else to_json(record)
    catalog = import_records([value], catalog)["catalog"]
    names = (v for key, v in value.items() if v and re.sub("[-_ ]", "", key).lower() == "opname")
    return Operator(next(names).strip(), catalog)


def import_records(
    records: Iterable[Record], catalog: str | None = None, *, skip_invalid: bool = False
) -> Json:
    """Stores records in one transaction, and reports what was added, replaced and left alone.

    What is doubtful in a stored record is in the report's "problems", and gives a `RecordWarning`.
    """
    text = "\n".join(json.dumps(to_json(record), allow_nan=False) for record in records)
    return _import((("records", text.encode()),), catalog, skip_invalid)


def import_files(
    *paths: str | os.PathLike[str], catalog: str | None = None, skip_invalid: bool = False
) -> Json:
    """As `import_records`, from files in any form that `opkiln ops import` takes, or folders."""
    files = tuple(
        (os.fspath(path), None if Path(path).is_dir() else Path(path).read_bytes())
        for path in paths
    )
    return _import(files, catalog, skip_invalid)


def _as_line(problem: Json) -> str:
    field = f"{problem['field']}: " if problem["field"] else ""
    return f"{problem['file']}:{problem['line']}: {field}{problem['message']}"


def _warn(report: Json) -> None:
    """One warning for the whole import, at the caller's line outside this package."""
    lines = [_as_line(each) for each in report["problems"] if not each["invalid"]]
    if not lines:
        return
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_globals.get("__name__", "").partition(".")[0] == "opkiln":
        frame, level = frame.f_back, level + 1
    more = ['and more, which the report has in "problems"'] if len(lines) > _MOST_WARNED else []
    warnings.warn("\n".join(lines[:_MOST_WARNED] + more), RecordWarning, stacklevel=level)


def _import(
    files: tuple[tuple[str, bytes | None], ...], catalog: str | None, skip_invalid: bool
) -> Json:
    replies: list[bytes] = []
    try:
        report: Json = json.loads(core.import_ops(replies, files, catalog, skip_invalid)[-1])
    except Error as error:
        for problem in json.loads(replies[-1])["problems"] if replies else []:
            error.add_note(_as_line(problem))
        raise
    _warn(report)
    return report


def remove(*ops: str, catalog: str | None = None) -> int:
    """Removes every record of each operator, and returns how many those were."""
    return int(call("RemoveOps", ops=ops, catalog=catalog)[-1]["removed"])


def remove_catalog(catalog: str) -> int:
    """Removes a catalogue, and returns how many records it had. "user" is only emptied."""
    return int(call("RemoveOps", catalog=catalog, all=True)[-1]["removed"])


def backup(path: str | os.PathLike[str]) -> Json:
    """Saves the whole registry to a file, which appears whole or not at all.

    The result counts its "catalogs" and "records", without the built-in ones.
    """
    report: Json = json.loads(core.transfer(os.fsencode(path), False)[-1])
    return report


def restore(path: str | os.PathLike[str]) -> Json:
    """Checks a backup, and replaces the whole registry with it. The result counts as `backup`'s."""
    report: Json = json.loads(core.transfer(os.fsencode(path), True)[-1])
    return report


def _joined(replies: list[Json], key: str) -> list[Json]:
    return [item for reply in replies for item in reply[key]]


def _as_lists(filters: Mapping[str, object]) -> dict[str, object]:
    """The protocol has commas between a filter's values."""
    return {
        key: ",".join(value) if isinstance(value, list | tuple | set | frozenset) else value
        for key, value in filters.items()
    }


def catalogs() -> list[Json]:
    """Each catalogue's name, and its counts of records and operators."""
    return _joined(call("ListCatalogs"), "catalogs")


def list_ops(catalog: Values | None = None, **filters: Unpack[Filters]) -> list[Json]:
    """The records that pass every filter, in canonical spelling and in order of registration.

    `catalog` may be a shell pattern, so "*" searches them all.
    """
    return _joined(call("ListOps", **_as_lists({"catalog": catalog, **filters})), "records")


def export(catalog: Values | None = None, **filters: Unpack[Filters]) -> list[Json]:
    """The records as they were imported."""
    replies = call("ExportOps", **_as_lists({"catalog": catalog, **filters}))
    text = "".join(reply["text"] for reply in replies)
    return [json.loads(line) for line in text.split("\n") if line]


def show(
    op: str, catalog: str | None = None, *, backend: str | None = None, dynamic: bool = False
) -> Json:
    """The record that a call would get. `dynamic` says that the call's shapes are not known."""
    record: Json = call("GetOp", op=op, catalog=catalog, backend=backend, dynamic=dynamic)[-1][
        "record"
    ]
    return record


def _describe(operand: Any) -> Json:
    if operand is None:
        return {"dtype": "none"}
    if isinstance(operand, Mapping):
        return dict(operand)
    if isinstance(operand, str):
        parts = core.parse_description(operand) if operand else ("", None, None)
        return {
            k: v for k, v in zip(("dtype", "format", "shape"), parts, strict=True) if v is not None
        }
    if isinstance(operand, np.dtype) or (
        isinstance(operand, type) and issubclass(operand, np.generic)
    ):
        return {"dtype": np.dtype(operand).name}
    dtype = getattr(operand, "memory", operand).dtype
    name = dtype.name if isinstance(dtype, np.dtype) else str(dtype).rpartition(".")[2].lower()
    format = getattr(operand, "format", None) if hasattr(operand, "memory") else None
    return {"dtype": name, "shape": list(operand.shape)} | ({"format": format} if format else {})


def select(
    op: str,
    *inputs: Any,
    catalog: str | None = None,
    backend: str | None = None,
    out_dtypes: Sequence[str] | None = None,
    attrs: Mapping[str, object] | None = None,
    prefer: str | None = None,
) -> Json:
    """The record and dtype row that a call would get, and why each other dtype row lost.

    An input is an array, a dtype, text like "float16/NC1HWC0[-1,32,3,5]" whose format and shape
    may be left out, or a dict like `{"dtype": "float16", "format": "NHWC", "shape": [1, 3, 4, 5]}`.
    None leaves out an optional input. It succeeds even if no dtype row fits: see the result's
    "outcome".
    """
    texts = {k: v if isinstance(v, str) else json.dumps(v) for k, v in (attrs or {}).items()}
    return call(
        "SelectOp",
        op=op,
        inputs=[_describe(each) for each in inputs],
        catalog=catalog,
        backend=backend,
        out_dtypes=out_dtypes,
        attrs=texts,
        prefer=prefer,
    )[-1]


def diff(
    old: str, new: str, *, name: Values | None = None, backend: Values | None = None
) -> list[Json]:
    """The operators that differ between two catalogues, by dtype, format and dtype row."""
    filters = _as_lists({"name": name, "backend": backend})
    return _joined(call("DiffOps", old=old, new=new, **filters), "changes")

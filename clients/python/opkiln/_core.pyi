from collections.abc import Callable
from typing import Any, Self, final

from numpy.typing import DTypeLike, NDArray

version: str
MAX_LEAVES: int
MAX_SYMBOLS: int
MISSING: object

@final
class View:
    def __new__(
        cls,
        owner: object,
        address: int,
        dtype: str,
        shape: tuple[int, ...],
        strides: tuple[int, ...] | None,
        writable: bool,
        gpu: int | None = None,
        big_endian: bool = False,
        /,
    ) -> View: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...] | None: ...
    @property
    def gpu(self) -> int | None: ...
    @property
    def is_writable(self) -> bool: ...
    @property
    def device_shape(self) -> tuple[int, ...]: ...
    @property
    def format(self) -> str: ...
    @property
    def reshape_type(self) -> str: ...
    @property
    def groups(self) -> int: ...
    def formatted(
        self, format: str, shape: tuple[int, ...], reshape_type: str, groups: int, n_bytes: int, /
    ) -> View: ...
    def to_dlpack(self, versioned: bool, /) -> object: ...

class Set:
    def __new__(cls, members: object, open_rules: int = 0, /) -> Self: ...

@final
class Column:
    """Arrow data in any number of chunks, held with no copy (opkiln_arrow.h). It never changes.

    pyarrow.array(), pyarrow.chunked_array() and polars.Series() take one as it is.
    """

    def __new__(cls, source: object, /) -> Column:
        """Take an object of any Arrow type that has __arrow_c_array__ or __arrow_c_stream__."""
    @staticmethod
    def from_buffers(
        format: str, length: int, values: NDArray[Any], validity: NDArray[Any] | None, name: str, /
    ) -> Column:
        """Borrow contiguous arrays as one chunk of a fixed-width format, such as "l" or "tsn:".

        `validity` has a bit for each row, lowest first, which is 0 for a null. The values of
        format "b" are such bits too.
        """
    @property
    def name(self) -> str: ...
    @property
    def format(self) -> str:
        """Arrow's format string, such as "g", "tdD" or "d:15,2"; of a dictionary, its codes'."""
    @property
    def dictionary_format(self) -> str | None:
        """That of the dictionary's values, or None if it has no dictionary."""
    @property
    def dtype(self) -> str | None:
        """What a call computes with, such as "int64"; None if it would raise, naming the column.

        That is a date's or a time's integer, a decimal's digits without the point (up to 18 of
        them), or the codes of a dictionary that all the chunks share.
        """
    @property
    def n_bits(self) -> int:
        """The width of an element; 0 if filter_columns() leaves the column to its own library."""
    @property
    def n_chunks(self) -> int: ...
    @property
    def is_scalar(self) -> bool:
        """Whether it is the result of a reduction. It then has one row, which may be null."""
    def __len__(self) -> int: ...
    def view(self, format: str | None, name: str | None, /) -> Column:
        """The same memory as another type of its width, or under another name. None keeps one."""
    def buffers(self, chunk: int, /) -> tuple[int, int, NDArray[Any], NDArray[Any] | None]:
        """A fixed-width chunk's offset and length in rows, its values and its validity.

        Both arrays are uint8, start at row 0 (not at the offset) and keep the column alive. A
        result has one chunk at offset 0, writable arrays, and no validity if it has no null.
        """
    def __arrow_c_schema__(self) -> object: ...
    def __arrow_c_array__(self, requested_schema: object = None) -> tuple[object, object]:
        """Raise ValueError unless it has one chunk. A requested schema is ignored."""
    def __arrow_c_stream__(self, requested_schema: object = None) -> object: ...

@final
class Operation:
    def __new__(
        cls,
        text: str,
        names: tuple[str, ...] | None,
        attrs: tuple[tuple[str, object], ...],
        rules: int,
        served: bool,
        catalog: str | None,
        backend: str | None,
        fallback: Callable[..., Any] = ...,
        n_inputs: int = ...,
        in_place: bool = ...,
        /,
    ) -> Operation: ...
    @property
    def room(self) -> int: ...
    def __call__(self, *inputs: object, **keywords: object) -> Any: ...
    def infer(self, inputs: tuple[object, ...], out: object = None, /) -> View: ...
    def infer_all(self, inputs: tuple[object, ...], out: object = None, /) -> tuple[View, ...]: ...
    def program(self, inputs: tuple[object, ...], /) -> bytes: ...
    def explain(self, inputs: tuple[object, ...], /) -> list[bytes]: ...
    def warm(self, inputs: tuple[object, ...], /) -> list[bytes]: ...
    def updated_inputs(self, n_inputs: int, /) -> tuple[int, ...]: ...
    def fill(self, inputs: tuple[object, ...], out: object, threads: int = 0, /) -> int: ...
    def launch(self, inputs: tuple[object, ...], out: object, threads: int, /) -> Any: ...
    def run_on(
        self, inputs: tuple[object, ...], out: object, kind: object, gpu: int, stream: int | None, /
    ) -> Any: ...
    def run_columns(
        self, inputs: tuple[object, ...], empty_identity: bool = False, /
    ) -> tuple[Column, ...]:
        """Run with Arrow's nulls, and return a Column of one chunk for each output.

        An input is a Column, a scalar, a Set or a NumPy array. An array of rank 1 counts as a
        column with no nulls, and may be strided. The members of isin may be any of these; nulls
        among them are left out. A result that is an input Column, or a selection from one, keeps
        its type. Any other has the plain type of its dtype: see Column.view(). A reduction of no
        values is null, but count is 0; with `empty_identity`, sum, prod, any and all are 0, 1,
        False and True, as in Polars and pandas.
        """
    def filter_columns(
        self, inputs: tuple[object, ...], columns: tuple[Column, ...], wants_mask: bool = False, /
    ) -> tuple[tuple[Column | None, ...], Column | None, int]:
        """Keep the rows of `columns` where this operation, run on `inputs`, is true and not null.

        Return the kept columns, the mask and the number of rows kept. A kept column has one chunk,
        and its source's name, type and dictionary; it is None if the source's n_bits is 0. The mask
        is a bool Column with no nulls. It is None unless `wants_mask` or some kept column is None.
        """

class Jitted:
    _state: tuple[tuple[Any, ...], tuple[Any, ...]]
    def __call__(self, /, *args: Any, **keywords: Any) -> Any: ...

def guards_hold(guards: tuple[Any, ...], /) -> bool: ...
def variant_serves(
    variant: tuple[Any, ...], args: tuple[Any, ...], keywords: dict[str, Any], /
) -> bool: ...
def may_overlap(a: object, b: object, /) -> bool: ...
def call(method: str, parameters: str, /) -> list[bytes]: ...
def parse_description(text: str, /) -> tuple[str, str | None, tuple[int, ...] | None]: ...
def import_ops(
    replies: list[bytes],
    files: tuple[tuple[str, bytes | None], ...],
    catalog: str | None,
    skip_invalid: bool,
    /,
) -> list[bytes]: ...
def transfer(path: bytes, is_restore: bool, /) -> list[bytes]: ...
def expression_names(expression: str, /) -> tuple[str, ...]: ...
def parse_scalar(text: str, /) -> bool | int | float: ...
def borrow_threads(address: int, /) -> None: ...
def get_threads() -> int: ...
def set_threads(n: int, /) -> None: ...
def view_dlpack(capsule: object, /) -> View: ...
def exchange_add(
    cls: type, kind: object, rules: int, lend: Callable[[Any], object] = ..., /
) -> bool: ...
def exchange_stream(cls: type, gpu: int, /) -> int: ...
def exchange_empty(cls: type, model: View, /) -> Any: ...
def device_alloc(gpu: int, size: int, /) -> int: ...
def device_free(gpu: int, address: int, /) -> None: ...
def device_finish(gpu: int, /) -> None: ...
def stream_finish(gpu: int, stream: int, /) -> None: ...
def shared_empty(shape: object, dtype: DTypeLike, /) -> NDArray[Any]: ...

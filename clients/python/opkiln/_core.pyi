from collections.abc import Callable
from typing import Any, Self, final

from numpy.typing import DTypeLike, NDArray

version: str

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
        /,
    ) -> View: ...
    @property
    def dtype(self) -> str: ...
    @property
    def shape(self) -> tuple[int, ...]: ...
    @property
    def strides(self) -> tuple[int, ...] | None: ...
    @property
    def device_shape(self) -> tuple[int, ...]: ...
    @property
    def format(self) -> str: ...
    @property
    def reshape_type(self) -> str: ...
    def formatted(
        self, format: str, shape: tuple[int, ...], reshape_type: str, n_bytes: int, /
    ) -> View: ...
    def to_dlpack(self, versioned: bool, /) -> object: ...

class Set:
    def __new__(cls, members: object, /) -> Self: ...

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
        fallback: Callable[..., Any] = ...,
        n_inputs: int = ...,
        in_place: bool = ...,
        /,
    ) -> Operation: ...
    @property
    def room(self) -> int: ...
    def __call__(self, *inputs: object, **keywords: object) -> Any: ...
    def infer(self, inputs: tuple[object, ...], out: object = None, /) -> View: ...
    def fill(self, inputs: tuple[object, ...], out: object, threads: int = 0, /) -> int: ...

def call(method: str, parameters: str, /) -> list[bytes]: ...
def import_ops(
    replies: list[bytes],
    files: tuple[tuple[str, bytes], ...],
    catalog: str | None,
    skip_invalid: bool,
    /,
) -> list[bytes]: ...
def expression_names(expression: str, /) -> tuple[str, ...]: ...
def set_threads(n: int, /) -> None: ...
def view_dlpack(capsule: object, /) -> View: ...
def shared_empty(shape: object, dtype: DTypeLike, /) -> NDArray[Any]: ...

"""Shows Dynamo, the tracer of `torch.compile`, a way round the extension, which it cannot read.

This module must work before PyTorch is imported, so it can only set the attributes that Dynamo
looks for. opkiln.torch._direct.in_graph has the rest, and is imported once Dynamo is tracing.
"""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

T = TypeVar("T")


def is_tracing() -> bool:
    """True only in code that Dynamo reads, and never in code that runs."""
    compiler = sys.modules.get("torch.compiler")
    return compiler is not None and compiler.is_dynamo_compiling()


def trace_as(target: object, function: Callable[..., Any]) -> None:
    """Dynamo will read `function` in place of a call of `target`, whose class is `redirected`."""
    setattr(target, "__original_fn", function)


def redirected(cls: type[T]) -> type[T]:
    """Lets `trace_as` act on instances. Of Dynamo's marks, only this one is not just for functions.

    It is on the class, from where `functools.wraps` does not copy it to a user's wrapper.
    """

    def construct(*args: Any, **keywords: Any) -> Any:
        from opkiln.torch._direct.in_graph import outside

        return outside(cls, *args, **keywords)

    setattr(cls, "__script_if_tracing_wrapper", True)
    trace_as(cls, construct)
    return cls


def constant(function: T) -> T:
    """Dynamo will run the function while it traces, and keep the result."""
    setattr(function, "_dynamo_marked_constant", True)  # noqa: B010
    return function

"""The backend for `torch.compile`. Its passes are in `_compile`."""

from collections.abc import Mapping, Sequence
from typing import Any

from torch.fx import GraphModule

_MODES = ("default", "reduce-overhead", "max-autotune", "max-autotune-no-cudagraphs")


def backend(
    module: GraphModule,
    examples: Sequence[Any],
    options: Mapping[str, int] | None = None,
    mode: str | None = None,
) -> Any:
    """For `torch.compile(model, backend="opkiln")`, forward and backward.

    It fuses element-wise steps and reductions, and leaves the rest to PyTorch. Inductor's modes are
    accepted, and all mean the same. The only option is `min_elements`, by default 0: PyTorch runs
    each region whose tensors all have fewer.
    """
    from opkiln.torch._compile.graph import compile_graph

    if mode is not None and mode not in _MODES:
        raise ValueError(f"there is no mode {mode!r}; the modes are {', '.join(_MODES)}")
    rest = dict(options or {})
    min_elements = rest.pop("min_elements", 0)
    if rest:
        raise ValueError(f"opkiln has no option {', '.join(rest)}; it has min_elements")
    if not isinstance(min_elements, int) or min_elements < 0:
        raise ValueError(f"min_elements cannot be {min_elements!r}")
    return compile_graph(module, examples, min_elements)

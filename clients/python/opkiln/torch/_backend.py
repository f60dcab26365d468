"""The backend for `torch.compile`: mask operators are fused, and the rest runs eagerly."""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor
from torch.fx import Graph, GraphModule, Node

from opkiln.torch._arrays import compress, n_threads, view
from opkiln.torch._fuse import Chain, example, find_chains
from opkiln.torch._launch import MIN_ELEMENTS, attempt, is_plain
from opkiln.torch._layout import strides_in_order


def _extract(graph: Graph, chain: Chain) -> GraphModule:
    """The chain as a graph of its own, for the calls that we leave to PyTorch."""
    own = Graph()
    copies: dict[Node, Node] = {
        node: own.placeholder(f"x{i}") for i, node in enumerate(chain.inputs)
    }
    for node in graph.nodes:
        if node in chain.nodes:
            copies[node] = own.node_copy(node, copies.__getitem__)
    own.output(copies[chain.nodes[0]])
    return GraphModule(torch.nn.Module(), own)


def _axes_inner_first(result: Tensor) -> list[int]:
    """The axis order that the result had in tracing. Later views in the graph may rely on it."""
    strides = [s if isinstance(s, int) else s.node.hint or 0 for s in result.stride()]
    is_unit = [isinstance(extent, int) and extent == 1 for extent in result.shape]
    return sorted(range(len(strides)), key=lambda axis: (strides[axis], not is_unit[axis], -axis))


def _to_function(graph: Graph, chain: Chain, min_elements: int) -> Callable[..., Any]:
    operation, unfused = chain.spec.operation("torch"), _extract(graph, chain)
    order = _axes_inner_first(example(chain.nodes[0]))

    def run(*inputs: Any) -> Tensor | None:
        operands = tuple([view(each) if isinstance(each, Tensor) else each for each in inputs])
        result = operation.infer(operands)
        shape, dtype = result.shape, getattr(torch, result.dtype)
        if shape[:1] == (-1,):
            return compress(operation, operands, result)
        if 0 in shape:
            return None
        out = torch.empty_strided(shape, strides_in_order(shape, order), dtype=dtype, device="cpu")
        operation.fill(operands, view(out), n_threads())
        return out

    def fused(*inputs: Any) -> Any:
        is_large = any(isinstance(v, Tensor) and v.numel() >= min_elements for v in inputs)
        is_ours = is_large and all(map(is_plain, inputs))
        result = attempt(chain.spec.text, run, *inputs) if is_ours else None
        return unfused(*inputs) if result is None else result

    return fused


def _fuse(min_elements: int, module: GraphModule, _examples: Sequence[Any]) -> Any:
    from functorch.compile import make_boxed_func

    graph = module.graph
    for chain in find_chains(graph):
        last = chain.nodes[0]
        with graph.inserting_after(last):
            fused = graph.call_function(
                _to_function(graph, chain, min_elements), tuple(chain.inputs)
            )
        fused.meta = dict(last.meta)
        last.replace_all_uses_with(fused)
        for node in chain.nodes:  # each comes after all that use it
            graph.erase_node(node)
    module.recompile()
    return make_boxed_func(module.forward)


def backend(
    module: GraphModule, examples: Sequence[Any], options: Mapping[str, int] | None = None
) -> Any:
    """For `torch.compile(model, backend="opkiln")`, forward and backward.

    Each chain of mask operators becomes one kernel. The only option is `min_elements`, which is
    as in `enable`.
    """
    # This import takes a second, which programs that never compile should not have to pay.
    from torch._dynamo.backends.common import aot_autograd

    rest = dict(options or {})
    fuse = functools.partial(_fuse, rest.pop("min_elements", MIN_ELEMENTS))
    if rest:
        raise ValueError(f"opkiln has no option {', '.join(rest)}; it has min_elements")
    compiler = aot_autograd(fw_compiler=fuse, bw_compiler=fuse, keep_inference_input_mutations=True)
    return compiler(module, examples)

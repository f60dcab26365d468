"""Compiles a graph of Dynamo's. Importing this takes a second, because of PyTorch's tracers."""

import functools
from collections.abc import Callable, Sequence
from typing import Any

import torch
from torch._dynamo.backends.common import aot_autograd
from torch._functorch.partitioners import min_cut_rematerialization_partition
from torch.fx import GraphModule
from torch.fx.graph import _BoxedCodeGen

from opkiln.torch._compile.assemble import assemble
from opkiln.torch._compile.decompositions import decompositions
from opkiln.torch._compile.regions import partition
from opkiln.torch._compile.simplify import simplify


def compile_functional(
    module: GraphModule, _examples: Sequence[Any], *, min_elements: int
) -> Callable[[list[Any]], Any]:
    """For a forward or a backward graph of ATen's operators. The function empties its list of
    arguments, so that a tensor that was saved for the backward pass is freed at its last use."""
    simplify(module.graph)
    graph = assemble(partition(module.graph), min_elements)
    graph.set_codegen(_BoxedCodeGen())
    forward = GraphModule(module, graph).forward

    def run(arguments: list[Any]) -> Any:
        # The caller does autograd's bookkeeping, for views and version counters too.
        with torch._C._AutoDispatchBelowADInplaceOrView():
            return forward(arguments)

    run._boxed_call = True  # type: ignore[attr-defined]
    return run


def compile_graph(module: GraphModule, examples: Sequence[Any], min_elements: int) -> Any:
    compiler = functools.partial(compile_functional, min_elements=min_elements)
    return aot_autograd(
        fw_compiler=compiler,
        bw_compiler=compiler,
        decompositions=decompositions(),
        # It saves few tensors for the backward pass, whose kernels compute the rest again.
        partition_fn=min_cut_rematerialization_partition,
        keep_inference_input_mutations=True,
    )(module, examples)

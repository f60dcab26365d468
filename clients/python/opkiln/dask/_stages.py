"""Cuts a formula into stages, each of which runs as one kernel on each chunk.

A step that needs more than its own chunk, such as a reduction along an axis that is cut, becomes a
Dask array of its own. That is an input of the steps after it.
"""

from collections.abc import Sequence
from typing import Any

import numpy as np

from opkiln._formula import REDUCTIONS, TUPLE, Call, Formula, Term, add_value, calls_in, rewrite
from opkiln._spec import Spec
from opkiln.dask._chunked import describe, is_array
from opkiln.dask._grid import cuts_of, is_known, spans
from opkiln.dask._reduce import reduced_axes
from opkiln.dask._sinks import SINKS, store
from opkiln.dask._unpack import unpack_inputs


def build(formula: Formula, like: Spec, dtypes: Sequence[str]) -> Any:
    """An array for each of `dtypes`, in a tuple if there are several.

    `like` gives the promotion rules, and says whether the runs are served.
    """
    formula = Formula(formula.term, dict(formula.values))
    while (fewer := _cut(formula, like, keeps_local=True)) is not None:
        formula = fewer
    if formula.outermost.op == TUPLE:
        outputs = zip(formula.outermost.args.values(), dtypes, strict=True)
        return tuple(build(Formula(term, formula.values), like, [dtype]) for term, dtype in outputs)

    formula = unpack_inputs(formula, like)
    if not _may_keep_reductions(formula, like):
        formula = _cut(formula, like, keeps_local=False) or formula
    return SINKS.get(formula.outermost.op, store)(formula, like, dtypes[0])


def _cut(formula: Formula, like: Spec, *, keeps_local: bool) -> Formula | None:
    """The formula without the inner steps that need their own stage, or None if it has none."""
    values, root = formula.values, formula.outermost
    n_values = len(values)
    arrays = [values[name] for name in _arrays_in(formula)]
    staged: dict[Term, Term] = {}

    def stage(term: Term) -> Term:
        if isinstance(term, Call) and term not in staged:
            part = Formula(term, values)
            staged[term] = add_value(values, build(part, like, [describe(part, like).dtype]))
        return staged.get(term, term)

    def change(part: Term) -> Term:
        if not isinstance(part, Call):
            return part
        inner = {name: arg for name, arg in part.args.items() if isinstance(arg, Call)}
        args = dict(part.args)
        for name, arg in inner.items():
            if part.uses.get(name) == "whole":
                is_cut = any(hasattr(values[n], "shape") for n in Formula(arg, values).names())
            elif arg.op in REDUCTIONS:
                is_cut = not (keeps_local and _is_local(Formula(arg, values), like, arrays))
            else:
                is_cut = arg.op in SINKS
            # The outputs are built anyway. Another step may need one too, and then shares it.
            if is_cut and (part.op != TUPLE or arg in staged):
                args[name] = stage(arg)
        return part.with_args(args)

    term = rewrite(root, change) if root.args else formula.term
    return Formula(term, values) if len(values) > n_values else None


def _is_local(reduction: Formula, like: Spec, arrays: list[Any]) -> bool:
    """Whether each chunk has whole rows to reduce, and the result lines up with that chunk."""
    call = reduction.outermost
    if not reduction.option(call, "keepdims", False):
        return False
    rank = len(describe(reduction, like).shape)
    for axis in reduced_axes(reduction, call, rank):
        cuts = {cuts_of(array, axis - rank) for array in arrays if spans(array, axis - rank)}
        if len(cuts) > 1 or not all(len(each) == 1 and is_known(each) for each in cuts):
            return False
    return True


def _may_keep_reductions(formula: Formula, like: Spec) -> bool:
    """Whether the outermost step covers the shape of the inputs, as its tasks take it to."""
    call = formula.outermost
    if not any(each.op in REDUCTIONS for each in calls_in(formula.term)[:-1]):
        return True
    if call.op in SINKS and call.op not in REDUCTIONS:
        return False
    covered = next(iter(call.args.values())) if call.op in REDUCTIONS else call
    shapes = (describe(Formula(n, formula.values), like).shape for n in _arrays_in(formula))
    return describe(Formula(covered, formula.values), like).shape == np.broadcast_shapes(*shapes)


def _arrays_in(formula: Formula) -> list[str]:
    return [name for name in formula.names(broadcast_only=True) if is_array(formula.values[name])]

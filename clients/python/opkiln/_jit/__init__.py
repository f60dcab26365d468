"""`opkiln.jit`, which traces a Python function to an expression (docs/jit.md).

function    the callable, and the variants that it has traced
arguments   which calls a variant serves
watch       the globals and closure values that a trace depends on
trace       runs the function on stand-ins, and makes a `Program`
values      those stand-ins, whose operators are in `steps`
numpy_api   NumPy's functions on them, and in `calls` opkiln's own
graph       the steps, and their text; `pushdown` moves `views` onto the inputs
record      a traced function as an operator's record
"""

"""Usage: public_names.py MODULE...

Prints each public name of the modules, of their classes, and of their functions' parameters.
"""

import importlib
import inspect
import sys


def is_ours(value):
    return str(getattr(value, "__module__", "")).startswith("opkiln")


def names_in(module):
    """Without __all__, those that the module itself defines."""
    return getattr(module, "__all__", None) or [
        name
        for name, value in vars(module).items()
        if name[0] != "_" and getattr(value, "__module__", None) == module.__name__
    ]


def parameters_of(value):
    try:
        parameters = inspect.signature(value).parameters.values()
    except (TypeError, ValueError):  # it is not callable, or is written in C
        return []
    keywords = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)
    return [each.name for each in parameters if each.kind in keywords and each.name != "self"]


def public_names(path, value):
    yield path
    if inspect.isclass(value) and is_ours(value):
        # A member that comes from a class of Python's or of a framework is not ours to keep.
        members = {name for each in value.__mro__ if is_ours(each) for name in vars(each)}
        for name in members:
            if name[0] != "_":
                yield from public_names(f"{path}.{name}", getattr(value, name))
        if "__init__" not in members:
            return
    yield from (f"{path}({name})" for name in parameters_of(value))


if __name__ == "__main__":
    for module in map(importlib.import_module, sys.argv[1:]):
        for name in names_in(module):
            print(*public_names(f"{module.__name__}.{name}", getattr(module, name)), sep="\n")

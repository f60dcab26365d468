"""Finds all that a function can read apart from its arrays, so that a change to it is noticed.

The walk starts from the names in the function's code, and follows them through globals, closures,
modules, classes, objects and containers. It takes only those attributes that some code on its way
names. The result is a tuple of guards, which the extension (ext/guard.c) tests at each call.
"""

import builtins
import collections
import dis
import enum
import functools
import sys
import types
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

import numpy as np

from opkiln._callables import Operator, run
from opkiln._jit.errors import refusal
from opkiln._jit.values import Traced
from opkiln._kinds import is_masked
from opkiln._native import core

# The kinds of guard, as in ext/guard.c.
_ITEM, _ATTRIBUTE, _LENGTH, _ITEMS, _ELEMENTS = range(5)

_MOST_GUARDS = 2000

# Their functions give results that depend on their arguments alone, or give none.
_PURE_MODULES = frozenset(
    """_abc _collections _functools _operator abc builtins cmath collections contextlib copy
    dataclasses enum fractions functools itertools logging math ml_dtypes numbers numpy operator
    opkiln scipy statistics types typing warnings""".split()  # noqa: SIM905
)
_IMPURE_NAMES = frozenset(("random", "load", "loadtxt", "fromfile", "genfromtxt", "memmap", "run"))
_IMPURE = (builtins.open, input, eval, exec, globals, __import__, run)
_TUPLE_FIELD = type(vars(collections.namedtuple("Pair", "first"))["first"])
_CONSTANTS = (
    *(bool, int, float, complex, str, bytes, range, types.NoneType, types.EllipsisType),
    *(np.generic, np.dtype, np.ufunc, enum.Enum, core.Operation, core.Set),
    *(types.MemberDescriptorType, types.GetSetDescriptorType, types.WrapperDescriptorType),
    *(types.MethodDescriptorType, types.CodeType, _TUPLE_FIELD),
)
_CONTAINERS = (tuple, list, dict, set, frozenset, collections.deque, types.MappingProxyType)

# What leads from a wrapper to the function or value inside it.
_PARTS: dict[type, tuple[str, ...]] = {
    types.MethodType: ("__func__", "__self__"),
    functools.partial: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
# Under a special name, these run without any code naming them.
_METHODS = (types.FunctionType, staticmethod, classmethod, property)


class Unwatchable(Exception):
    """The function may read something whose changes cannot be seen. The message says what."""


class _Names(NamedTuple):
    globals: frozenset[str]
    attributes: frozenset[str]
    imports: frozenset[str]


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> _Names:
    inner = [names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    used = [(each.opname, each.argval) for each in dis.get_instructions(code)]

    def named_by(*opnames: str) -> frozenset[str]:
        return frozenset(name for opname, name in used if opname in opnames)

    own = _Names(
        named_by("LOAD_GLOBAL", "LOAD_NAME"),
        named_by("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM"),
        named_by("IMPORT_NAME"),
    )
    return _Names(*(frozenset().union(*sets) for sets in zip(own, *inner, strict=True)))


def _is_pure(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _PURE_MODULES and "random" not in (module or "")


def guards_for(function: Any, arguments: Iterable[Any] = ()) -> tuple[tuple[Any, ...], ...]:
    walk = _Walk()
    walk.pending += [function, *arguments]
    while walk.pending:
        while walk.pending:
            walk.visit(walk.pending.pop())
        # The code that was just found may name more attributes of the objects found before.
        for owner in list(walk.owners):
            walk.visit_attributes(owner)
    return tuple(walk.guards.values())


class _Walk:
    def __init__(self) -> None:
        self.guards: dict[tuple[int, int, Any], tuple[Any, ...]] = {}
        self.pending: list[Any] = []
        self.owners: list[Any] = []  # the modules, classes and objects that have attributes
        self.attributes: set[str] = set()
        self.computes_names = False
        self.seen: dict[int, Any] = {}

    def guard(self, kind: int, owner: Any, key: Any, expected: Any, of: Any = None) -> None:
        """`of` is the object that `owner` stands for, if that is made anew each time."""
        identity = (kind, id(owner if of is None else of), key)
        if identity in self.guards:
            return
        if len(self.guards) == _MOST_GUARDS:
            raise Unwatchable(f"more than {_MOST_GUARDS} values")
        self.guards[identity] = (kind, owner, key, expected)
        if kind in (_ITEM, _ATTRIBUTE) and expected is not core.MISSING:
            self.pending.append(expected)
        elif kind == _ITEMS:
            self.pending += expected

    def guard_item(self, mapping: Mapping[str, Any], key: str, of: Any = None) -> None:
        self.guard(_ITEM, mapping, key, mapping.get(key, core.MISSING), of)

    def guard_attribute(self, owner: Any, name: str) -> None:
        self.guard(_ATTRIBUTE, owner, name, getattr(owner, name, core.MISSING))

    def visit(self, value: Any) -> None:
        cls = type(value)
        if id(value) in self.seen or issubclass(cls, _CONSTANTS):
            return
        self.seen[id(value)] = value
        if issubclass(cls, Traced):
            raise refusal("the function keeps a traced value outside itself; return that instead")
        if cls is Operator or any(value is each for each in _IMPURE):
            raise Unwatchable(repr(value))
        self.computes_names |= value is getattr or value is vars

        if cls in _PARTS:
            self.pending += [getattr(value, name) for name in _PARTS[cls]]
        elif issubclass(cls, np.ndarray):
            if value.dtype.hasobject or is_masked(value):
                raise Unwatchable(f"a {cls.__name__} of {value.dtype}")
            self.guard(_ELEMENTS, value, None, np.array(value, order="C"))
        elif issubclass(cls, types.ModuleType):
            self.owners.append(value)
        elif issubclass(cls, type):
            own = [base for base in value.__mro__ if not _is_pure(base.__module__)]
            self.owners += own
            if not all(map(_shows_its_state, own)):
                raise Unwatchable(repr(value))
        elif cls is types.FunctionType:
            self.visit_function(value)
        elif cls is types.BuiltinFunctionType:
            if not isinstance(value.__self__, types.ModuleType | None):
                self.pending.append(value.__self__)
            elif not _is_pure(value.__module__):
                raise Unwatchable(f"{value.__module__}.{value.__name__}")
        else:
            self.visit_object(value)

    def visit_function(self, function: types.FunctionType) -> None:
        if _is_pure(function.__globals__.get("__name__")):
            self.pending += [getattr(function, "__wrapped__", None)]
            return
        names = names_in(function.__code__)
        self.attributes |= names.attributes
        self.computes_names |= "__dict__" in names.attributes or "attrgetter" in names.attributes
        self.owners.append(function)
        self.guard(_ATTRIBUTE, function, "__code__", function.__code__)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self.guard_attribute(function, name)
        for name in names.globals:
            self.guard_item(function.__globals__, name)
            if name not in function.__globals__:
                self.pending.append(getattr(builtins, name, None))
        for cell in function.__closure__ or ():
            try:
                self.guard(_ATTRIBUTE, cell, "cell_contents", cell.cell_contents)
            except ValueError:
                self.guard(_ATTRIBUTE, cell, "cell_contents", core.MISSING)
        for name in names.imports:
            package = function.__globals__.get("__package__") or ""
            modules = (name, name.partition(".")[0], f"{package}.{name}".strip("."))
            self.pending += [sys.modules.get(module) for module in modules]

    def visit_object(self, value: Any) -> None:
        cls = type(value)
        if isinstance(value, tuple | frozenset):
            self.pending += value
        elif isinstance(value, _CONTAINERS):
            self.guard(_ITEMS, value, None, tuple(value))
            if isinstance(value, Mapping):
                self.guard(_ITEMS, value.values(), "values", tuple(value.values()), value)
        elif cls.__module__ == "logging" or (callable(value) and _is_pure(cls.__module__)):
            self.pending.append(getattr(value, "__wrapped__", None))
            return
        elif not all(map(_shows_its_state, cls.__mro__)):
            raise Unwatchable(f"a {cls.__module__}.{cls.__qualname__}")
        if cls not in _CONTAINERS:
            self.owners.append(value)
            self.pending.append(cls)

    def is_read(self, name: str) -> bool:
        return name in self.attributes or (self.computes_names and not name.startswith("__"))

    def visit_attributes(self, owner: Any) -> None:
        space = getattr(owner, "__dict__", {})
        is_class = isinstance(owner, type)
        if isinstance(owner, types.ModuleType) and _is_pure(owner.__name__):
            for name in self.attributes & _IMPURE_NAMES:
                if hasattr(owner, name):
                    raise Unwatchable(f"{owner.__name__}.{name}")
            return
        for name in list(space):
            is_special = is_class and name.startswith("__") and type(space[name]) in _METHODS
            if is_special or self.is_read(name):
                self.guard_item(space, name, owner)
        # An attribute that appears later may hide a class's, or answer a hasattr().
        if hasattr(owner, "__dict__") and not isinstance(owner, types.FunctionType):
            self.guard(_LENGTH, space, None, len(space), owner)
        for cls in () if is_class else type(owner).__mro__:
            for name, slot in vars(cls).items() if "__slots__" in vars(cls) else ():
                if isinstance(slot, types.MemberDescriptorType) and self.is_read(name):
                    self.guard_attribute(owner, name)


def _shows_its_state(cls: type) -> bool:
    """False for a class written in C that adds fields, such as an iterator or a generator."""
    base = cls.__base__
    return (
        base is None
        or cls.__basicsize__ == base.__basicsize__
        or not {"__dict__", "__slots__", "__weakref__"}.isdisjoint(vars(cls))
    )

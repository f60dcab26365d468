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
import itertools
import operator
import sys
import types
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from opkiln._callables import Operator, run
from opkiln._jit.errors import refusal
from opkiln._jit.values import Traced
from opkiln._kinds import is_masked
from opkiln._native import core

# The kinds of guard, as in ext/guard.c.
_ITEM, _ATTRIBUTE, _LENGTH, _ITEMS, _ELEMENTS = range(5)

Guard = tuple[int, Any, Any, Any]

_MOST_GUARDS = 2000

# Their functions give results that depend on their arguments alone, or give none.
_PURE_MODULES = frozenset(
    """_abc _collections _functools _operator abc builtins cmath collections contextlib copy
    dataclasses enum fractions functools itertools logging math ml_dtypes numbers numpy operator
    opkiln reprlib scipy statistics types typing warnings""".split()
)
_IMPURE_NAMES = frozenset(("random", "load", "loadtxt", "fromfile", "genfromtxt", "memmap", "run"))
_IMPURE = (builtins.open, input, eval, exec, globals, __import__, run)
_NAME_COMPUTERS = (getattr, vars, operator.attrgetter, operator.methodcaller)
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
    functools.partialmethod: ("func", "args", "keywords"),
    functools.cached_property: ("func",),
    property: ("fget",),
    staticmethod: ("__func__",),
    classmethod: ("__func__",),
    slice: ("start", "stop", "step"),
}
# Under a special name, these run without any code naming them.
_METHODS = (types.FunctionType, staticmethod, classmethod, property)


class Unwatchable(Exception):
    """No guard can tell whether a trace still holds. The message says why."""


def _hidden(what: str) -> Unwatchable:
    return Unwatchable(f"it may read {what}, whose changes cannot be seen")


class _Names(NamedTuple):
    """What code loads, once for each mention."""

    globals: tuple[str, ...]
    cells: tuple[str, ...]
    attributes: tuple[str, ...]
    imports: tuple[str, ...]
    assigned: tuple[str, ...]  # but not by an operator such as +=


@functools.lru_cache(1024)
def names_in(code: types.CodeType) -> _Names:
    inner = [names_in(each) for each in code.co_consts if isinstance(each, types.CodeType)]
    instructions = [each for each in dis.get_instructions(code) if each.opname != "EXTENDED_ARG"]
    used = [(each.opname, each.argval) for each in instructions]

    def named_by(*opnames: str) -> tuple[str, ...]:
        return tuple(name for opname, name in used if opname in opnames)

    own = _Names(
        named_by("LOAD_GLOBAL", "LOAD_NAME"),
        named_by("LOAD_DEREF"),
        named_by("LOAD_ATTR", "LOAD_METHOD", "LOAD_SUPER_ATTR", "IMPORT_FROM")
        # A class pattern reads attributes that no instruction names.
        + tuple("__dict__" for opname, _ in used if opname == "MATCH_CLASS"),
        named_by("IMPORT_NAME"),
        tuple(
            each.argval
            for before, each in itertools.pairwise(instructions)
            if each.opname in ("STORE_GLOBAL", "STORE_DEREF", "STORE_ATTR")
            and before.opname != "SWAP"
            and not (before.opname == "BINARY_OP" and before.argrepr.endswith("="))
        ),
    )
    return _Names(*(tuple(itertools.chain(*names)) for names in zip(own, *inner, strict=True)))


def _is_pure(module: str | None) -> bool:
    return (module or "").partition(".")[0] in _PURE_MODULES and "random" not in (module or "")


def _has_library_state(cls: type) -> bool:
    """Whether code that the walk does not read, such as a UserDict's, keeps attributes in it."""
    return any(
        _is_pure(base.__module__)
        and base.__module__.partition(".")[0] not in ("logging", "opkiln", "typing", "enum")
        and isinstance(vars(base).get("__init__"), types.FunctionType)
        for base in cls.__mro__
    )


def _is_impure(value: Any) -> bool:
    if isinstance(value, np.ufunc):  # one from frompyfunc hides its function
        return all(signature.endswith("O") for signature in value.types)
    if isinstance(value, type | types.FunctionType | types.BuiltinFunctionType):
        is_reader = _is_pure(value.__module__) and value.__name__ in _IMPURE_NAMES
        return is_reader or any(value is each for each in _IMPURE)
    return type(value) in (Operator, np.void)


class Watch:
    """What a function, and the objects among its arguments, lead to. Make it before the trace."""

    def __init__(self, *roots: Any) -> None:
        self.roots = roots
        self.guards: dict[tuple[int, int, Any], Guard] = {}
        self.pending: list[Any] = list(roots)
        self.owners: list[Any] = []  # the modules, classes and objects that have attributes
        self.attributes: set[str] = set()
        self.mentions: collections.Counter[str] = collections.Counter()
        self.assigned: set[str] = set()
        self.names: dict[int, str] = {}  # by which each value or cell was reached
        self.computes_names = False
        self.seen: dict[int, Any] = {}
        while self.pending:
            while self.pending:
                self.visit(self.pending.pop())
            # The code that was just found may name more attributes of the objects found before.
            for owner in list(self.owners):
                self.visit_attributes(owner)

    def after_trace(self) -> tuple[Guard, ...]:
        """The guards for the state that the trace left.

        A function that changes a value and also reads it, as in `self.t += 1; x / self.t`, means
        something new at each call. One that only counts or logs its calls does not.
        """
        broken = [guard for guard in self.guards.values() if not core.guards_hold((guard,))]
        guards = (Watch(*self.roots) if broken else self).guards
        grown = {id(owner) for kind, owner, _, _ in broken if kind == _LENGTH}
        broken += [g for key, g in guards.items() if key not in self.guards and id(g[1]) in grown]
        for kind, owner, key, expected in broken:
            is_named = kind in (_ITEM, _ATTRIBUTE) and type(owner) is not types.CellType
            name = key if is_named else self.names.get(id(owner), "")
            has_shrunk = kind == _ITEMS and len(owner) < len(expected)
            is_read = self.mentions[name] > (name not in self.assigned)
            if kind != _LENGTH and (is_read or has_shrunk):
                raise Unwatchable(f"it changes {name or 'a container'}, which it also reads")
        return tuple(guards.values())

    def guard(self, kind: int, owner: Any, key: Any, expected: Any, of: Any = None) -> None:
        """`of` is the object that `owner` stands for, if that is made anew each time."""
        identity = (kind, id(owner if of is None else of), key)
        if identity in self.guards:
            return
        if len(self.guards) == _MOST_GUARDS:
            raise _hidden(f"more than {_MOST_GUARDS} values")
        self.guards[identity] = (kind, owner, key, expected)
        if kind in (_ITEM, _ATTRIBUTE) and expected is not core.MISSING:
            self.pending.append(expected)
            self.names[id(expected)] = (
                self.names[id(owner)] if type(owner) is types.CellType else key
            )
        elif kind == _ITEMS:
            self.pending += expected
            name = self.names.get(identity[1], "")
            for each in (owner, *expected):
                self.names.setdefault(id(each), name)

    def guard_item(self, mapping: Mapping[str, Any], key: str, of: Any = None) -> None:
        self.guard(_ITEM, mapping, key, mapping.get(key, core.MISSING), of)

    def guard_attribute(self, owner: Any, name: str) -> None:
        self.guard(_ATTRIBUTE, owner, name, getattr(owner, name, core.MISSING))

    def visit(self, value: Any) -> None:
        cls = type(value)
        if id(value) in self.seen:
            return
        self.seen[id(value)] = value
        if issubclass(cls, Traced):
            raise refusal("the function keeps a traced value outside itself; return that instead")
        if _is_impure(value):
            raise _hidden(repr(value))
        self.computes_names |= any(each is value or each is cls for each in _NAME_COMPUTERS)

        if issubclass(cls, (*_CONSTANTS, np.ndarray, type)) and not _is_pure(cls.__module__):
            self.owners.append(value)  # the user's subclass may add methods and attributes
            self.pending.append(cls)
        if issubclass(cls, _CONSTANTS):
            return
        if cls in _PARTS:
            self.pending += [getattr(value, name) for name in _PARTS[cls]]
        elif issubclass(cls, np.ndarray):
            if value.dtype.hasobject or is_masked(value):
                raise _hidden(f"a {cls.__name__} of {value.dtype}")
            self.guard(_ELEMENTS, value, None, np.array(value, order="C"))
        elif issubclass(cls, types.ModuleType):
            self.owners.append(value)
        elif issubclass(cls, type):
            own = [base for base in value.__mro__ if not _is_pure(base.__module__)]
            self.owners += own
            if not all(map(_shows_its_state, own)):
                raise _hidden(repr(value))
        elif cls is types.FunctionType:
            self.visit_function(value)
        elif cls is types.BuiltinFunctionType:
            if not isinstance(value.__self__, types.ModuleType | None):
                self.pending.append(value.__self__)
            elif not _is_pure(value.__module__):
                raise _hidden(f"{value.__module__}.{value.__name__}")
        else:
            self.visit_object(value)

    def visit_function(self, function: types.FunctionType) -> None:
        if _is_pure(function.__globals__.get("__name__")):
            # functools.singledispatch keeps the other functions in a registry.
            self.pending += [getattr(function, name, None) for name in ("__wrapped__", "registry")]
            return
        names = names_in(function.__code__)
        self.attributes.update(names.attributes)
        self.mentions.update((*names.globals, *names.cells, *names.attributes))
        if function.__name__ != "__init__":  # which ran before the trace
            self.assigned.update(names.assigned)
        self.computes_names |= not {"__dict__", "attrgetter", "methodcaller"}.isdisjoint(
            names.attributes
        )
        self.owners.append(function)
        self.guard(_ATTRIBUTE, function, "__code__", function.__code__)
        for name in ("__defaults__", "__kwdefaults__"):
            if getattr(function, name):
                self.guard_attribute(function, name)
        for name in names.globals:
            self.guard_item(function.__globals__, name)
            if name not in function.__globals__:
                self.pending.append(getattr(builtins, name, None))
        for name, cell in zip(
            function.__code__.co_freevars, function.__closure__ or (), strict=True
        ):
            self.names[id(cell)] = name
            try:
                self.guard(_ATTRIBUTE, cell, "cell_contents", cell.cell_contents)
            except ValueError:
                self.guard(_ATTRIBUTE, cell, "cell_contents", core.MISSING)
        for name in names.imports:
            package = function.__globals__.get("__package__") or ""
            modules = (name, name.partition(".")[0], f"{package}.{name}".strip("."))
            for module in modules:
                self.guard_item(sys.modules, module)

    def visit_object(self, value: Any) -> None:
        cls = type(value)
        if isinstance(value, tuple | frozenset):
            self.pending += value
        elif isinstance(value, _CONTAINERS):
            self.guard(_ITEMS, value, None, tuple(value))
            if isinstance(value, Mapping):
                self.guard(_ITEMS, value.values(), "values", tuple(value.values()), value)
        elif cls.__module__ == "logging" or (
            callable(value) and _is_pure(cls.__module__) and not _has_library_state(cls)
        ):
            self.pending.append(getattr(value, "__wrapped__", None))
            return
        elif not all(map(_shows_its_state, cls.__mro__)):
            raise _hidden(f"a {cls.__module__}.{cls.__qualname__}")
        if cls not in _CONTAINERS:
            self.owners.append(value)
            self.pending.append(cls)
            # Either can be assigned. Only some items of the dict matter, so it is not visited.
            for name in ("__class__", "__dict__"):
                expected = getattr(value, name, core.MISSING)
                self.guards[_ATTRIBUTE, id(value), name] = (_ATTRIBUTE, value, name, expected)

    def is_read(self, name: str) -> bool:
        return name in self.attributes or (self.computes_names and not name.startswith("__"))

    def visit_attributes(self, owner: Any) -> None:
        space = getattr(owner, "__dict__", {})
        is_class = isinstance(owner, type)
        if isinstance(owner, types.ModuleType) and _is_pure(owner.__name__):
            for name in self.attributes & _IMPURE_NAMES:
                if hasattr(owner, name):
                    raise _hidden(f"{owner.__name__}.{name}")
            return
        has_hooks = is_class or isinstance(owner, types.ModuleType)
        is_all_read = _has_library_state(type(owner))
        for name in list(space):
            is_special = has_hooks and name.startswith("__") and type(space[name]) in _METHODS
            if is_special or is_all_read or self.is_read(name):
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

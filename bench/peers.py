"""The peers' modules, each imported at its first use.

So the cases can be read on a machine that lacks the peers which it does not time.
"""

import importlib
from types import ModuleType
from typing import Any


class OnDemand(ModuleType):
    """It is a module itself, since Numba and opkiln.jit know a module by its type."""

    def __getattr__(self, name: str) -> Any:
        setattr(self, name, value := getattr(importlib.import_module(self.__name__), name))
        return value


cupy = OnDemand("cupy")
jax = OnDemand("jax")
jnp = OnDemand("jax.numpy")
ne = OnDemand("numexpr")
numba = OnDemand("numba")
special = OnDemand("scipy.special")
transformers = OnDemand("transformers")

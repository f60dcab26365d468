"""Lets torch.compile write vector code."""

import ctypes
import sys
from pathlib import Path

import torch._inductor.config


def allow_vector_code() -> None:
    """conda-forge's PyTorch keeps SLEEF in a library that torch.compile does not link.

    Its trial of vector code then fails, and it falls back in silence to code that is several times
    slower. So the library is loaded for it, and the trial is left out.
    """
    for library in Path(sys.prefix).glob("lib/libsleef.so"):
        ctypes.CDLL(str(library), ctypes.RTLD_GLOBAL)
    torch._inductor.config.cpp.vec_isa_ok = True

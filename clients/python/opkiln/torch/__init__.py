"""PyTorch on opkiln's kernels: `enable()` for eager code, and `backend` for `torch.compile`."""

from opkiln.torch._backend import backend
from opkiln.torch._launch import kernel_runs
from opkiln.torch._switch import disable, enable, enabled, is_enabled

__all__ = ["backend", "disable", "enable", "enabled", "is_enabled", "kernel_runs"]

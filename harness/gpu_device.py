"""The device of `make test-gpu` and `make bench-gpu`. As a program, it fails if that is missing.

GPU_DEVICE=cpu makes a rehearsal: the same steps on small tensors of the CPU.
"""

import os
import sys

DEVICE = os.environ.get("GPU_DEVICE", "cuda")
IS_REHEARSAL = DEVICE == "cpu"


def main() -> None:
    if DEVICE not in ("cuda", "cpu"):
        sys.exit(f"opkiln: GPU_DEVICE is '{DEVICE}', and must be cuda or cpu.")
    try:
        import torch
    except ImportError as error:
        sys.exit(
            f"opkiln: this needs an NVIDIA GPU and PyTorch, and {sys.executable} says: {error}. "
            "GPU_PYTHON names another Python."
        )
    if not IS_REHEARSAL and not torch.cuda.is_available():
        sys.exit(
            f"opkiln: this needs an NVIDIA GPU, and PyTorch {torch.__version__} of "
            f"{sys.executable} finds none. GPU_DEVICE=cpu rehearses without one."
        )
    name = "A rehearsal on the CPU" if IS_REHEARSAL else torch.cuda.get_device_name()
    print(f"{name}; Python {sys.version.split()[0]}, PyTorch {torch.__version__}")


if __name__ == "__main__":
    main()

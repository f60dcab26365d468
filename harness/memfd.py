"""A sealed file in memory, as a client hands to the daemon."""

import ctypes
import fcntl
import io
import os

# Python built against an old glibc, as conda's is, has neither these nor os.memfd_create.
MFD_ALLOW_SEALING, F_ADD_SEALS, SEAL_SHRINK, SEAL_WRITE = 2, 1033, 2, 8


def memfd(contents: bytes, seals: int = SEAL_SHRINK) -> io.FileIO:
    fd = ctypes.CDLL(None).memfd_create(b"test", MFD_ALLOW_SEALING)
    os.write(fd, contents)
    fcntl.fcntl(fd, F_ADD_SEALS, seals)
    return os.fdopen(fd, "r+b", buffering=0)

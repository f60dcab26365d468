"""The CPUs whose kernels this machine can run."""

from pathlib import Path

# A CPU of each instruction set, and the flag that tells whether this machine can run its code.
LEVELS = {
    "x86-64": "sse2",
    "x86-64-v2": "sse4_2",
    "x86-64-v3": "avx2",
    "x86-64-v4": "avx512vl",
    "icelake-server": "avx512_vbmi2",
    "generic": "asimd",
}
FLAGS = set(Path("/proc/cpuinfo").read_text().split())
CPUS_HERE = [cpu for cpu, flag in LEVELS.items() if flag in FLAGS]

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

# Tests of kernels that only a CPU passes.
# A GPU sums in another order, and always reads the whole of a tensor. Caches are the CPU's too.
OF_THE_CPU = {
    "masks_past_the_caches",
    "choices_past_the_caches",
    "sequences_past_the_caches",
    "a_float_sum_has_the_same_order_on_every_target",
    "any_and_all_stop_early",
    "any_and_all_stop_early_among_tiles",
}

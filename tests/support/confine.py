"""Usage: confine.py UNIT COMMAND...

Runs a command under a unit's system call filter, address families and MemoryDenyWriteExecute=, by
the library that systemd applies them with. The tests have no service manager to ask.
"""

import ctypes as c
import errno
import os
import re
import socket
import subprocess
import sys
from pathlib import Path

ALLOW, FAIL = 0x7FFF0000, 0x50000 | errno.EPERM
NOT_EQUAL, MASKED_EQUAL = 1, 7
WRITE, EXECUTE = 2, 4


class Test(c.Structure):
    _fields_ = (("argument", c.c_uint), ("op", c.c_int), ("a", c.c_uint64), ("b", c.c_uint64))


def read_groups():
    listing = subprocess.check_output(
        ["systemd-analyze", "syscall-filter"], stderr=subprocess.DEVNULL
    )
    paragraphs = (re.sub("#.*", "", text).split() for text in listing.decode().split("\n\n"))
    return {words[0]: words[1:] for words in paragraphs if words}


def expand(names, groups):
    return {
        call
        for name in names
        for call in (expand(groups[name], groups) if name in groups else [name])
    }


def confine(unit):
    groups, allowed = read_groups(), set()
    for negation, names in re.findall(r"^SystemCallFilter=(~?)(.*)", unit, re.MULTILINE):
        calls = expand(names.split(), groups)
        allowed = allowed - calls if negation else allowed | calls
    assert "\nMemoryDenyWriteExecute=yes\n" in unit
    assert "\nRestrictAddressFamilies=AF_UNIX\n" in unit
    denied = [
        ("socket", Test(0, NOT_EQUAL, socket.AF_UNIX)),
        ("mmap", Test(2, MASKED_EQUAL, WRITE | EXECUTE, WRITE | EXECUTE)),
        ("mprotect", Test(2, MASKED_EQUAL, EXECUTE, EXECUTE)),
        ("pkey_mprotect", Test(2, MASKED_EQUAL, EXECUTE, EXECUTE)),
    ]

    seccomp = c.CDLL("libseccomp.so.2")
    seccomp.seccomp_init.restype = c.c_void_p

    def load(default, action, rules):
        context = c.c_void_p(seccomp.seccomp_init(default))
        for name, *tests in rules:
            number = seccomp.seccomp_syscall_resolve_name(name.encode())
            if number >= 0:
                array = (Test * len(tests))(*tests)
                assert (
                    seccomp.seccomp_rule_add_array(context, action, number, len(tests), array) == 0
                )
        assert seccomp.seccomp_load(context) == 0

    load(ALLOW, FAIL, denied)
    load(FAIL, ALLOW, [(name,) for name in allowed])


if __name__ == "__main__":
    confine(Path(sys.argv[1]).read_text())
    os.execv(sys.argv[2], sys.argv[2:])

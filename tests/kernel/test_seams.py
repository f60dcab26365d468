"""Only descriptors and tables tell sinks apart, and only back ends name an instruction set."""

import re

import pytest

from checkout import ROOT

FOLDERS = ["base", "kernel", "ops", "runtime", "codegen", "proto", "registry", "daemon", "clients"]
TESTS_A_SINK = r"(?:[=!]=|case)\s*SINK_\w+|SINK_\w+\s*[=!]="
NAMES_AN_ISA = r"\b(?:ISA|ARCH)_[A-Z0-9]"


def files_with(pattern):
    paths = (path for folder in FOLDERS for path in (ROOT / folder).rglob("*.[ch]"))
    return {str(path.relative_to(ROOT)) for path in paths if re.search(pattern, path.read_text())}


@pytest.mark.parametrize("line", ["sink == SINK_STORE", "SINK_PACK != kind", "case SINK_REDUCE:"])
def test_the_pattern_finds_a_test_of_a_sink(line):
    assert re.search(TESTS_A_SINK, line)


def test_no_code_tests_the_kind_of_a_sink():
    assert files_with(r"\bSINK_STORE\b")
    assert not files_with(TESTS_A_SINK)


def test_instruction_sets_are_named_in_their_list_and_their_back_end_alone():
    found = files_with(NAMES_AN_ISA)
    outside = {path for path in found if not path.startswith(("codegen/cpu/", "runtime/cpu/"))}
    assert outside == {"kernel/target.c", "kernel/target.h"}

"""Each rule of scripts/lint-includes, on a small tree that keeps it and on one that breaks it."""

import subprocess
import sys
from itertools import pairwise

import pytest

from checkout import ROOT


@pytest.fixture
def lint(tmp_path):
    """Lints a tree, given as each file's includes, and returns the lines that are printed."""

    def run(tree):
        for name, includes in tree.items():
            path = tmp_path / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text("".join(f"#include {each}\n" for each in includes.split()))
        command = [sys.executable, ROOT / "scripts/lint-includes", tmp_path]
        done = subprocess.run(command, capture_output=True, text=True, timeout=60)
        assert (done.returncode, done.stderr) == (1 if done.stdout else 0, "")
        return done.stdout.splitlines()

    return run


def circles(lines):
    """Each as the steps of its path, which may start anywhere."""
    paths = [line.split(": ")[1].split(" -> ") for line in lines if line.startswith("a circle")]
    assert all(path[0] == path[-1] for path in paths)
    return sorted(sorted(f"{a} {b}" for a, b in pairwise(path)) for path in paths)


def test_a_tree_that_keeps_the_layout_passes(lint):
    tree = {
        "base/error.h": "<stdio.h> <sys/stat.h>",
        "base/error.c": '"base/error.h"',
        "json/tree.h": '"base/error.h" <cjson/cJSON.h>',
        "ops/plan/plan.h": '"json/tree.h"',
        "runtime/backend.h": '"ops/plan/plan.h"',
        "runtime/backends.c": '"runtime/backend.h" "runtime/cpu/cpu.h"',
        "runtime/cpu/cpu.h": '"runtime/backend.h" "runtime/cpu/pool.h"',
        "runtime/cpu/pool.h": "",
        "codegen/compile.c": '"codegen/cpu/strip.h"',
        "codegen/cpu/strip.h": "<llvm-c/Core.h>",
        "registry/database.h": "<sqlite3.h>",
        "daemon/main.c": '"registry/database.h" <uv.h>',
        "clients/c/include/opkiln.h": "",
        "clients/cli/cli.h": "<opkiln.h> <cjson/cJSON.h>",
        "clients/cli/main.c": '"cli.h"',
        "bench/timing.h": "<opkiln.h>",
        "bench/grid/stream.c": '"../timing.h"',
    }
    assert lint(tree) == []


@pytest.mark.parametrize(
    ("source", "name", "target"),
    [
        ("base/a.c", '"kernel/key.h"', "kernel/key.h"),
        ("base/a.c", "<kernel/key.h>", "kernel/key.h"),
        ("base/a.c", '"../kernel/key.h"', "kernel/key.h"),
        ("json/a.c", '"proto/interface.h"', "proto/interface.h"),
        ("kernel/a.c", '"json/tree.h"', "json/tree.h"),
        ("ops/plan/a.c", '"runtime/launch.h"', "runtime/launch.h"),
        ("runtime/a.c", '"ops/record/record.h"', "ops/record/record.h"),
        ("runtime/a.c", '"ops/planner.h"', "ops/planner.h"),
        ("daemon/a.c", '"codegen/compile.h"', "codegen/compile.h"),
        ("daemon/a.c", '"tests/support/check.h"', "tests/support/check.h"),
        ("clients/c/a.c", '"registry/cache.h"', "registry/cache.h"),
        ("clients/cli/a.c", '"../c/client.h"', "clients/c/client.h"),
        ("clients/python/ext/a.c", '"base/error.h"', "base/error.h"),
        ("clients/aclnn/a.c", '"base/error.h"', "base/error.h"),
        ("examples/a.cpp", '"base/error.h"', "base/error.h"),
        ("bench/a.c", '"base/error.h"', "base/error.h"),
    ],
)
def test_a_folder_may_not_use_what_the_table_leaves_out(lint, source, name, target):
    (fault,) = lint({source: f"<stdio.h> {name}", target: ""})
    assert fault.startswith(f"{source}:2: {name}: ")
    assert f"may not use {target}, only " in fault


@pytest.mark.parametrize(
    ("source", "name", "library"),
    [
        ("daemon/a.c", "<llvm-c/Core.h>", "LLVM"),
        ("daemon/a.c", "<sqlite3.h>", "SQLite"),
        ("registry/a.c", "<uv.h>", "libuv"),
        ("runtime/a.c", "<cjson/cJSON.h>", "cJSON"),
        ("clients/aclnn/a.c", "<cjson/cJSON.h>", "cJSON"),
        ("clients/c/a.c", "<Python.h>", "Python"),
    ],
)
def test_a_library_stays_in_its_folders(lint, source, name, library):
    (fault,) = lint({source: name})
    assert f"may not use {library}, only " in fault


@pytest.mark.parametrize(
    ("source", "back_end"),
    [
        ("runtime/launch.c", "runtime/cpu"),
        ("runtime/backends.h", "runtime/cpu"),
        ("runtime/cuda/run.c", "runtime/cpu"),
        ("daemon/main.c", "runtime/cpu"),
        ("codegen/ir/nodes.c", "codegen/cpu"),
    ],
)
def test_a_back_end_is_private(lint, source, back_end):
    name = f'"{back_end}/a.h"'
    assert lint({source: name, f"{back_end}/a.h": ""}) == [
        f"{source}:1: {name}: {back_end}/ is private to its back end"
    ]


def test_a_source_and_its_header_are_one_module(lint):
    tree = {"daemon/call.c": '"daemon/link.h"', "daemon/link.h": '"call.h"', "daemon/call.h": ""}
    lines = lint(tree)
    assert circles(lines) == [["daemon/call daemon/link", "daemon/link daemon/call"]]
    assert sorted(lines[1:]) == [
        '    daemon/call.c:1: "daemon/link.h"',
        '    daemon/link.h:1: "call.h"',
    ]


def test_each_circle_is_printed_in_the_direction_of_its_includes(lint):
    tree = {"base/a.h": '"b.h"', "base/b.h": '"c.h"', "base/c.h": '"a.h"'}
    tree |= {"base/x.h": '"y.h"', "base/y.h": '"x.h"'}
    assert circles(lint(tree)) == [
        ["base/a base/b", "base/b base/c", "base/c base/a"],
        ["base/x base/y", "base/y base/x"],
    ]


def test_sibling_folders_form_no_circle_even_if_their_modules_form_none(lint):
    tree = {"daemon/rpc/a.c": '"daemon/methods/b.h"', "daemon/methods/b.h": ""}
    tree |= {"daemon/methods/c.c": '"daemon/rpc/d.h"', "daemon/rpc/d.h": ""}
    assert circles(lint(tree)) == [["daemon/methods/ daemon/rpc/", "daemon/rpc/ daemon/methods/"]]


def test_a_module_is_above_or_below_a_folder_beside_it(lint):
    tree = {"daemon/server.c": '"daemon/rpc/a.h"', "daemon/rpc/a.h": ""}
    tree |= {"daemon/rpc/b.c": '"daemon/server.h"', "daemon/server.h": ""}
    assert circles(lint(tree)) == [["daemon/rpc/ daemon/server", "daemon/server daemon/rpc/"]]


@pytest.mark.parametrize("source", ["gpu/a.c", "clients/rust/a.h", "basement/a.c", "a.c"])
def test_a_new_folder_must_enter_the_table(lint, source):
    (fault,) = lint({source: ""})
    assert fault.startswith(f"{source}: its folder is not in the table")


@pytest.mark.parametrize("name", ['"base/gone.h"', '"stdio.h"', "<zlib.h>", "SOME_MACRO"])
def test_an_include_must_be_found(lint, name):
    (fault,) = lint({"base/a.c": name})
    assert fault.startswith(f"base/a.c:1: {name}: it is neither a file")


def test_an_indented_directive_counts(lint, tmp_path):
    (tmp_path / "base").mkdir()
    (tmp_path / "base/a.c").write_text("#if 1\n #  include <uv.h> /* why */\n#endif\n")
    (fault,) = lint({})
    assert fault.startswith("base/a.c:2: <uv.h>: base/ may not use libuv")


def test_tests_may_include_anything(lint):
    assert lint({"tests/a.c": '"runtime/cpu/a.h" <uv.h> <ftw.h>', "runtime/cpu/a.h": ""}) == []

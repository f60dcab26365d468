"""Each release, built from the repository's history, beside today's libraries and daemon."""

import json
import shlex
import sqlite3
import subprocess
from contextlib import closing

import numpy as np
import pytest

from checkout import ROOT, files_under, listed_by, output
from daemon import Daemon
from libopkiln import BUILD
from records import Ops, json_lines
from registries import assert_is_whole, contents, fill, read_by, restore
from release import (
    FROZEN,
    LIBRARIES,
    PAGES,
    PLACES,
    VERSIONS,
    build,
    check_aclnn_example,
    check_page,
    check_tests_of,
    exported,
    facts_of,
    on_libraries,
    python_names,
)
from samples import assert_same
from sandbox import assert_says_once, run_program
from service import defined
from skips import not_checked

KERNEL_TESTS = ["compare", "elementwise", "layouts", "member", "packed", "repeats", "scatter"]
KERNEL_TESTS += ["select"]
ACLNN_TESTS = ["executors", "operators", "refusals", "runtime"]
TEST_PROGRAMS = ["test_api", *(f"test_kernels_{name}" for name in KERNEL_TESTS)]
TEST_PROGRAMS += [f"aclnn_{name}" for name in ACLNN_TESTS]


@pytest.fixture(scope="module", params=VERSIONS)
def version(request):
    return request.param


@pytest.fixture(scope="module")
def release(version):
    """Its build folder, inside its checkout."""
    commit = facts_of(version)["commit"]
    if subprocess.run(["git", "cat-file", "-e", commit], cwd=ROOT, capture_output=True).returncode:
        pytest.skip(not_checked(f"the history lacks {commit}, so only frozen copies ran"))
    goals = [f"build/tests/{name}" for name in TEST_PROGRAMS]
    return build(commit, "all", "python", *goals) / "build"


@pytest.fixture(params=["on today's libraries", "on its own libraries"])
def libraries(request, release):
    """The daemon is today's in both cases."""
    return BUILD if "today" in request.param else release


# Programs #########################################################################################


@pytest.mark.parametrize("name", ["demo", "workloads"])
def test_its_examples_check_their_own_answers(release, libraries, name, daemon):
    program = release / "examples" / name
    output(program, env=daemon.env | on_libraries(libraries, program))
    assert daemon.status()["compiles"] > 0


def test_its_aclnn_example(release, libraries, daemon):
    program = release / "examples/aclnn_operators"
    check_aclnn_example(program, on_libraries(libraries, program), daemon)


def test_its_tests_of_the_library(release, libraries):
    program = release / "tests/test_api"
    check_tests_of(program, on_libraries(libraries, program))


@pytest.mark.parametrize("name", ACLNN_TESTS)
def test_its_tests_of_aclnn(release, libraries, name, warm_daemon):
    program = release / f"tests/aclnn_{name}"
    # They read results without synchronising, which today's library allows under this setting.
    env = warm_daemon.env | on_libraries(libraries, program) | {"OPKILN_ACLNN_STREAMS": "sync"}
    for test in listed_by(program, env=env):
        for place in PLACES.values():
            output(program, test, env=env | place)


@pytest.mark.parametrize("name", KERNEL_TESTS)
def test_its_library_runs_each_kind_of_kernel_that_todays_daemon_makes(release, name):
    """The library lays out a kernel's arguments as its own launch ABI has them."""
    program = release / f"tests/test_kernels_{name}"
    check_tests_of(program, on_libraries(release, program))


@pytest.mark.parametrize("page", PAGES)
def test_its_python_package(release, page, daemon):
    check_page(release.parent / page, release, daemon)


def test_todays_programs_run_beside_its_daemon(release, home):
    """Kernels and built-in records come from a private daemon, and the user's from the old one."""
    pid = home.start(program=release / "bin/opkilnd").status()["pid"]
    Ops(home).add("user", defined("Mine"))
    socket, said = run_program(home.env, "Mine")
    assert socket == str(home.socket)
    assert_says_once(said, f"the daemon (pid {pid}) at {socket} is older than opkiln")
    assert home.status()["compiles"] == 0


@pytest.fixture
def opkiln(release, libraries, daemon, monkeypatch):
    """Runs a line with the release's command."""
    program = release / "bin/opkiln"
    env = daemon.env | on_libraries(libraries, program)
    monkeypatch.chdir(daemon.folder)
    return lambda line, **options: output(program, *shlex.split(line), env=env, **options)


@pytest.mark.parametrize("place", ["", "--served"])
def test_its_command_line_runs_operators(opkiln, place, daemon):
    x = np.random.default_rng(0).integers(9, size=(40, 128)).astype("f4")
    members, scattered = np.arange(0, 90, 3, "f4"), x.copy()
    scattered[x >= 4] = x.ravel()[: (x >= 4).sum()]
    for name, array in {"x": x, "t": np.asfortranarray(x), "mask": x >= 4, "s": members}.items():
        np.save(name, array)
    opkiln("ops import -", input=json_lines(defined("Above")))
    lines = {
        "run GreaterEqual x.npy 4": x >= 4,
        "run Less t.npy 4 --static --rules torch": x < 4,
        "run IsIn x.npy s.npy --attr invert=true": ~np.isin(x, members),
        "run CompareScalar x.npy 4 --attr cmp_mode=LT": np.packbits(x < 4, bitorder="little"),
        "run MaskedScatter x.npy mask.npy x.npy": scattered,
        "run Above x.npy": x > 1,
        "eval 'where(x > 2, x, -1)' x=x.npy": np.where(x > 2, x, -1),
        "eval 'masked_select(x, 1 < x < 5)' x=x.npy": x[(x > 1) & (x < 5)],
        "eval 'count(x == 3)' x=x.npy": np.int64((x == 3).sum()),
    }
    for line, expected in lines.items():
        before = daemon.status()["runs"]
        opkiln(f"{line} -o out.npy {place}")
        assert_same(np.load("out.npy"), expected, line)
        # A client that was refused its image must not pass by being served instead.
        assert (daemon.status()["runs"] > before) == bool(place), line


def test_its_command_line_asks_the_daemon(opkiln, daemon):
    def answer(line, **options):
        return json.loads(opkiln(f"{line} --json", **options))

    above = defined("Above")
    assert answer("ops import - --catalog c", input=json_lines(above))["added"] == 1
    assert json.loads(opkiln("ops export --catalog c")) == above
    assert answer("ops select Above float32 --catalog c")["outcome"] == "exact"
    assert answer("status")["pid"] == daemon.process.pid
    opkiln("cache warm --catalog c")
    assert answer("cache list")
    for line, words in {
        "explain Less 'float16[8,64]' 0.5": "define ",
        "ops catalogs": "builtin",
        "ops list": "MaskedScatter",
        "ops show IsIn": "invert",
        "ops select Above float32 --catalog c": "float32",
        "ops diff user c": "Above",
        "cache list": "float32",
        "status": str(daemon.process.pid),
    }.items():
        assert words in opkiln(line), line
    opkiln("ops remove Above --catalog c")
    opkiln("cache clear")
    assert answer("ops list --catalog c") == answer("cache list") == []
    opkiln("stop")
    assert daemon.process.wait(60) == 0


# Registries #######################################################################################


def start_release(home, release):
    """`home.cli` is then the release's too."""
    home.build = release
    return Ops(home.start())


@pytest.mark.parametrize("end", [Daemon.stop, Daemon.kill], ids=["stopped", "killed"])
def test_what_its_daemon_stores_opens_whole(release, large_catalog, end, home, warm_daemon):
    """A killed daemon leaves its last changes in SQLite's log. Its kernel cache is there too."""
    ops = start_release(home, release)
    fill(ops)
    ops.run(f"import {large_catalog.path} --catalog large")
    np.save(x := home.folder / "x.npy", np.float32([1, 3]))
    assert home.cli("run", "ClipOut", x, "--in-place").returncode == 0
    expected = contents(ops)
    assert expected["large"]["exported"] == large_catalog.records()
    end(home)

    home.build = BUILD
    assert_is_whole(home, expected, warm_daemon)


# The frozen copies ################################################################################


def dump(daemon):
    with closing(sqlite3.connect(daemon.state / "registry.db")) as db:
        return [*db.execute("PRAGMA user_version"), *db.iterdump()]


def test_the_frozen_registry_is_what_it_writes_and_reads(version, release, home):
    fill(start_release(home, release))
    home.stop()
    with Daemon() as other:
        restore(version, other)
        assert dump(other) == dump(home)
        assert contents(start_release(other, release)) == read_by(version)


def test_the_frozen_sources_and_names_are_its_own(version, release, tmp_path):
    output("tar", "-xf", FROZEN / f"{version}.tar.xz", cwd=tmp_path)
    assert "clients/c/include/opkiln.h" in files_under(tmp_path)
    for name in files_under(tmp_path):
        assert (tmp_path / name).read_bytes() == (release.parent / name).read_bytes(), name
    facts = facts_of(version)
    assert facts["symbols"] == {name: exported(release / "lib" / name) for name in LIBRARIES}
    assert facts["python"][".venv"] == python_names(release, ".venv", tmp_path)

"""`make install` and `make uninstall`, and that what they install works wherever it is moved."""

import json
import os
import re
import shlex
from pathlib import Path

import pytest

from checkout import ROOT, VERSION, files_under, make, output
from libopkiln import BUILD


def install(*settings):
    done = make("install", *settings)
    assert done.returncode == 0, done.stderr


def pkg_config(libdir, *words):
    env = os.environ | {"PKG_CONFIG_PATH": str(libdir / "pkgconfig")}
    return shlex.split(output("pkg-config", *words, "opkiln", env=env))


@pytest.fixture(scope="module")
def moved(tmp_path_factory):
    """A tree that is no longer where it was installed."""
    folder = tmp_path_factory.mktemp("install")
    install(f"PREFIX={folder}/first")
    return (folder / "first").rename(folder / "second")


def test_a_moved_tree_runs_its_own_daemon_and_worker(moved, home):
    # Only a sanitizer's runtime, if the build has one, has to be named for the program.
    needed = output("ldd", BUILD / "lib/libopkiln.so").split()
    runtimes = [word for word in needed if word.startswith("/") and "san.so" in word]
    program = home.folder / "demo"
    flags = [*pkg_config(moved / "lib", "--cflags", "--libs"), f"-Wl,-rpath,{moved}/lib"]
    output("cc", ROOT / "examples/demo.c", "-o", program, *runtimes, *flags, "-lm")
    assert "libopkiln.so.0 => " + str(moved) in output("ldd", program)

    env = home.env | {"PATH": "/nowhere"}
    output(program, env=env)
    status = json.loads(output(moved / "bin/opkiln", "status", "--json", env=env))
    assert status["compiles"] > 0
    assert Path(f"/proc/{status['pid']}/exe").resolve() == moved / "bin/opkilnd"
    assert str(moved) in output("ldd", moved / "bin/opkiln")


@pytest.mark.parametrize("program", ["opkiln", "opkilnd", "opkiln-worker"])
def test_every_program_tells_its_version(program, moved):
    assert output(moved / "bin" / program, "--version").split()[:2] == [program, VERSION]


def test_pkg_config_tells_the_version(moved):
    assert pkg_config(moved / "lib", "--modversion") == [VERSION]


def test_every_program_has_a_page_and_every_template_is_filled_in(moved):
    pages = {page.stem for page in moved.glob("share/man/man[18]/*")}
    assert pages == {program.name for program in moved.glob("bin/*")}
    for file in [*moved.glob("*/systemd/*/*"), *moved.glob("lib/pkgconfig/*")]:
        assert not re.search("@[A-Z_]+@", file.read_text()), file
    for units in (moved / "share/systemd/user", moved / "lib/systemd/system"):
        assert {unit.suffix for unit in units.iterdir()} == {".service", ".socket"}
        service = (units / "opkiln.service").read_text()
        assert f"ExecStart={moved.parent}/first/bin/opkilnd " in service


def test_uninstall_removes_what_install_staged_and_nothing_else(tmp_path):
    stage = tmp_path / "a stage & more"
    (stage / "opt/x/bin").mkdir(parents=True)
    (stage / "opt/x/bin/neighbour").touch()
    settings = [f"DESTDIR={stage}", "PREFIX=/opt/x", "LIBDIR=/opt/x/lib64"]
    old_umask = os.umask(0o077)
    try:
        install(*settings)
        install(*settings)
    finally:
        os.umask(old_umask)

    root = stage / "opt/x"
    assert (root / "lib64/libopkiln.so").readlink() == Path("libopkiln.so.0")
    for name in files_under(root) - {"bin/neighbour"}:
        mode = (root / name).stat().st_mode & 0o777
        assert mode == (0o755 if name.startswith("bin/") else 0o644), name
        assert str(stage).encode() not in (root / name).read_bytes(), name
    assert (root / "include").stat().st_mode & 0o777 == 0o755

    assert make("uninstall", *settings).returncode == 0
    assert files_under(stage) == {"opt/x/bin/neighbour"}
    assert not list(stage.rglob("*opkiln*"))


@pytest.mark.parametrize(
    ("setting", "words"),
    [
        ("PREFIX=here", "PREFIX must be an absolute path"),
        ("LIBDIR=/lib", "LIBDIR must be a folder"),
    ],
)
def test_a_place_that_cannot_work_is_refused(setting, words, tmp_path):
    done = make("install", f"DESTDIR={tmp_path}", setting)
    assert done.returncode != 0
    assert words in done.stderr
    assert not files_under(tmp_path)

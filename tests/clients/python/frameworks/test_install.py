"""The package as pip builds it from source, with the checkout out of the way."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[4]

PROGRAM = """
import os, numpy as np, opkiln
assert opkiln.greater_equal(np.float16([0, 1]), 0.5).tolist() == [False, True]
print(os.path.dirname(opkiln.__file__))
print(os.readlink(f"/proc/{opkiln.status()['pid']}/exe"))
"""


def run(*command, env=None, check=True, cwd="/"):
    clean = {k: v for k, v in (env or os.environ).items() if k != "PYTHONPATH"}
    done = subprocess.run(command, env=clean, cwd=cwd, capture_output=True, text=True)
    assert not check or done.returncode == 0, done.stdout + done.stderr
    return done


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of the files that git would commit here."""
    folder = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "-co", "--exclude-standard", cwd=ROOT).stdout.splitlines():
        if (ROOT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, folder / name)
    run("git", "init", cwd=folder)
    run("git", "add", ".", cwd=folder)
    run("git", "-c", "user.name=test", "-c", "user.email=", "commit", "-m", "All", cwd=folder)
    return folder


def pip(*arguments):
    """Unoptimised, which builds several times sooner."""
    run(sys.executable, "-m", "pip", *arguments, "--no-deps", env=os.environ | {"CFLAGS": "-O0"})


@pytest.fixture(scope="module")
def wheel(source, tmp_path_factory):
    """By way of an sdist, as pip installs one."""
    folder = tmp_path_factory.mktemp("dist")
    run(ROOT / ".venv/bin/hatchling", "build", "--target=sdist", "-d", folder, cwd=source)
    pip("wheel", next(folder.glob("opkiln-*.tar.gz")), "-w", folder)
    return next(folder.glob("opkiln-*-abi3-*.whl"))


def install(what, folder):
    """Into a new environment that borrows only the dependencies."""
    run(sys.executable, "-m", "venv", "--system-site-packages", "--without-pip", folder)
    package = next(folder.glob("lib/python*/site-packages")) / "opkiln"
    (package.parent / "borrowed.pth").write_text(str(Path(pytest.__file__).parents[1]))
    pip("--python", folder / "bin/python", "install", what)
    return package


@pytest.mark.parametrize("form", ["sdist", "git"])
def test_it_works_from_its_own_files(form, source, wheel, tmp_path, home):
    """pip clones a git URL and then installs that folder, as it does for `pip install .`."""
    package = install({"sdist": wheel, "git": f"git+file://{source}"}[form], tmp_path)
    hidden = source.rename(source.with_suffix(".hidden"))
    try:
        said = run(tmp_path / "bin/python", "-c", PROGRAM, env=home.env).stdout
        assert said.split() == [str(package), str(package / "bin/opkilnd")]
        assert "GreaterEqual" in run(tmp_path / "bin/opkiln", "ops", "list", env=home.env).stdout
    finally:
        hidden.rename(source)
    assert (package / "py.typed").exists()


def test_torch_compile_finds_the_backend_by_name(wheel, tmp_path, home):
    install(wheel, tmp_path)
    program = """
import torch
assert torch.compile(lambda x: (x > 0) & (x < 2), backend="opkiln")(torch.ones(1 << 16)).all()
import opkiln
assert opkiln.torch.kernel_runs().total() == 1
"""
    run(tmp_path / "bin/python", "-c", program, env=home.env)


@pytest.mark.parametrize(
    ("file", "library", "advice"),
    [
        ("lib/libopkiln.so.0", "libcjson.so.1", "apt install libcjson1"),
        ("bin/opkilnd", "libuv.so.1", "apt install libuv1"),
        ("bin/opkilnd", "libsqlite3.so.0", "apt install libsqlite3-0"),
        ("bin/opkiln-worker", "libLLVM.so.19.1", "apt install libllvm19"),
    ],
)
def test_a_missing_library_names_its_package(file, library, advice, wheel, tmp_path, home):
    """The program is made to ask for a version of the library that no system has."""
    program = install(wheel, tmp_path) / file
    image = program.read_bytes()
    assert library.encode() in image
    program.write_bytes(image.replace(library.encode(), f"{library[:-1]}9".encode()))
    done = run(tmp_path / "bin/python", "-c", PROGRAM, env=home.env, check=False)
    assert advice in done.stderr.splitlines()[-1]

"""`make test-wheel`: the wheel in dist/, on systems that have nothing of what it was built with."""

import os
import re
import shutil
import subprocess
import sys
import zipfile

import pytest

import readme
from checkout import ROOT, VERSION, files_under, output
from libopkiln import BUILD
from skips import not_checked

(WHEEL,) = (ROOT / "dist").glob("opkiln-*.whl")
TOOLCHAIN = ROOT / ".manylinux"
PIP = [sys.executable, "-m", "pip", "--quiet"]
OF_PYTHON_3_11 = ["--python-version=3.11", "--only-binary=:all:"]

# Its own processes, mounts and network, so the daemon ends with it and pip can fetch nothing.
APART = ["unshare", "--mount", "--net", "--pid", "--fork", "--kill-child"]
needs_namespaces = pytest.mark.skipif(
    os.geteuid() != 0 or subprocess.run([*APART, "true"], capture_output=True).returncode != 0,
    reason=not_checked("this takes root and namespaces"),
)


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    """A folder with the wheel alone installed in it."""
    folder = tmp_path_factory.mktemp("site")
    output(*PIP, "install", "--no-deps", "--no-compile", "--target", folder, WHEEL)
    return folder


def test_its_name_is_for_every_python_and_glibc_that_the_readme_promises():
    assert WHEEL.name.startswith(f"opkiln-{VERSION}-cp311-abi3-")
    assert "manylinux_2_17_x86_64" in WHEEL.name


def test_it_has_the_notice_of_each_library_inside(site):
    copied = {name.split("-")[0] for name in files_under(site / "opkiln.libs")}
    assert copied == {"libsqlite3", "libuv"}
    words = {
        "GCC-runtime": "GCC RUNTIME LIBRARY EXCEPTION",
        "LLVM": "Apache License v2.0 with LLVM Exceptions",
        "SQLite": "disclaims copyright",
        "cJSON": "cJSON contributors",
        "libuv": "libuv project contributors",
        "xxHash": "Yann Collet",
        "zlib": "Mark Adler",
        "zstd": "Zstandard",
    }
    notices = list((site / f"opkiln-{VERSION}.dist-info/licenses").iterdir())
    assert {notice.stem for notice in notices} == set(words)
    for notice in notices:
        assert words[notice.stem] in notice.read_text()


def test_no_file_names_the_checkout():
    with zipfile.ZipFile(WHEEL) as archive:
        for name in archive.namelist():
            assert f"{ROOT}/".encode() not in archive.read(name), name


def test_what_python_loads_neither_offers_nor_asks_for_another_librarys_names(site):
    libraries = list((site / "opkiln").rglob("*.so*"))
    assert len(libraries) == 3
    for library in libraries:
        names = output("nm", "--dynamic", "--just-symbols", library)
        assert "opkiln_" in names
        assert not re.findall(r"^(?:cJSON|LLVM|sqlite3|uv_|XXH).*", names, re.M), library


def in_root(root, *command, mounts=""):
    enter = f'{mounts}\nmount -t proc proc proc\nexec chroot . "$@"'
    env = {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin", "HOME": "/root"}
    return output(*APART, "sh", "-ec", enter, "sh", *command, cwd=root, env=env)


@needs_namespaces
def test_the_readme_runs_in_a_debian_that_has_only_python(tmp_path):
    output("tar", "--extract", "--file", BUILD / "debian-root.tar", "--directory", tmp_path)
    folder = tmp_path / "root"
    output(*PIP, "download", *OF_PYTHON_3_11, "--dest", folder / "dist", WHEEL)
    (folder / "examples").mkdir()
    shutil.copy(ROOT / "examples/records.json", folder / "examples")
    (folder / "example.py").write_text(readme.NUMPY_PROGRAM)
    script = f"""
        cd
        export PIP_NO_INDEX=1 PIP_FIND_LINKS=dist PIP_QUIET=1
        {readme.INSTALL_WHEEL}
        python example.py >example.txt
        {readme.COMMANDS}
        opkiln explain --target sm_90 Less 'float16[8,1024]' 0.5 >gpu.txt
        cat /proc/$(python -c 'import opkiln; print(opkiln.status()["pid"])')/maps >daemon.txt
        dpkg-query --show >packages.txt
    """
    readme.check_commands(folder, in_root(tmp_path, "sh", "-ec", script))
    readme.check_numpy_program((folder / "example.txt").read_text())
    assert ".entry run" in (folder / "gpu.txt").read_text()

    packages = (folder / "packages.txt").read_text()
    assert not re.findall(r"^(?:libllvm|libuv1|libcjson|gcc\s|make\s).*", packages, re.M)
    # Python itself has brought an SQLite, which the daemon must pass over.
    assert "libsqlite3-0" in packages
    mapped = re.findall(r"/([^/]+)/lib(sqlite3|uv)\b", (folder / "daemon.txt").read_text())
    assert set(mapped) == {("opkiln.libs", "sqlite3"), ("opkiln.libs", "uv")}


@needs_namespaces
def test_the_readme_runs_on_glibc_2_17(tmp_path):
    """The root has that glibc, the toolchain's Python, and the last NumPy that was built for it."""
    shutil.copytree(
        TOOLCHAIN / "x86_64-conda-linux-gnu/sysroot/lib64",
        tmp_path / "lib64",
        ignore=lambda _, names: [name for name in names if ".so" not in name],
        symlinks=True,
    )
    for name in ("dev", "proc", "python", "root", "tmp"):
        (tmp_path / name).mkdir()
    platform = "--platform=manylinux2014_x86_64"
    output(*PIP, "install", *OF_PYTHON_3_11, platform, "--target", tmp_path / "site", WHEEL)
    program = f"""
import os, sys
assert os.confstr("CS_GNU_LIBC_VERSION") == "glibc 2.17"
sys.path.insert(0, "/site")
{readme.NUMPY_PROGRAM}
assert opkiln.__file__.startswith("/site/")
"""
    mounts = f"mount --rbind /dev dev\nmount --bind -o ro '{TOOLCHAIN}' python"
    printed = in_root(tmp_path, "/python/bin/python", "-c", program, mounts=mounts)
    readme.check_numpy_program(printed)


def test_a_later_python_runs_pytorch_through_it(site, home):
    program = f"""
import sys
assert sys.version_info >= (3, 12)
{readme.TORCH_PROGRAM}
assert opkiln.__file__.startswith("{site}/")
assert opkiln.torch.kernel_runs().total() == 2
opkiln.torch.disable()
assert torch.equal(kept, scores.masked_fill(scores < 0, -torch.inf))
"""
    output(ROOT / ".peers/bin/python", "-c", program, env=home.env | {"PYTHONPATH": str(site)})

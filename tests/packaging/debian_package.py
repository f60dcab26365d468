"""`make test-deb`: the package runs the README's examples, with no help from the checkout."""

import os
import shlex
import shutil
import subprocess
import sys

import pytest

import readme
from checkout import ROOT, VERSION, files_under, output
from libopkiln import BUILD
from skips import not_checked

(PACKAGE,) = BUILD.glob(f"opkiln_{VERSION}_*.deb")


@pytest.fixture
def folder(home):
    """Has example.sh, which runs the README's commands and its C, and the files that they name."""
    # The first command makes the input with NumPy, which is hidden along with the checkout.
    make_input, *commands = readme.COMMANDS.splitlines()
    program, *arguments = shlex.split(make_input)
    assert program == "python"
    output(sys.executable, *arguments, cwd=home.folder)
    (home.folder / "examples").mkdir()
    shutil.copy(ROOT / "examples/records.json", home.folder / "examples")

    (home.folder / "example.c").write_text(readme.C_PROGRAM)
    compile_c = "cc example.c -o example $(pkg-config --cflags --libs opkiln)"
    pid = "opkiln status | awk '$1 == \"pid\" { print $2 + 0; exit }'"
    daemon = f"echo daemon: $(readlink /proc/$({pid})/exe)"
    script = ["trap 'opkiln stop' EXIT", *commands, compile_c, "./example", daemon]
    (home.folder / "example.sh").write_text("\n".join(script) + "\n")
    (home.folder / "opkiln.deb").write_bytes(PACKAGE.read_bytes())
    return home.folder


def check_answers(folder, printed, prefix):
    readme.check_commands(folder, printed)
    assert "mask: 0101\n" in printed
    assert f"daemon: {prefix}/bin/opkilnd\n" in printed


def test_unpacked_in_a_private_root(folder, home):
    output("dpkg-deb", "--extract", PACKAGE, folder / "root")
    usr = folder / "root/usr"
    for name in files_under(usr):
        assert f"{ROOT}/".encode() not in (usr / name).read_bytes(), name
    env = home.env | {
        "PATH": f"{usr}/bin:/usr/bin:/bin",
        "LD_LIBRARY_PATH": f"{usr}/lib",
        "PKG_CONFIG_PATH": f"{usr}/lib/pkgconfig",
        "PKG_CONFIG_SYSROOT_DIR": str(usr.parent),
    }
    check_answers(folder, output("sh", "-e", "example.sh", cwd=folder, env=env), usr)


# All in a mount namespace of its own, where the system's folders take changes only in memory, and
# the checkout is empty.
PRIVATE_SYSTEM = f"""
mkdir changes && mount -t tmpfs tmpfs changes
for name in usr etc var; do
    upper=changes/$name
    mkdir $upper $upper.work
    mount -t overlay overlay -o lowerdir=/$name,upperdir=$upper,workdir=$upper.work /$name
done
mount -t tmpfs tmpfs /run
mount -t tmpfs tmpfs {shlex.quote(str(ROOT))}
"""

INSTALL_RUN_AND_REMOVE = """
dpkg --install opkiln.deb
dpkg --install opkiln.deb
sh -e example.sh
grep -h ^ExecStart= /usr/lib/systemd/*/opkiln.service
dpkg --purge opkiln
find changes/usr -name '*opkiln*' -not -type c -printf 'left: %p\\n'
"""


def test_installed_by_dpkg_with_the_checkout_hidden(folder, home):
    def in_private(script):
        return ["unshare", "--mount", "--propagation=private", "sh", "-ec", PRIVATE_SYSTEM + script]

    trial = subprocess.run(in_private(""), cwd=folder, capture_output=True, text=True)
    if os.geteuid() != 0 or trial.returncode != 0:
        pytest.skip(not_checked(f"this takes root and private mounts: {trial.stderr}"))
    (folder / "changes").rmdir()

    env = home.env | {"PATH": "/usr/sbin:/usr/bin:/sbin:/bin"}
    printed = output(*in_private(INSTALL_RUN_AND_REMOVE), cwd=folder, env=env)
    check_answers(folder, printed, "/usr")
    assert printed.count("ExecStart=/usr/bin/opkilnd ") == 2
    assert "left: " not in printed


def test_it_depends_on_the_libraries_that_it_links():
    depends = output("dpkg-deb", "--field", PACKAGE, "Depends")
    for name in ("libc6", "libcjson", "libllvm19", "libsqlite3", "libuv1"):
        assert name in depends
    assert "opkiln" not in depends

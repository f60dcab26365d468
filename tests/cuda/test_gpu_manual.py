"""The examples of docs/gpu.md."""

import re
import shlex

from checkout import ROOT, output
from libopkiln import BUILD

PAGE = (ROOT / "docs/gpu.md").read_text()


def block(language):
    (text,) = re.findall(rf"```{language}\n(.*?)```", PAGE, re.DOTALL)
    return text


def test_the_commands_need_no_gpu(daemon):
    explain, warm = (shlex.split(line, comments=True)[1:] for line in block("sh").splitlines())
    assert ".target sm_90" in daemon.cli(*explain).stdout
    assert re.match(r"Compiled [1-9]", daemon.cli(*warm).stdout)


def test_the_c_program_prints_what_it_says(emulated_daemon, tmp_path):
    (tmp_path / "example.c").write_text(block("c"))
    cuda = output(ROOT / "scripts/deps", "--cuda-home").strip()
    includes = [f"-I{ROOT}/clients/c/include", f"-isystem{cuda}/include"]
    libraries = [BUILD / "emulated/libcuda.so.1", BUILD / "lib/libopkiln.so"]
    options = ["-Wall", "-Werror", f"-Wl,-rpath,{BUILD}/lib"]
    output("cc", "example.c", *includes, *libraries, *options, cwd=tmp_path)
    printed = output(tmp_path / "a.out", env=emulated_daemon.env)
    assert f"/* {printed.strip()} */" in block("c")

"""The manual pages and the shells' completion, which both come from the table of commands."""

import contextlib
import os
import re
import subprocess

import pytest

from checkout import ROOT, VERSION, output
from libopkiln import BUILD
from records import Ops, record

OPKILN = BUILD / "bin/opkiln"
COMPLETION = ROOT / "packaging/completion"


def commands():
    overview = output(OPKILN, "--help").split("Commands:\n")[1].split("\n\n")[0]
    return [re.split(r"\s\s+", line.strip())[0] for line in overview.splitlines()]


def rendered(page):
    command = ["groff", "-man", "-ww", "-Tascii", "-P-cbou", "-rLL=1000n", BUILD / "man" / page]
    done = subprocess.run(command, capture_output=True, text=True, check=True)
    assert done.stderr == ""
    return " ".join(done.stdout.split())


def assert_says_all_of(page, help_text):
    for line in help_text.splitlines():
        if not re.fullmatch(r"[A-Z][a-z]+:", line):
            assert " ".join(line.removeprefix("Usage: ").split()) in page


def test_the_pages_say_all_that_the_programs_do():
    page = rendered("opkiln.1")
    assert f"opkiln {VERSION}" in page
    assert len(commands()) >= 15
    for command in ["", *commands()]:
        assert_says_all_of(page, output(OPKILN, *command.split(), "--help"))
    assert_says_all_of(rendered("opkilnd.8"), output(BUILD / "bin/opkilnd", "--help"))
    assert 'fprintf(stderr, "%s\\n", opkiln_last_error());' in rendered("opkiln.3")
    assert "--version" in rendered("opkiln-worker.8")


def offered(home, line):
    lines = output(OPKILN, "--complete", *line.split(" "), env=home.env).splitlines()
    return [each.split("\t")[0] for each in lines]


def test_every_command_and_its_own_options_are_offered(home):
    assert offered(home, "") == list(dict.fromkeys(each.split()[0] for each in commands()))
    for command in commands():
        assert command.split()[-1] in offered(home, command[:-1])
        help_text = output(OPKILN, *command.split(), "--help")
        options = re.findall(r"^ +(?:-\w, )?(--[\w-]+)", help_text.split("Examples:")[0], re.M)
        assert offered(home, f"{command} --") == [*options, "--help"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("--v", ["--version"]),
        ("run Less --rules ", ["numpy", "torch"]),
        ("run Less --rules=t", ["--rules=torch"]),
        ("run Less --rules = t", ["torch"]),
        ("run Less --out-dtype uint1", ["uint16"]),
        ("ops list --format NC1", ["NC1HWC0"]),
        ("run Less -o ", []),
        ("run Less --served=", []),
        ("run Less --what=", []),
        ("nothing ", []),
        ("run Masked", []),
    ],
)
def test_completion_needs_and_starts_no_daemon(home, line, words):
    assert offered(home, line) == words
    assert not home.is_listening()


def test_a_running_daemon_supplies_operators_and_catalogues(daemon):
    Ops(daemon).add("mine", record("MaskedMine"))
    assert offered(daemon, "run --served MaskedS") == ["MaskedScatter", "MaskedSelect"]
    assert offered(daemon, "run -o out.npy MaskedF") == ["MaskedFill"]
    assert offered(daemon, "run MaskedFill M") == []
    assert offered(daemon, "ops show --catalog mine M") == ["MaskedMine"]
    assert offered(daemon, "ops remove --catalog=mine Other M") == ["MaskedMine"]
    assert offered(daemon, "ops diff builtin m") == ["mine"]
    assert offered(daemon, "ops list --catalog m") == ["mine"]


SHELLS = {
    "bash": (["--norc"], f"source {COMPLETION}/opkiln.bash; source {COMPLETION}/opkilnd.bash"),
    "zsh": (["-f"], "bindkey -e; fpath+=$PWD; autoload compinit; compinit -u -D"),
    "fish": (["--no-config"], f"source {COMPLETION}/opkiln.fish"),
}


@pytest.mark.parametrize("shell", SHELLS)
def test_tab_completes_in_a_real_shell(shell, warm_daemon, tmp_path):
    lines = {
        "opkiln op\tsh\tMaskedF\t--js\t": "opkiln ops show MaskedFill --json",
        "opkiln run Less inp\t--rules=t\t": "opkiln run Less input.npy --rules=torch",
        "opkiln eval x x=inp\t": "opkiln eval x x=input.npy",
    } | ({"opkilnd --deta\t": "opkilnd --detach"} if shell == "bash" else {})
    (tmp_path / "input.npy").touch()
    (tmp_path / "_opkiln").symlink_to(COMPLETION / "opkiln.zsh")
    options, setup = SHELLS[shell]
    # Ctrl-A goes to the start, so that the completed line is echoed and not run.
    keys = "".join(f"{typed}\x01echo >>lines \n" for typed in lines)

    terminal, its_end = os.openpty()
    env = {"PATH": f"{BUILD}/bin:{os.environ['PATH']}", "HOME": str(tmp_path), "TERM": "vt100"}
    with subprocess.Popen(
        ["timeout", "--foreground", "-sKILL", "60", "setsid", "--ctty", shell, *options, "-i"],
        **dict.fromkeys(["stdin", "stdout", "stderr"], its_end),
        env=warm_daemon.env | env,
        cwd=tmp_path,
    ):
        os.close(its_end)
        os.write(terminal, f"{setup}\n{keys}exit\n".encode())
        with contextlib.suppress(OSError):  # how a terminal ends
            while os.read(terminal, 4096):
                pass
    os.close(terminal)
    assert (tmp_path / "lines").read_text().splitlines() == list(lines.values())

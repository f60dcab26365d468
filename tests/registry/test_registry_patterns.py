"""The shell patterns of `--name` and `--catalog`, against a shell."""

import shlex
import subprocess

from records import Ops, record

NAMES = ["less", "more", "l2", "a]", "a-b", "a*", "a,b", "a[", "a\\b", "!x", "^x", "é", "ab"]
PATTERNS = r"""
    [!l]* [^l]* [l]* [a-l]* [!a-l]* *[[:digit:]] [![:alpha:]]* *[[:punct:]]* a[]] a[!]] a[],]*
    a[-,]b a\* a\,b a\\b a[ a[[] [\!]x [x!]x [x^]x ? [é] ?? l\ess *[[:digit:],]* [[.l.]]* [[=l=]]2
""".split()


def test_a_name_matches_as_a_file_does_in_a_shell(daemon, tmp_path):
    ops = Ops(daemon)
    ops.add("c", *map(record, NAMES))
    for name in NAMES:
        (tmp_path / name).touch()
    script = "".join(f"printf '%s ' {pattern}; echo\n" for pattern in PATTERNS)
    shell = subprocess.run(
        ["bash", "-c", script],
        cwd=tmp_path,
        env={"LC_ALL": "C.UTF-8"},
        capture_output=True,
        text=True,
        check=True,
    )
    for pattern, line in zip(PATTERNS, shell.stdout.splitlines(), strict=True):
        found = ops.names(f"--catalog c --name {shlex.quote(pattern)}")
        assert sorted(found) == sorted(line.split()), pattern

    ops.add("Cased", record("Masked_Fill"), record("Less"))
    for pattern in (
        "[!l]*",
        "[!L]*",
        "[[:upper:]]a*",
        "[M-N]askedf*",
        "masked[_]fill",
        r"*d\_f*",
        "*d?f*",
    ):
        assert ops.names(f"--catalog Cased --name '{pattern}'") == ["Masked_Fill"], pattern
    assert ops.names("--catalog '[!bcu]*' --name 'l[!,]ss,nothing'") == ["Less"]

"""A cached kernel must not outlive a change to the worker that compiled it."""

import os
import re
import shutil
import subprocess

from checkout import ROOT

ENV = {name: value for name, value in os.environ.items() if not name.startswith(("MAKE", "MFL"))}


def dry_run(tree, goal):
    command = ["make", "--dry-run", "-C", tree, "BUILD=build", "SANITIZE=", f"build/{goal}"]
    return subprocess.run(command, env=ENV, capture_output=True, text=True, check=True).stdout


def generator_id(tree):
    return re.search(r"GENERATOR_ID='\"(\w+)", dry_run(tree, "obj/kernel/generator_id.o"))[1]


def test_every_file_that_the_worker_is_built_from_is_in_the_digest(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    for folder in ("make", "base", "kernel", "codegen", "ops", "runtime"):
        shutil.copytree(ROOT / folder, tmp_path / folder)
    link = dry_run(tmp_path, "bin/opkiln-worker").split("-o build/bin/opkiln-worker")[1]
    sources = [f"{stem}.c" for stem in re.findall(r"build/obj/(\S+)\.o", link)]
    assert {"kernel/key.c", "base/text.c", "codegen/worker.c"} <= set(sources)
    # -MG passes over LLVM's headers, which the digest covers by their version.
    command = ["cc", "-I.", "-MM", "-MG", *sources]
    listed = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, check=True)
    files = {word for word in listed.stdout.split() if (tmp_path / word).is_file()}
    assert "kernel/abi.h" in files

    seen = {generator_id(tmp_path)}
    for name in sorted(files):
        with (tmp_path / name).open("a") as file:
            file.write("\n")
        changed = generator_id(tmp_path)
        assert changed not in seen, name
        seen.add(changed)
    (tmp_path / "ops/plan/planner.c").write_text("")
    assert generator_id(tmp_path) in seen

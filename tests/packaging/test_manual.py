"""The manual's examples run as pasted, and its links lead somewhere.

Python's examples run beside the tests of their subjects, and so do those that need CUDA or perf.
"""

import ctypes
import re

import numpy as np
import pyarrow as pa
import pytest

import readme
from checkout import ROOT, output
from libopkiln import BUILD
from pages import blocks_of, paste, run_examples

PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])


@pytest.mark.usefixtures("sanitized_children")
@pytest.mark.parametrize("page", ["bodies", "expressions", "operators", "registry"])
def test_the_commands_of(page, checkout, home):
    np.save(checkout / "x.npy", np.linspace(-2, 2, 101, dtype="float32"))  # as the README does
    commands = "".join(blocks_of(f"docs/{page}.md", "sh"))
    printed = paste(commands, checkout, home)
    assert printed
    assert set(readme.promised(commands)) <= set(printed.splitlines())


@pytest.mark.usefixtures("sanitized_children")
def test_the_stock_varlink_client(tmp_path):
    run_examples("docs/protocol.md", tmp_path)


def test_the_filter_of_arrow_columns(tmp_path, client):
    (example,) = blocks_of("docs/arrow.md", "c")
    include, body = example.split("\n", 1)
    (tmp_path / "example.c").write_text(f"""{include}
        #include <stdio.h>
        void example(opkiln_client *client, struct ArrowArrayStream *given,
                     struct ArrowSchema *type, struct ArrowArray *result) {{
            struct ArrowArrayStream batches = *given;
            {body}
            *type = schema, *result = prices;
            for (int i = 0; i < 2; i++)
                opkiln_column_free(columns[i]), opkiln_column_free(kept[i]);
        }}""")
    flags = ["-Wall", "-Werror", "-shared", "-fPIC", f"-I{ROOT}/clients/c/include"]
    flags += [f"-L{BUILD}/lib", f"-Wl,-rpath,{BUILD}/lib", "-lopkiln"]
    output("cc", "example.c", "-o", "example.so", *flags, cwd=tmp_path)

    stream, schema, array = (ctypes.create_string_buffer(128) for _ in range(3))
    table = pa.table({"quantity": [5, 30, None, 23], "price": [1.5, 2.5, 3.5, 4.5]})
    table.to_reader()._export_to_c(ctypes.addressof(stream))
    ctypes.CDLL(tmp_path / "example.so").example(client.handle, stream, schema, array)
    prices = pa.Array._import_from_c(ctypes.addressof(array), ctypes.addressof(schema))
    assert prices.to_pylist() == [1.5, 4.5]


def prose_of(page):
    return re.sub(r"^```.*?^```", "", page.read_text(), flags=re.M | re.S)


def anchors_of(page):
    headings = re.findall(r"^#+ (.*)", prose_of(page), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_each_link_leads_to_a_file_and_a_heading():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\((?!https:)([^)#\s]*)#?([^)\s]*)\)", prose_of(page))
    ]
    assert len(links) > 100
    for page, path, anchor in links:
        target = page.parent / path if path else page
        assert target.exists(), f"{page.name}: {path}"
        assert not anchor or anchor in anchors_of(target), f"{page.name}: {path}#{anchor}"

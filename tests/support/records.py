"""Records of our own, and `opkiln ops`, for the tests of the registry."""

import json
import shlex


def operands(names):
    return [
        {"index": i, "name": name, "param_type": "required"} for i, name in enumerate(names.split())
    ]


def rows(*lines):
    """Each line is a row, such as "float16/NHWC bool"."""
    return [[[*cell.split("/"), "DefaultFormat"][:2] for cell in line.split()] for line in lines]


def record(name, *lines, inputs="x", **fields):
    return {
        "op_name": name,
        "imply_type": "TBE",
        "inputs": operands(inputs) if isinstance(inputs, str) else inputs,
        "outputs": operands("y"),
        "attr": [],
        "dtype_format": rows(*lines or ["float16 float16"]),
    } | fields


def json_lines(*records):
    return "".join(json.dumps(each) + "\n" for each in records)


class Ops:
    """The commands under `opkiln ops`, on one daemon."""

    def __init__(self, daemon):
        self.daemon = daemon

    def run(self, line, stdin=b"", status=0):
        """What it printed; its messages, where it is expected to fail."""
        __tracebackhide__ = True
        stdin = stdin.encode() if isinstance(stdin, str) else stdin
        done = self.daemon.cli("ops", *shlex.split(line), input=stdin, text=False)
        assert done.returncode == status, done.stderr
        return (done.stderr if status else done.stdout).decode()

    def json(self, line, stdin=b""):
        return json.loads(self.run(f"{line} --json", stdin))

    def add(self, catalog, *records):
        return self.json(f"import - --catalog {catalog}", json_lines(*records))

    def names(self, filters):
        return [each["op_name"] for each in self.json(f"list {filters}")]

    def export(self, catalog):
        return [json.loads(line) for line in self.run(f"export --catalog {catalog}").splitlines()]

    def catalogs(self):
        return {each["name"]: each["records"] for each in self.json("catalogs")}


def counts(report):
    return report["added"], report["replaced"], report["unchanged"]

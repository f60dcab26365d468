"""Large catalogues: the real ones beside the checkout, and seeded ones that every run has."""

import json
import random
from dataclasses import dataclass
from pathlib import Path

import pytest

from checkout import ROOT
from records import json_lines, record

DATA = ROOT.parent / "shared/data"
needs_real_data = pytest.mark.skipif(not DATA.exists(), reason=f"there is no {DATA}")


@dataclass
class Catalog:
    """A file of TBERegOp records, one to a line."""

    path: Path
    n_records: int
    n_of_tbe: int

    def records(self):
        return [json.loads(line) for line in self.path.read_text().splitlines()]


MINDSPORE = Catalog(DATA / "mindspore-2022-op_info.config", 742, 547)

DTYPES = ["float16", "float32", "float64", "int8", "uint8", "int32", "int64", "bool", "complex64"]
FORMATS = ["DefaultFormat", "NCHW", "NHWC", "HWCN", "NC1HWC0", "FRACTAL_NZ", "FRACTAL_Z", "NDHWC"]
# The records of one name each have another of these.
IDENTITIES = [
    {"imply_type": "TBE", "dynamic_shape": False},
    {"imply_type": "TBE", "dynamic_shape": True},
    {"imply_type": "AiCPU"},
    {"imply_type": "CPU"},
    {"imply_type": "AKG", "processor": "AiCore"},
    {"imply_type": "AKG", "processor": "CUDA"},
]
ATTRS = [
    {"name": "axis", "param_type": "required", "type": "listInt", "value": "all"},
    {"name": "mode", "param_type": "required", "type": "str", "value": "up, down"},
    {"name": "eps", "param_type": "optional", "type": "float", "value": "all"},
]


def comparison(name):
    dtypes = ["int8", "int32", "uint8", "float16", "float32"]
    lines = [f"{dtype}/ {dtype}/ bool/" for dtype in dtypes]
    return record(name, *lines, inputs="x1 x2", op_pattern="broadcast")


# Records that name operators of ours, and one that does not.
KNOWN = [
    *map(comparison, ["Equal", "Less", "GreaterEqual"]),
    record("LogicalNot", "bool/ bool/", op_pattern="formatAgnostic"),
    record("MaskedFill", "float16 bool float16 float16", inputs="x mask value"),
    record("Select", "bool float16 float16 float16", inputs="condition x1 x2"),
    record("MaskedSelect", "float32 bool float32", inputs="x mask", imply_type="AiCPU"),
    record(
        "TransData",
        "float16 float16/NC1HWC0",
        attr=[
            {"name": name, "type": "str", "value": "DefaultFormat, NC1HWC0"}
            for name in ("src_format", "dst_format")
        ],
    ),
    record("Conv2D", "float16/NC1HWC0 float16/FRACTAL_Z float16/NC1HWC0", inputs="x filter"),
]


def random_record(rng, name, identity):
    fields = identity | {"fusion_type": "OPAQUE", "attr": rng.sample(ATTRS, rng.randrange(3))}
    if identity["imply_type"] == "TBE":
        fields |= {
            "kernel_name": name.lower(),
            "op_pattern": rng.choice(["", "", "", "", "broadcast", "formatAgnostic", "reduce"]),
            "is_dynamic_format": rng.random() < 0.05,
        }
    inputs = "abcd"[: rng.randint(1, 4)]

    def cell():
        return f"{rng.choice(DTYPES)}/{'' if fields.get('op_pattern') else rng.choice(FORMATS)}"

    lines = [" ".join(cell() for _ in f"{inputs}y") for _ in range(rng.randint(1, 12))]
    return record(name, *lines, inputs=" ".join(inputs), **fields)


def seeded_catalog(path):
    """Like MindSpore's, with the records of one name scattered through it."""
    rng = random.Random(0)
    records = [{"op_pattern": "", "is_dynamic_format": False} | each for each in KNOWN]
    records += [
        random_record(rng, f"Seeded{number}", identity)
        for number in range(560)
        for identity in rng.sample(IDENTITIES, rng.randint(1, 3))
    ]
    rng.shuffle(records)
    path.write_text(json_lines(*records).rstrip())
    return Catalog(path, len(records), sum(each["imply_type"] == "TBE" for each in records))


def seeded_ops_info(folder):
    """Writes INI files of one operator each. Returns the canonical fields of each, by its name."""
    rng, expected = random.Random(0), {}
    spellings = {"float32": "float", "DefaultFormat": "ND"}
    for number in range(9):
        name, n_rows = f"Seeded{number}", number and rng.randint(1, 12)
        places = [*(f"input{i}" for i in range(rng.randint(1, 3))), "output0"] if n_rows else []
        rows = [[[rng.choice(DTYPES), rng.choice(FORMATS)] for _ in places] for _ in range(n_rows)]
        lines = [f"[{name}]", f"opInterface.value=entry_{number}", "coreType.value=One,Two"]
        fields = {"kernel_name": f"entry_{number}", "coreType.value": "One,Two"}
        # Some give formats only for unknown shapes, and those then stand for all shapes.
        key = "format" if number % 3 else "unknownshape_format"
        for place, cells in zip(places, zip(*rows, strict=True), strict=True):
            dtypes, formats = (
                [spellings.get(word, word) for word in words] for words in zip(*cells, strict=True)
            )
            lines += [f"{place}.name={place}", f"{place}.dtype={','.join(dtypes)}"]
            lines += [f"{place}.{key}={','.join(formats)}"]
            if key != "format":
                fields.setdefault("unknown_shape_formats", []).append(formats)
        (folder / f"{number}.ini").write_text("\n".join(lines) + "\n")
        expected[name] = fields | {"dtype_format": rows}
    return expected

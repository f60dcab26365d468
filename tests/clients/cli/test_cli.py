"""The command line, on files that NumPy writes and reads."""

import ast
import contextlib
import io
import json
import warnings
from pathlib import Path

import numpy as np
import pytest

from device import to_memory
from libopkiln import DTYPES
from samples import Samples, assert_same

X = np.arange(12, dtype="f4").reshape(3, 4)


def npy_bytes(array, version=None):
    file = io.BytesIO()
    np.lib.format.write_array(file, array, version)
    return file.getvalue()


def with_header(header, data=b""):
    return b"\x93NUMPY\x01\x00" + len(header).to_bytes(2, "little") + header.encode() + data


@pytest.mark.parametrize("where", ["", "--served"])
def test_the_four_operators(opkiln, where, warm_daemon):
    before = warm_daemon.status()["runs"]
    opkiln(f"run GreaterEqual x.npy 4.5 -o mask.npy {where}")
    assert_same(np.load("mask.npy"), X >= 4.5)
    opkiln(f"run is_in x.npy 7 --attr invert=true --out-dtype int16 -o out.npy {where}")
    assert_same(np.load("out.npy"), (X != 7).astype("i2"))
    opkiln(f"run CompareScalar x.npy -inf --attr cmp_mode=GT -o out.npy {where}")
    assert np.load("out.npy").tolist() == [0xFF, 0x0F]
    np.save("source.npy", -X)
    opkiln(f"run MaskedScatter x.npy mask.npy source.npy --in-place {where}")
    assert np.load("x.npy").ravel().tolist() == [0, 1, 2, 3, 4, 0, -1, -2, -3, -4, -5, -6]
    assert warm_daemon.status()["runs"] - before == (4 if where else 0)


@pytest.mark.parametrize("dtype", DTYPES, ids=str)
def test_either_order_and_endianness_and_any_version(opkiln, dtype):
    x = Samples(0).values(dtype, (3, 5, 7))
    swapped = x if dtype.name == "bfloat16" else x.astype(dtype.newbyteorder(">"))
    for array, version in [(x, (1, 0)), (np.asfortranarray(x), (2, 0)), (swapped, (3, 0))]:
        Path("x.npy").write_bytes(npy_bytes(array, version))
        opkiln("run Greater x.npy 1 -o out.npy")
        assert_same(np.load("out.npy"), x > 1, array, version)
        opkiln("run Greater x.npy 1 --in-place")
        saved = np.load("x.npy").view(array.dtype)
        assert_same(saved.astype(dtype), (x > 1).astype(dtype), array, version)


def test_rows_columns_and_bits_of_a_big_endian_file(opkiln):
    x = np.arange(12, dtype="f4").reshape(3, 4)
    np.save("x.npy", x.astype(">f4"))
    text = "compress(x, max(x, 1) > 3), compress(x, min(x, 0) != 1, 1), packbits(x > 5, 'big')"
    for where in ("", "--served"):
        opkiln(f'eval "{text}" x=x.npy -o a.npy -o b.npy -o c.npy {where}')
        for name, want in zip("abc", (x[1:], x[:, [0, 2, 3]], np.packbits(x > 5, -1)), strict=True):
            assert_same(np.load(f"{name}.npy"), want)


@pytest.mark.parametrize("shape", [(), (0,), (2, 0, 3)])
def test_rank_zero_and_empty_files(opkiln, shape):
    np.save("x.npy", np.ones(shape))
    opkiln("run Equal x.npy 1 -o out.npy")
    assert_same(np.load("out.npy"), np.ones(shape, "?"))


def test_a_header_from_another_writer(opkiln):
    header = '{"shape": (3L, 4L), u"fortran_order":False,"descr":"<f4"}\n'
    Path("x.npy").write_bytes(with_header(header, X.tobytes()))
    opkiln("run Less x.npy 2 -o out.npy")
    assert_same(np.load("out.npy"), X < 2)


def test_a_header_may_spell_its_dtype_in_any_way_that_numpy_reads(opkiln):
    names = [repr(name) for name in np.sctypeDict if isinstance(name, str)]
    letters = [repr(order + code) for order in "<>" for code in np.typecodes["All"]]
    others = ["'d'", "'=q'", "'|f8'", "'<f08'", "'>()i2'", "'()>i2'", "('>f4', ())", "'<f8,<f8'"]
    dtypes = {}
    for descr in names + letters + others:
        with contextlib.suppress(TypeError, DeprecationWarning), warnings.catch_warnings():
            warnings.simplefilter("error")
            dtypes[descr] = np.lib.format.descr_to_dtype(ast.literal_eval(descr))
    assert dtypes.keys() >= {"'<d'", "'>q'", "'float'", *others}
    for descr, dtype in dtypes.items():
        if dtype.isbuiltin == 2:  # one of ml_dtypes', which are saved as raw bytes
            continue
        is_taken = dtype.kind in "biuf" and dtype.itemsize <= 8
        x = np.array([0, 1, 100]).astype(dtype if is_taken else "c32")
        header = f"{{'descr': {descr}, 'fortran_order': False, 'shape': (3,)}}"
        Path("x.npy").write_bytes(with_header(header, x.tobytes()))
        if is_taken:
            saved = opkiln("eval 'masked_fill(x, m, 0)' x=x.npy m=false -o -", text=False)
            found = np.load(io.BytesIO(saved))
            assert (found.dtype.name, found.tolist()) == (dtype.name, x.tolist()), descr
        else:
            assert f"its dtype {descr} is" in opkiln("run IsNan x.npy", status=1)


def test_standard_input_and_output(opkiln):
    saved = opkiln("run Less - 2 -o -", input=npy_bytes(X), text=False)
    assert_same(np.load(io.BytesIO(saved)), X < 2)


@pytest.mark.parametrize("where", ["", "--served"])
def test_eval(opkiln, where):
    opkiln(f"eval 'masked_fill(x, (x < lo) | (x > hi), 0)' x=x.npy lo=2 hi=5.5 -o out.npy {where}")
    assert_same(np.load("out.npy"), np.where((X < 2) | (X > 5.5), 0, X))
    opkiln(f"eval 'nonzero(x > 9)' x=x.npy -o out.npy {where}")
    assert_same(np.load("out.npy"), np.argwhere(X > 9))
    opkiln(f"eval 'masked_select(x, x < 0)' x=x.npy -o out.npy {where}")
    assert_same(np.load("out.npy"), X[X < 0])
    opkiln(f"eval 'packbits(x > 4)' x=x.npy --out-dtype int32 -o bits.npy {where}")
    assert_same(np.load("bits.npy"), np.int32([[0], [14], [15]]))
    opkiln(f"eval 'where(unpackbits(b), x, -1)' x=x.npy b=bits.npy --in-place {where}")
    assert opkiln(f"eval 'count(x == -1)' x=x.npy {where}") == "5\n"
    assert opkiln(f"run All x.npy {where}") == "true\n"


def test_eval_points_at_the_column(opkiln):
    assert opkiln("eval '(x < 1) & y' x=x.npy -o out.npy", status=1).splitlines() == [
        "opkiln: expression: column 11: unknown name 'y'; the names are x",
        "  (x < 1) & y",
        "            ^",
    ]


@pytest.mark.parametrize("where", ["", "--served"])
def test_files_in_device_formats(opkiln, where):
    x = Samples(0).values(np.dtype("f2"), (2, 20, 3, 5))
    np.save("x.npy", x)
    opkiln(f"run TransData x.npy --out-format 5hd -o x5.npy {where}")
    assert_same(np.load("x5.npy"), to_memory(x, "NC1HWC0"))
    np.save("x5.npy", np.asfortranarray(np.load("x5.npy")))
    opkiln(f"run Less 'x5.npy:NC1HWC0[2,20,3,5]' 1 -o y.npy {where}")
    assert_same(np.load("y.npy"), to_memory(x < 1, "NC1HWC0"))
    opkiln(f"run TransData x.npy:NHWC -o y.npy {where}")
    assert_same(np.load("y.npy"), x.transpose(0, 3, 1, 2))
    np.save("short.npy", to_memory(X, "NC1HWC0", "NC"))
    opkiln(f"eval x 'x=short.npy:NC1HWC0[3,4]:NC' --out-format ND -o y.npy {where}")
    assert_same(np.load("y.npy"), X)


def test_the_rules_decide_promotion(opkiln):
    np.save("x.npy", np.int8([44, 100]))
    for rules, expected in [("numpy", False), ("torch", True)]:
        opkiln(f"run GreaterEqual x.npy 300 --rules {rules} -o out.npy")
        assert np.load("out.npy").tolist() == [expected] * 2


def shaped(shape):
    return with_header(f"{{'descr': '<f4', 'fortran_order': False, 'shape': {shape}}}")


@pytest.mark.parametrize(
    ("contents", "words"),
    [
        (b"", "is empty"),
        (npy_bytes(X)[:-5], "its data needs 48 bytes, but there are only 43"),
        (npy_bytes(X)[:40], "its header needs 118 bytes, but there are only 30"),
        (npy_bytes(X).replace(b"\n", b"\r\n"), "line ends were converted"),
        (npy_bytes(X.astype("c8")), "'<c8' is complex numbers"),
        (npy_bytes(np.zeros(2, "i4,f4")), "structured dtype"),
        (npy_bytes(np.array([None])), "pickled Python objects"),
        (b"PK\3\4" + bytes(20), "a zip archive"),
        (b"1,2,3\n4,5,6\n", "does not start with"),
        (b"\x93NUMPY\x04\x00" + bytes(20), "version 4.0"),
        (shaped((2**40,)), "needs 4398046511104 bytes"),
        (shaped((2**40, 2**40)), "overflows"),
        (shaped((-1,)), "is negative"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_file_names_its_cause_and_nothing_is_written(opkiln, contents, words):
    Path("bad.npy").write_bytes(contents)
    assert words in opkiln("run Less bad.npy 1 -o x.npy", status=1)
    assert_same(np.load("x.npy"), X)
    assert sorted(path.name for path in Path().iterdir()) == ["bad.npy", "x.npy"]


@pytest.mark.parametrize(
    ("line", "status", "words"),
    [
        ("run Lesser x.npy 1 -o y.npy", 1, "unknown operator 'Lesser'; the operators are Equal"),
        ("run Less nothing.npy 1 -o y.npy", 1, "cannot open nothing.npy: No such file"),
        ("run Less x.npy 1,5 -o y.npy", 1, "'1,5' is not a scalar"),
        ("run Less x.npy 1 -o nowhere/y.npy", 1, "cannot write nowhere/y.npy"),
        ("run Less x.npy 1 -o /dev/full", 1, "No space left"),
        ("run MaskedScatter x.npy x.npy x.npy -o y.npy", 1, "it takes bool, uint8"),
        ("run Any x.npy:NC1HWC0", 1, "give its logical shape"),
        (
            "run Any 'x.npy:NC1HWC0[1,3,2,2]'",
            1,
            "[3, 4], but NC1HWC0 [1, 3, 2, 2] lies in memory as [1, 1, 2, 2, 16]",
        ),
        ("run Any 'x.npy:NC1HWC0[3,4]'", 1, "lies in memory as [1, 1, 4, 1, 16]"),
        ("run Any 'x.npy:NCHW[1,3,2,2]'", 1, "lies in memory as [1, 3, 2, 2]"),
        ("run Any 'x.npy:FRACTAL_ZN_LSTM[3,4]'", 1, "no kernel runs on FRACTAL_ZN_LSTM"),
        ("eval 'x > 1' x.npy -o y.npy", 2, "NAME=FILE or NAME=SCALAR"),
        ("eval 'masked_select(x, x > 1)' x=x.npy --in-place", 2, "cannot be --in-place"),
        ("run Less x.npy 1 -o y.npy --rules jax", 2, "numpy or torch, not 'jax'"),
        ("run Less x.npy 1 -o y.npy --fast", 2, "no option --fast"),
        ("ops", 2, "followed by one of: list, show"),
        ("bake", 2, "unknown command 'bake'"),
        ("ops show '\x1b[2J\x9b'", 1, r"'\x1b[2J\u009b'"),
    ],
)
def test_a_refusal_names_its_cause(opkiln, line, status, words):
    assert words in opkiln(line, status)
    assert [path.name for path in Path().iterdir()] == ["x.npy"]


def test_operators_are_listed_and_shown(opkiln):
    names = [record["op_name"] for record in json.loads(opkiln("ops list --json"))]
    assert {"GreaterEqual", "IsIn", "CompareScalar", "MaskedScatter"} <= set(names)
    assert [line.split()[0] for line in opkiln("ops list").splitlines()[1:]] == sorted(
        names, key=str.lower
    )
    assert len(json.loads(opkiln("ops show greater_equal --json"))["dtype_format"]) == 13
    assert "LT,GT,GE,EQ,NE,LE" in opkiln("ops show CompareScalar")


def test_explain_shows_the_record_plan_ir_and_assembly(opkiln):
    text = opkiln("explain Less 'float16[8,1024]' 0.5")
    for part in ("float16, float16, bool", "8192", "define i64 @run", "retq"):
        assert part in text
    assert "count(and(" in opkiln("explain 'count(0 < x < y)' x=x.npy 'y=int8[1]'")
    assert "NC1HWC0" in opkiln("explain Less 'float16/NC1HWC0[2,20,3,5]' 0.5")
    reply = json.loads(opkiln("explain Less x.npy 0.1 --static --json"))
    assert reply["plan"]["kernel"] == "out:bool = bool(lt(in1:float32, s0)), 12 elements"
    assert reply["plan"]["scalars"] == [repr(float(np.float32(0.1)))]


@pytest.mark.parametrize(
    ("gpu", "target"), [("sm_75",) * 2, ("sm_86", "sm_80"), ("sm_120", "sm_90")]
)
def test_explain_gives_a_gpus_ptx_on_any_machine(opkiln, gpu, target):
    request = f"explain --target {gpu} 'sum(x, where=x > 0)' 'x=float16[8,1024]'"
    assert f"\n.target {target}\n" in json.loads(opkiln(f"{request} --json"))["assembly"]
    assert ".entry run" in opkiln(request)


@pytest.mark.parametrize(
    ("gpu", "words"), [("sm_70", "needs sm_75 or later"), ("avx2", "such as sm_90, not 'avx2'")]
)
def test_a_wrong_target_is_named(warm_daemon, gpu, words):
    done = warm_daemon.cli("explain", "--target", gpu, "Less", "int8[4]", 1)
    assert done.returncode == 1
    assert words in done.stderr


def test_every_command_has_help_with_examples(opkiln):
    overview = opkiln("--help").split("Commands:\n")[1].split("\n\n")[0]
    commands = [line.strip().split("  ")[0] for line in overview.splitlines()]
    assert len(commands) >= 8
    for command in commands:
        assert f"opkiln {command}" in opkiln(f"{command} --help").split("Examples:")[1]


def test_status_cache_and_stop(home):
    def query(*words):
        return json.loads(home.cli(*words, "--json").stdout)

    assert home.cli("status").returncode == 1
    np.save(x := home.folder / "x.npy", X)
    for n_compiles in (1, 2):
        home.cli("run", "Less", x, 1, "-o", home.folder / "out.npy")
        home.cli("run", "Less", x, 2, "-o", home.folder / "out.npy")
        status = query("status")
        assert (status["compiles"], status["cache_hits"]) == (n_compiles, n_compiles)
        assert "lt(in1:float32, s0)" in home.cli("cache", "list").stdout
        assert query("cache", "clear") == {"removed": 1}
        assert query("cache", "list") == []
    assert home.cli("stop").returncode == 0
    assert not home.is_listening()


def test_json_output_stays_json_whatever_text_it_holds(home):
    home.state = home.folder / "\x7f\x1b\x9b"
    home.env["OPKILN_STATE_DIR"] = str(home.state)
    printed = home.start().cli("status", "--json").stdout
    assert json.loads(printed)["state_dir"] == str(home.state)
    assert printed.strip().isprintable()


@pytest.mark.parametrize("where", ["", "--served"])
def test_each_output_has_its_file(opkiln, where):
    text = "'m = x > 4; x * 2, masked_select(x, m), count(m)' x=x.npy"
    opkiln(f"eval {text} -o a.npy -o b.npy -o c.npy {where}")
    for name, want in zip("abc", (X * 2, X[X > 4], np.array(7)), strict=True):
        assert_same(np.load(f"{name}.npy"), want)
    opkiln(f"eval 'x + 1, x - 1' x=x.npy --in-place -o a.npy {where}")
    assert_same(np.load("x.npy"), X + 1)
    assert_same(np.load("a.npy"), X - 1)
    opkiln(f"eval 'x > 4' x=x.npy -o a.npy -o b.npy {where}")
    assert_same(np.load("a.npy"), X - 1)
    assert_same(np.load("b.npy"), X + 1 > 4)


@pytest.mark.parametrize(
    ("options", "status", "words"),
    [
        ("-o x.npy -o missing/b.npy", 1, "cannot write missing/b.npy"),
        ("-o x.npy -o /dev/full", 1, "No space"),
        ("-o a.npy -o ./a.npy", 1, "cannot both be"),
        ("-o x.npy", 2, "there are 2 outputs"),
        ("-o a.npy -o b.npy -o c.npy", 2, "there are 2 outputs"),
    ],
)
def test_no_output_is_written_unless_all_are(opkiln, options, status, words):
    assert words in opkiln(f"eval 'x + 1, sum(x)' x=x.npy {options}", status)
    assert [path.name for path in Path().iterdir()] == ["x.npy"]
    assert_same(np.load("x.npy"), X)


def test_results_of_rank_0_are_printed(opkiln):
    casts = "float16(s / 7), bfloat16(s / 7), s / 7, float64(s) / 7, s * 100, -s / 0, s * nan"
    text = f"s = sum(x); {casts}, int8(-s), uint64(int8(-s)), s > 0"
    assert opkiln(f"eval '{text}' x=x.npy").split() == [
        *("9.43", "9.44", "9.428572", "9.428571428571429", "6600.0", "-inf", "nan"),
        *("-66", str(2**64 - 66), "true"),
    ]


def test_an_error_points_into_its_line(opkiln):
    message = opkiln("eval 'a = x + 1\nb = a * y\nb' x=x.npy -o out.npy", 1)
    assert "line 2, column 9" in message
    assert message.endswith("\n  b = a * y\n          ^\n")


def test_explain_shows_the_cut(opkiln):
    request = "'x - mean(x, axis=0) / max(x)' 'x=float32[3000,500]'"
    reply, shown = json.loads(opkiln(f"explain {request} --json")), opkiln(f"explain {request}")
    assert shown.startswith(f"Cut into {len(reply['phases'])} phases")
    assert shown.count("\nAssembly of phase ") == len(reply["phases"]) > 1
    table = shown[shown.index("TEMPORARY") : shown.index("Plan of phase 1")].splitlines()[1:-1]
    assert [line.split()[0] for line in table] == [each["name"] for each in reply["temporaries"]]

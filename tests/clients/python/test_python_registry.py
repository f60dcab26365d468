"""The Python package's builder and its view of the registry."""

import json

import numpy as np
import pytest

import opkiln
from opkiln import DataType, TBERegOp, registry
from opkiln.errors import RecordWarning
from records import record

pytestmark = pytest.mark.usefixtures("package_daemon")


def threshold(expression, out=DataType.BOOL_Default):
    return (
        TBERegOp("Threshold")
        .input(0, "x")
        .output(0, "y")
        .attr("at", "optional", "float", "all", "1")
        .dtype_format(DataType.F32_Default, out)
        .dynamic_shape(True)
        .compute(expression)
    )


def test_the_builder_writes_the_records_keys():
    info = (
        TBERegOp("Op")
        .fusion_type("ELEMWISE")
        .async_flag(True)
        .binfile_name("op.so")
        .compute_cost(3)
        .kernel_name("op")
        .partial_flag()
        .reshape_type("NC")
        .op_pattern("broadcast")
        .dynamic_format(True)
        .dynamic_shape(True)
        .dynamic_compile_static(True)
        .dynamic_rank_support(True)
        .need_check_supported(True)
        .real_input_index([1, 0])
        .input_to_attr_index([2])
        .unknown_shape_formats(["ND"])
        .unknown_shape_formats(["NCHW"])
        .input(0, "a", False, "required", "all", "Optional", reshape_type="CH")
        .input(1, "b")
        .output(0, "y", True, shape="all")
        .attr("k", "optional", "int", "1,2", "1")
        .dtype_format(DataType.F16_5HD, DataType.None_None, DataType.I64_Default_Tuple)
        .get_op_info()
    )
    assert info == {
        "op_name": "Op",
        "imply_type": "TBE",
        "fusion_type": "ELEMWISE",
        "async_flag": True,
        "binfile_name": "op.so",
        "compute_cost": 3,
        "kernel_name": "op",
        "partial_flag": True,
        "reshape_type": "NC",
        "op_pattern": "broadcast",
        "is_dynamic_format": True,
        "dynamic_shape": True,
        "dynamic_compile_static": True,
        "dynamic_rank_support": True,
        "need_check_supported": True,
        "real_input_index": [1, 0],
        "input_to_attr_index": [2],
        "unknown_shape_formats": [["ND"], ["NCHW"]],
        "inputs": [
            {
                "index": 0,
                "name": "a",
                "need_compile": False,
                "param_type": "required",
                "shape": "all",
                "value_depend": "optional",
                "reshape_type": "CH",
            },
            {"index": 1, "name": "b"},
        ],
        "outputs": [{"index": 0, "name": "y", "need_compile": True, "shape": "all"}],
        "attr": [
            {
                "name": "k",
                "param_type": "optional",
                "type": "int",
                "value": "1,2",
                "default_value": "1",
            }
        ],
        "dtype_format": [[["float16", "NC1HWC0"], ["", ""], ["int64", "DefaultFormat", "tuple"]]],
    }
    assert TBERegOp("Bare").get_op_info().keys() == info.keys()


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda op: TBERegOp(" "), ValueError, "blank"),
        (lambda op: op.compute_cost(True), TypeError, "compute_cost must be int"),
        (lambda op: op.dynamic_shape("true"), TypeError, "must be bool"),
        (lambda op: op.input("0", "x"), TypeError, "index"),
        (lambda op: op.input(0, "x", value_depend="maybe"), ValueError, "maybe"),
        (lambda op: op.real_input_index(["0"]), TypeError, "an item"),
        (lambda op: op.dtype_format(DataType.F32_None), ValueError, "1 cells.*0 operands"),
    ],
)
def test_the_builder_refuses_a_wrong_argument(call, error, words):
    builder = TBERegOp("Op")
    with pytest.raises(error, match=words):
        call(builder)
    assert builder.get_op_info() == TBERegOp("Op").get_op_info()


def test_a_replacement_reaches_calls_that_were_remembered():
    x = np.float32([0, 1, 2])
    for definition, expected in [
        (threshold("x > at"), np.array([False, False, True])),
        (json.dumps(threshold("x >= at").get_op_info()), np.array([False, True, True])),
        (
            threshold("where(x > at, x, at)", DataType.F32_Default).get_op_info(),
            np.float32([1, 1, 2]),
        ),
    ]:
        op = opkiln.register(definition)
        for _ in range(3):
            np.testing.assert_array_equal(op(x), expected, strict=True)
    assert op(x, at=1.5).tolist() == [1.5, 1.5, 2]
    with pytest.raises(TypeError, match="float32"):
        op(x.astype("f8"))
    assert registry.remove("Threshold") == 1
    with pytest.raises(LookupError, match="Threshold"):
        op(x)


def test_a_bad_record_is_refused_with_every_problem():
    with pytest.raises(ValueError, match="column 5") as caught:
        registry.import_records([threshold("x > y"), record("Fine"), {"inputs": []}], "bad")
    assert [note.split(": ")[0] for note in caught.value.__notes__] == ["records:1", "records:3"]
    assert "bad" not in [each["name"] for each in registry.catalogs()]
    with pytest.raises(TypeError, match="not list"):
        opkiln.register([])


def test_queries(tmp_path):
    less = record("Less", "float16 float16 bool", inputs="x1 x2", op_pattern="broadcast")
    many = [record(f"Op{i}", note="\u2028") for i in range(700)]
    (tmp_path / "ops.json").write_text(json.dumps([less, *many]))
    assert registry.import_files(tmp_path / "ops.json", catalog="chip")["added"] == 701
    registry.import_records(many, "old")

    assert registry.export("chip") == [less, *many]
    assert len(registry.list_ops("chip")) == 701
    assert [each["op_name"] for each in registry.list_ops("chip", runnable=True)] == ["Less"]
    assert registry.show("less", "chip")["op_pattern"] == "broadcast"
    assert [(each["op_name"], each["change"]) for each in registry.diff("old", "chip")] == [
        ("Less", "added")
    ]
    half = np.float16([1, 2])
    assert registry.select("Less", half, {"dtype": "float16"}, catalog="chip")["outcome"] == "exact"
    assert registry.select("Less", "int8", "int8", catalog="chip")["outcome"] == "none"
    assert opkiln.run("Less", half, 2, catalog="chip").tolist() == [True, False]
    with pytest.raises(TypeError, match="float16"):
        opkiln.run("Less", half.astype("f4"), 2, catalog="chip")
    assert (registry.remove_catalog("chip"), registry.remove_catalog("old")) == (701, 700)


REGISTRATION = """
from {module} import op_info_register, AiCPURegOp, DataType

info = AiCPURegOp("{name}").fusion_type("OPAQUE")\\
    .input(0, "x", "required").output(0, "y", "required") \\
    .dtype_format(DataType.F32_Default, DataType.BOOL_Default).get_op_info()

@op_info_register(info)
def registered():
    return 7
"""


@pytest.mark.parametrize("module", ["opkiln", "opkiln.op_info_register"])
def test_a_registration_file_stores_its_record(module, monkeypatch):
    monkeypatch.delenv("OPKILN_CATALOG", raising=False)
    exec(REGISTRATION.format(module=module, name="Mine"), names := {})
    assert names["registered"]() == 7
    assert registry.export("user", name="Mine") == [names["info"]]
    assert registry.remove("Mine") == 1

    with pytest.warns(RecordWarning, match="IsNan is a built-in operator.*catalogue mindspore"):
        exec(REGISTRATION.format(module=module, name="IsNan"), {})
    assert opkiln.run("IsNan", np.float32([np.nan]), catalog="mindspore").tolist() == [True]
    monkeypatch.setenv("OPKILN_CATALOG", "chosen")
    exec(REGISTRATION.format(module=module, name="IsNan"), {})
    assert (registry.remove_catalog("mindspore"), registry.remove_catalog("chosen")) == (1, 1)


def test_a_custom_function_has_a_record_for_each_target_and_a_run_may_choose():
    def info(target, compute):
        builder = opkiln.CustomRegOp().input(0, "x").output(0, "y").target(target)
        builder.attr("at", "optional", "float", "1").compute(compute)
        return builder.dtype_format(DataType.F32_Default, DataType.BOOL_Default).get_op_info()

    infos = info("CPU", "x < at"), info("Ascend", "x > at")

    @opkiln.custom_info_register(*infos, catalog="targets")
    def beyond():
        pass

    assert beyond.reg_info == infos
    x = np.float32([0, 2])
    for served in (False, False, False, True):
        for backend, expected in [(None, [False, True]), ("CPU", [True, False])]:
            assert (
                opkiln.run("beyond", x, catalog="targets", backend=backend, served=served).tolist()
                == expected
            )
    assert registry.remove_catalog("targets") == 2


def test_a_folder_is_imported_and_its_slips_are_warned_of(tmp_path):
    (tmp_path / "sub").mkdir()
    (tmp_path / "sub/a.json").write_text(json.dumps(record("A", "flaot16 fp16")))
    (tmp_path / "b.json").write_text(json.dumps(record("B", "int8 int8")))
    with pytest.warns(RecordWarning, match=r"a.json:1: .*did you mean float16\?") as caught:
        assert registry.import_files(tmp_path, catalog="folder")["added"] == 2
    assert [each.filename for each in caught] == [__file__]
    assert len(registry.list_ops(["fold*", "user"], name=["a", "b"], dtype=("half", "int8"))) == 2
    assert registry.remove_catalog("folder") == 2
    with pytest.raises(FileNotFoundError):
        registry.import_files(tmp_path / "none")


def test_select_reads_text_as_the_command_line_does(package_daemon):
    for word in ("float32[-1,3]", "fp16/NZ[32, 32]", "int8[]", "bool"):
        printed = package_daemon.cli("ops", "select", "IsNan", word, "--json").stdout
        assert registry.select("IsNan", word) == json.loads(printed)
    assert registry.select("IsNan", "float32[-1,3]")["outcome"] == "exact"
    assert registry.select("IsNan", np.float16) == registry.select("IsNan", "half")
    with pytest.raises(ValueError, match="an input is like"):
        registry.select("IsNan", "float32[x]")
    with pytest.raises(TypeError, match="unknown dtype 'banana'"):
        registry.select("IsNan", "banana")


def test_a_backup_brings_back_an_operator(tmp_path):
    x = np.float32([0, 2])
    above = registry.register(threshold("x > at"))
    saved = registry.backup(tmp_path / "backup")
    registry.register(threshold("x < at"))
    assert above(x).tolist() == [True, False]
    assert registry.restore(tmp_path / "backup")["records"] == saved["records"] > 0
    assert above(x).tolist() == [False, True]
    (tmp_path / "backup").write_text("[]")
    with pytest.raises(opkiln.errors.InvalidArgument, match="is not a backup"):
        registry.restore(tmp_path / "backup")
    registry.remove("Threshold")

"""A record means the same to a run, to `ops select`, and to a client that asks for its program."""

import json

import numpy as np
import pytest

import opkiln
from opkiln._formula import formula_of
from opkiln._spec import Spec
from records import Ops, record

pytestmark = pytest.mark.usefixtures("package_daemon")

A, B = np.float32([1, 2, 3]), np.float32([2, 2, 2])


@pytest.fixture
def ops(package_daemon):
    return Ops(package_daemon)


def program_of(spec, *inputs):
    return json.loads(spec.operation("numpy").program(inputs))


def run_as_formula(spec, *inputs):
    """As the Dask and MindSpore plugins run a call."""
    formula = formula_of(spec, inputs, inputs)
    values = {name: formula.values[name] for name in formula.names()}
    return Spec(str(formula.term), tuple(values)).operation("numpy")(*values.values())


@pytest.mark.parametrize(
    ("kernel_name", "compare"),
    [("LESS", np.greater), ("less", np.less), ("Less", np.less), ("less_", np.greater)],
)
def test_a_kernel_name_counts_only_as_written_or_in_snake_case(ops, kernel_name, compare):
    greater = record("Greater", "float32 float32 bool", inputs="a b", kernel_name=kernel_name)
    ops.add("spelling", greater)
    spec = Spec("Greater", catalog="spelling")
    assert spec.operation("numpy")(A, B).tolist() == compare(A, B).tolist()
    assert run_as_formula(spec, A, B).tolist() == compare(A, B).tolist()


def test_selection_knows_an_operator_by_its_kernel_name(ops):
    ops.add("renamed", record("Mine", "float32 float32 bool", inputs="a b", kernel_name="less"))
    notes = ops.json("select Mine float32[2,3] float32[3] --catalog renamed")["notes"]
    assert any("a run refuses [3] beside [2, 3]" in note for note in notes)


def attr(name, attr_type, default="None", param_type="optional"):
    fields = {"type": attr_type, "param_type": param_type, "default_value": default}
    return {"name": name, "value": "all"} | fields


@pytest.mark.parametrize("attr_type", ["int", "float", "bool", "str", "listInt"])
def test_a_default_of_none_is_no_default(ops, attr_type):
    attrs = [attr("axis", attr_type), attr("keep_dims", "bool")]
    any_above = record("AnyAbove", "float32 bool", attr=attrs, op_pattern="reduce")
    ops.add("none", any_above | {"compute": "any(x > 2)"})
    spec = Spec("AnyAbove", catalog="none")
    assert spec.operation("numpy")(A)
    assert run_as_formula(spec, A)
    selected = ops.json("select AnyAbove float32[3] --catalog none")
    assert (selected["outcome"], selected["operands"][-1]["shape"]) == ("exact", [])


def test_a_required_attribute_whose_default_is_none_must_be_given(ops):
    limit = attr("limit", "int", param_type="required")
    ops.add("needed", record("Above", "float32 bool", attr=[limit], compute="x > limit"))
    with pytest.raises(opkiln.errors.InvalidArgument, match="attribute limit is required"):
        Spec("Above", catalog="needed").operation("numpy")(A)
    notes = ops.json("select Above float32[3] --catalog needed")["notes"]
    assert "a call must also give the attribute limit" in notes


def test_a_program_has_its_attributes_bound_and_its_inputs_by_their_place_in_the_call(ops):
    moved = record("Moved", "float32 float32 bool", inputs="a b", attr=[attr("limit", "float")])
    moved |= {"input_to_attr_index": [1], "real_input_index": [1, 0], "op_pattern": "broadcast"}
    ops.add("moved", moved | {"compute": "isin(a, [1, 0x2]) | (b > limit)"})

    def args(**uses):
        return [{"name": name, "step": step, "use": use} for name, (step, use) in uses.items()]

    def operator(call, symbol, precedence, left, right):
        sides = args(x1=(left, "broadcast"), x2=(right, "broadcast"))
        return {"call": call, "symbol": symbol, "precedence": precedence, "args": sides}

    assert program_of(Spec("Moved", catalog="moved"), B, 6, A) == {
        "expression": "isin(a, [1, 0x2]) | (b > limit)",
        "steps": [
            {"input": 2, "name": "a"},
            {"list": "[1, 0x2]"},
            {"call": "isin", "args": args(elements=(0, "broadcast"), test_elements=(1, "whole"))},
            {"input": 0, "name": "b"},
            {"attr": "limit", "scalar": "6.0"},
            operator("greater", ">", 0, 3, 4),
            operator("bitwise_or", "|", 1, 2, 5),
        ],
        "outputs": [6],
    }


@pytest.mark.parametrize(
    "text",
    [
        "(a<b)==(b<a)",
        "~(a<b)&~~m|m^(m|~m)",
        "m&(m&m)",
        "(m|m)&m",
        "a>-s",
        "a>--s",
        "-1.5<a<=b!=nan",
        "(0<a<b)==m",
        "isin(a,{1, -2.5},invert=true)",
        "where(m,-inf,b)",
        "(a>1e15)|(a<-.5)|(a==0x10)",
        "less(" * 13 + "m" + "<m,m)&m" * 13,
        "0<(" * 15 + "0<a<2" + ")<2" * 15,
        "&".join(["m"] * 49),
        "~(" * 11 + "m" + "&m)" * 11,
        "0<where(" + "|".join(["m"] * 40) + ",a,b)<3",
    ],
    ids=lambda text: text[:30],
)
def test_a_formula_is_written_so_that_it_means_the_same(text):
    spec, inputs = Spec(text, ("a", "b", "m", "s")), (A, B, A > B, 1)
    assert run_as_formula(spec, *inputs).tolist() == spec.operation("numpy")(*inputs).tolist()


def test_a_step_that_others_share_is_written_once():
    formula = formula_of(Spec("a = a * a;" * 1000 + "isin(a, b), b", ("a", "b")), (A, B), (A, B))
    assert str(formula.term).count("*") == 1000
    assert formula.names() == ["a", "_2", "b"]


def test_a_formula_keeps_the_names_in_a_record(ops):
    ops.add("names", record("Over", "float32 bool", attr=[attr("k", "int", "1")], compute="x>k"))
    assert str(formula_of(Spec("Over", catalog="names"), (A,), (A,)).term) == "x>k"


def test_a_repeated_call_keeps_the_record_that_its_first_run_had(ops):
    """A prepared plan would take the dynamic variant, and the cached one must not."""
    variant = record("Either", "float32 bool", compute="x > 2")
    ops.add("variants", variant, variant | {"dynamic_shape": True, "compute": "x < 2"})
    either = opkiln.Operator("Either", catalog="variants")
    assert [either(A).tolist() for _ in range(5)] == [[False, False, True]] * 5

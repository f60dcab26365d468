#include "jitted.h"

#include "exchange.h"
#include "guard.h"
#include "objects.h"
#include "operation.h"
#include "pattern.h"

#include <structmember.h>

/* The fields of opkiln._jit.function.Variant. */
enum { KIND, ARGS, KEYWORDS, GUARDS, OPERATION, INPUTS, OUTS, FINISH, PROGRAM, NAME };

struct jitted {
    PyObject_HEAD PyObject *state; /* the function's guards and its variants, replaced together */
};

/* References that a call holds while other threads may run. */
struct held {
    int n;
    PyObject *objects[MAX_LEAVES + MAX_INPUTS + MAX_OUTPUTS];
};

static bool serves(PyObject *variant, PyObject *args, PyObject *keywords, struct match *match)
{
    match_init(match);
    return pattern_matches(PyTuple_GetItem(variant, ARGS), args, match) &&
           pattern_matches(PyTuple_GetItem(variant, KEYWORDS), keywords, match) &&
           guards_hold(PyTuple_GetItem(variant, GUARDS));
}

static Py_ssize_t leaf_of(PyObject *recipe)
{
    return PyLong_AsSsize_t(PyTuple_GetItem(recipe, 0));
}

/* As opkiln._jit.trace.fetch(). The result is borrowed, or NULL with an exception. */
static PyObject *fetch(PyObject *recipe, const struct match *match, struct held *held)
{
    if (!PyTuple_CheckExact(recipe))
        return recipe;
    PyObject *value = match->leaves[leaf_of(recipe)];
    Py_ssize_t n = PyTuple_Size(recipe);
    if (n == 1)
        return value;
    Py_INCREF(value);
    for (Py_ssize_t i = 1; value && i < n; i++) {
        AUTO_REF PyObject *whole = value;
        value = PyObject_CallFunctionObjArgs(PyTuple_GetItem(recipe, i), whole, NULL);
    }
    held->objects[held->n++] = value;
    return value;
}

/* The addresses from `low` up to `high` hold all of an array's elements. */
struct span {
    intptr_t low, high;
};

static struct span span_of(PyObject *array)
{
    struct operand operand;
    if (!operand_from_object(&operand, array) || operand.tensor.data == &operand.item)
        return (struct span){ 0 };
    const opkiln_tensor *tensor = &operand.tensor;
    int64_t dense = (int64_t)opkiln_dtype_size(tensor->dtype);
    struct span span = { (intptr_t)tensor->data, (intptr_t)tensor->data + dense };
    for (int64_t axis = tensor->rank - 1; axis >= 0; axis--) {
        if (tensor->shape[axis] == 0)
            return (struct span){ 0 };
        int64_t reach =
            (tensor->shape[axis] - 1) * (tensor->strides ? tensor->strides[axis] : dense);
        *(reach < 0 ? &span.low : &span.high) += reach;
        dense *= tensor->shape[axis];
    }
    return span;
}

static bool spans_meet(struct span a, struct span b)
{
    return a.low < b.high && b.low < a.high;
}

/* As opkiln._jit.trace.overlaps(). */
static bool writes_to_alias(PyObject *outs, const struct match *match)
{
    struct span spans[MAX_LEAVES];
    for (Py_ssize_t leaf = 0; leaf < match->n_leaves; leaf++)
        spans[leaf] = span_of(match->leaves[leaf]);
    for (Py_ssize_t i = 0, n = PyTuple_Size(outs); i < n; i++) {
        PyObject *recipe = PyTuple_GetItem(outs, i);
        Py_ssize_t written = recipe == Py_None ? -1 : leaf_of(recipe);
        for (Py_ssize_t leaf = 0; written >= 0 && leaf < match->n_leaves; leaf++)
            if (leaf != written && spans_meet(spans[written], spans[leaf]))
                return true;
    }
    return false;
}

static bool add_operands(struct call *call, bool (*add)(struct call *, PyObject *),
                         PyObject *recipes, const struct match *match, struct held *held)
{
    for (Py_ssize_t i = 0, n = PyTuple_Size(recipes); i < n; i++) {
        PyObject *operand = fetch(PyTuple_GetItem(recipes, i), match, held);
        if (!operand || !add(call, operand))
            return false;
    }
    return true;
}

/* Lets the program put the user's line into the exception that is set. */
static void blame(PyObject *program)
{
    PyObject *type, *error, *traceback;
    PyErr_Fetch(&type, &error, &traceback);
    PyErr_NormalizeException(&type, &error, &traceback);
    Py_XDECREF(PyObject_CallMethod(program, "blame", "O", error));
    PyErr_Restore(type, error, traceback);
}

static PyObject *finish(PyObject *function, PyObject *results, const struct match *match)
{
    AUTO_REF PyObject *leaves = PyTuple_New(match->n_leaves);
    for (Py_ssize_t i = 0; leaves && i < match->n_leaves; i++)
        PyTuple_SetItem(leaves, i, Py_NewRef(match->leaves[i]));
    return leaves ? PyObject_CallFunctionObjArgs(function, results, leaves, NULL) : NULL;
}

/* NULL with no exception leaves the call to Python. */
static PyObject *run_variant(PyObject *variant, const struct match *match, struct held *held)
{
    PyObject *operation = PyTuple_GetItem(variant, OPERATION);
    PyObject *outs = PyTuple_GetItem(variant, OUTS), *after = PyTuple_GetItem(variant, FINISH);
    if (operation == Py_None || (outs != Py_None && writes_to_alias(outs, match)))
        return NULL;
    struct call call;
    operation_begin((struct operation *)operation, &call);
    call.is_traced = true;
    if (!add_operands(&call, call_add_input, PyTuple_GetItem(variant, INPUTS), match, held) ||
        (outs != Py_None && !add_operands(&call, call_add_out, outs, match, held)))
        return NULL;
    if ((call.exchange ? call.exchange->kind : Py_None) != match->kind)
        return NULL;
    AUTO_REF PyObject *results = call.exchange
                                     ? operation_run_exchanged((struct operation *)operation, &call,
                                                               PyTuple_GetItem(variant, NAME))
                                     : operation_run((struct operation *)operation, &call);
    if (!results && PyErr_Occurred())
        blame(PyTuple_GetItem(variant, PROGRAM));
    return !results || after == Py_None ? Py_XNewRef(results) : finish(after, results, match);
}

static PyObject *call_quickly(PyObject *state, PyObject *args, PyObject *keywords)
{
    PyObject *variants = PyTuple_GetItem(state, 1);
    if (!variants || !guards_hold(PyTuple_GetItem(state, 0)))
        return NULL;
    struct match match;
    for (Py_ssize_t i = 0, n = PyTuple_Size(variants); i < n; i++) {
        PyObject *variant = PyTuple_GetItem(variants, i);
        if (!serves(variant, args, keywords, &match) ||
            match.kind != PyTuple_GetItem(variant, KIND))
            continue;
        /* Another thread could take a leaf out of its list or dict. */
        struct held held;
        for (held.n = 0; held.n < match.n_leaves; held.n++)
            held.objects[held.n] = Py_NewRef(match.leaves[held.n]);
        PyObject *result = run_variant(variant, &match, &held);
        while (held.n > 0)
            Py_XDECREF(held.objects[--held.n]);
        return result;
    }
    return NULL;
}

static PyObject *jitted_call(PyObject *self, PyObject *args, PyObject *keywords)
{
    AUTO_REF PyObject *state = Py_XNewRef(((struct jitted *)self)->state);
    PyObject *result = state ? call_quickly(state, args, keywords) : NULL;
    if (result || PyErr_Occurred())
        return result;
    AUTO_REF PyObject *named = keywords ? Py_NewRef(keywords) : PyDict_New();
    return named ? PyObject_CallMethod(self, "_call_slowly", "OO", args, named) : NULL;
}

PyObject *jitted_guards_hold(PyObject *Py_UNUSED(module), PyObject *guards)
{
    return PyTuple_Size(guards) < 0 ? NULL : PyBool_FromLong(guards_hold(guards));
}

PyObject *jitted_variant_serves(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *variant, *given, *keywords;
    struct match match;
    if (!PyArg_ParseTuple(args, "O!OO", &PyTuple_Type, &variant, &given, &keywords))
        return NULL;
    return PyBool_FromLong(serves(variant, given, keywords, &match));
}

PyObject *jitted_may_overlap(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *a, *b;
    if (!PyArg_ParseTuple(args, "OO", &a, &b))
        return NULL;
    return PyBool_FromLong(spans_meet(span_of(a), span_of(b)));
}

static int jitted_traverse(PyObject *self, visitproc visit, void *arg)
{
    Py_VISIT(((struct jitted *)self)->state);
    Py_VISIT((PyObject *)Py_TYPE(self));
    return 0;
}

static int jitted_clear(PyObject *self)
{
    Py_CLEAR(((struct jitted *)self)->state);
    return 0;
}

static void jitted_dealloc(PyObject *self)
{
    PyObject_GC_UnTrack(self);
    jitted_clear(self);
    free_instance(self);
}

static PyMemberDef members[] = {
    { "_state", T_OBJECT_EX, offsetof(struct jitted, state), 0 },
    { NULL },
};

static PyType_Slot slots[] = {
    { Py_tp_new, PyType_GenericNew },
    { Py_tp_call, jitted_call },
    { Py_tp_traverse, jitted_traverse },
    { Py_tp_clear, jitted_clear },
    { Py_tp_dealloc, jitted_dealloc },
    { Py_tp_members, members },
    { 0 },
};

PyType_Spec jitted_spec = { "opkiln._core.Jitted", sizeof(struct jitted), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE | Py_TPFLAGS_HAVE_GC, slots };

#include "pattern.h"

#include "exchange.h"
#include "objects.h"
#include "view.h"

/* As in opkiln._jit.arguments. A pattern is a tuple of its kind and the two things named here. */
enum pattern {
    PATTERN_ARRAY,    /* its type, and a view in which an extent of -1 - i is symbol i */
    PATTERN_NUMBER,   /* its type */
    PATTERN_EQUAL,    /* the value, and whether that counts as a leaf */
    PATTERN_SAME,     /* the object */
    PATTERN_SEQUENCE, /* its type, and a pattern for each item */
    PATTERN_MAPPING   /* the keys of a dict, and a pattern for each value */
};

static bool add_leaf(struct match *match, PyObject *leaf)
{
    if (match->n_leaves == MAX_LEAVES)
        return false;
    match->leaves[match->n_leaves++] = leaf;
    return true;
}

static bool matches_extent(int64_t wanted, int64_t extent, struct match *match)
{
    if (wanted >= 0)
        return extent == wanted;
    int symbol = (int)(-1 - wanted);
    if (match->bound >> symbol & 1)
        return extent == match->extents[symbol];
    match->bound |= 1u << symbol;
    match->extents[symbol] = extent;
    return extent >= 2;
}

/* A view in a pattern stands for a framework's array, so one that exchange.h reads matches too. */
static bool matches_array(PyObject *type, const struct operand *model, PyObject *array,
                          struct match *match)
{
    struct operand operand;
    bool has_type = (PyObject *)Py_TYPE(array) == type;
    if (!has_type && (type != (PyObject *)view_type || !operand_from_exchange(&operand, array)))
        return false;
    if (!has_type)
        match->kind = operand.exchange->kind;
    bool fits = (!has_type || operand_from_object(&operand, array)) &&
                operand.tensor.dtype == model->tensor.dtype &&
                operand.tensor.rank == model->tensor.rank;
    for (int64_t axis = 0; fits && axis < model->tensor.rank; axis++)
        fits = matches_extent(model->shape[axis], operand.shape[axis], match);
    return fits;
}

static uint64_t bits_of(PyObject *number)
{
    double value = PyFloat_AsDouble(number);
    uint64_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

/* Floats are compared by their bits, since 0.0 == -0.0 and NaN != NaN. */
static bool is_equal(PyObject *a, PyObject *b)
{
    if (a == b || Py_TYPE(a) != Py_TYPE(b))
        return a == b;
    if (PyFloat_Check(a) || PyArray_IsScalar(a, Floating))
        return bits_of(a) == bits_of(b);
    int is_so = PyObject_RichCompareBool(a, b, Py_EQ);
    if (is_so < 0)
        PyErr_Clear();
    return is_so > 0;
}

static bool matches_sequence(PyObject *patterns, PyObject *sequence, struct match *match)
{
    bool is_list = PyList_CheckExact(sequence);
    Py_ssize_t n = PyTuple_Size(patterns);
    bool fits = n == (is_list ? PyList_Size(sequence) : PyTuple_Size(sequence));
    for (Py_ssize_t i = 0; fits && i < n; i++) {
        PyObject *item = is_list ? PyList_GetItem(sequence, i) : PyTuple_GetItem(sequence, i);
        fits = pattern_matches(PyTuple_GetItem(patterns, i), item, match);
    }
    return fits;
}

static bool matches_mapping(PyObject *keys, PyObject *patterns, PyObject *dict, struct match *match)
{
    Py_ssize_t n = PyTuple_Size(keys), place = 0;
    if (!dict)
        return n == 0;
    bool fits = PyDict_CheckExact(dict) && PyDict_Size(dict) == n;
    PyObject *key, *value;
    for (Py_ssize_t i = 0; fits && i < n; i++)
        fits = PyDict_Next(dict, &place, &key, &value) && is_equal(PyTuple_GetItem(keys, i), key) &&
               pattern_matches(PyTuple_GetItem(patterns, i), value, match);
    return fits;
}

bool pattern_matches(PyObject *pattern, PyObject *value, struct match *match)
{
    PyObject *first = PyTuple_GetItem(pattern, 1), *second = PyTuple_GetItem(pattern, 2);
    bool has_type = value && (PyObject *)Py_TYPE(value) == first;
    switch ((enum pattern)PyLong_AsLong(PyTuple_GetItem(pattern, 0))) {
    case PATTERN_ARRAY:
        return value && matches_array(first, &((struct view *)second)->operand, value, match) &&
               add_leaf(match, value);
    case PATTERN_NUMBER:
        return has_type && add_leaf(match, value);
    case PATTERN_EQUAL:
        return value && is_equal(first, value) && (second != Py_True || add_leaf(match, value));
    case PATTERN_SAME:
        return value == first;
    case PATTERN_SEQUENCE:
        return has_type && matches_sequence(second, value, match);
    case PATTERN_MAPPING:
        return matches_mapping(first, second, value, match);
    }
    return false;
}

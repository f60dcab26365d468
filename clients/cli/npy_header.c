#include "npy_header.h"

#include "cli.h"

#include <ctype.h>
#include <errno.h>
#include <inttypes.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *const type_codes[] = {
    [OPKILN_BOOL] = "b1",    [OPKILN_INT8] = "i1",     [OPKILN_INT16] = "i2",
    [OPKILN_INT32] = "i4",   [OPKILN_INT64] = "i8",    [OPKILN_UINT8] = "u1",
    [OPKILN_UINT16] = "u2",  [OPKILN_UINT32] = "u4",   [OPKILN_UINT64] = "u8",
    [OPKILN_FLOAT16] = "f2", [OPKILN_BFLOAT16] = "V2", [OPKILN_FLOAT32] = "f4",
    [OPKILN_FLOAT64] = "f8",
};

struct parser {
    const char *text;
    const char *at;
    char *problem;
    size_t problem_size;
};

static __attribute__((format(printf, 2, 3))) bool reject(struct parser *p, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    vsnprintf(p->problem, p->problem_size, format, args);
    va_end(args);
    return false;
}

static bool expected(struct parser *p, const char *what)
{
    return reject(p, "its header is broken: expected %s at byte %td", what, p->at - p->text);
}

static void skip_spaces(struct parser *p)
{
    p->at += strspn(p->at, " \t\r\n");
}

static bool accept(struct parser *p, const char *token)
{
    skip_spaces(p);
    if (strncmp(p->at, token, strlen(token)) != 0)
        return false;
    p->at += strlen(token);
    return true;
}

static bool parse_string(struct parser *p, char *string, size_t size)
{
    accept(p, "u"); /* Python 2 */
    const char *end = *p->at == '\'' || *p->at == '"' ? strchr(p->at + 1, *p->at) : NULL;
    if (!end)
        return expected(p, "a string");
    snprintf(string, size, "%.*s", (int)(end - p->at - 1), p->at + 1);
    p->at = end + 1;
    return true;
}

/* NumPy's other names and letters for each dtype, as on 64-bit Linux. Those of
 * opkiln_dtype_from_name() will not do: its "float" is Ascend's, with half the bytes of NumPy's. */
static const char *const other_codes[] = {
    [OPKILN_BOOL] = " ? bool_ bool8 ",
    [OPKILN_INT8] = " b byte ",
    [OPKILN_INT16] = " h short ",
    [OPKILN_INT32] = " i intc ",
    [OPKILN_INT64] = " l q n p int int_ int0 intp long longlong ",
    [OPKILN_UINT8] = " B ubyte ",
    [OPKILN_UINT16] = " H ushort ",
    [OPKILN_UINT32] = " I uintc ",
    [OPKILN_UINT64] = " L Q N P uint uint0 uintp ulong ulonglong ",
    [OPKILN_FLOAT16] = " e half ",
    [OPKILN_BFLOAT16] = "",
    [OPKILN_FLOAT32] = " f single ",
    [OPKILN_FLOAT64] = " d float float_ double ",
};

enum { MAX_DESCR_BYTES = 32 };

static opkiln_dtype find_dtype(const char *code)
{
    char word[MAX_DESCR_BYTES + 2], *end;
    long size = strtol(code + (*code != '\0'), &end, 10); /* NumPy takes "f08" too */
    snprintf(word, sizeof word, " %s ", code);
    for (int dtype = OPKILN_BOOL; dtype < COUNT_OF(type_codes); dtype++)
        if ((*code == type_codes[dtype][0] && size == (long)opkiln_dtype_size(dtype) && !*end) ||
            (!strchr(code, ' ') && strstr(other_codes[dtype], word)) ||
            strcmp(code, opkiln_dtype_name(dtype)) == 0)
            return dtype;
    return OPKILN_NO_DTYPE;
}

static const char *describe_code(const char *code)
{
    static const struct {
        const char *letters; /* alone, or before a size */
        const char *word;    /* in a name */
        const char *description;
    } kinds[] = {
        { "O", "object", "pickled Python objects" },
        { "cFDG", "complex", "complex numbers" },
        { "USaT", "str", "strings" },
        { "Mm", "time", "dates or durations" },
        { "g", "longdouble", "long doubles" },
    };
    if (strchr(code, ','))
        return "structured";
    for (int i = 0; *code && i < COUNT_OF(kinds); i++)
        if (strstr(code, kinds[i].word) ||
            (strchr(kinds[i].letters, *code) && !isalpha((unsigned char)code[1])))
            return kinds[i].description;
    return "another type";
}

static bool parse_type(struct parser *p, struct npy *array)
{
    char descr[MAX_DESCR_BYTES] = "";
    if (!parse_string(p, descr, sizeof descr))
        return false;
    const char *code = descr;
    array->is_big_endian = strchr(descr, '>') != NULL;
    code += *code && strchr("<>|=", *code);
    if (strncmp(code, "()", 2) == 0) /* each element has the shape () */
        code += 2 + strspn(code + 2, " ");
    code += *descr == '(' && *code && strchr("<>|=", *code);
    array->dtype = find_dtype(code);
    return array->dtype != OPKILN_NO_DTYPE ||
           reject(p,
                  "its dtype '%s' is %s; opkiln takes bool, integers, and floats of 16 to 64 bits",
                  descr, describe_code(code));
}

/* A type, or a tuple of one and the shape of each element. */
static bool parse_descr(struct parser *p, struct npy *array)
{
    if (accept(p, "["))
        return reject(p, "it holds a structured dtype; save one field at a time");
    if (!accept(p, "("))
        return parse_type(p, array);
    if (!parse_type(p, array))
        return false;
    if (accept(p, ",") && !(accept(p, "(") && accept(p, ")")))
        return reject(p, "each of its elements is an array; save them as further axes");
    accept(p, ",");
    return accept(p, ")") || expected(p, "')'");
}

static bool parse_order(struct parser *p, struct npy *array)
{
    array->is_fortran = accept(p, "True");
    return array->is_fortran || accept(p, "False") || expected(p, "True or False");
}

static bool parse_shape(struct parser *p, struct npy *array)
{
    const char *close = accept(p, "(") ? ")" : accept(p, "[") ? "]" : NULL;
    if (!close)
        return expected(p, "a shape");
    for (array->rank = 0; !accept(p, close);) {
        char *end;
        errno = 0;
        int64_t extent = strtoll(p->at, &end, 10);
        if (end == p->at)
            return expected(p, "an extent");
        if (extent < 0 || errno == ERANGE)
            return reject(p, "its shape has the extent %.*s, which %s", (int)(end - p->at), p->at,
                          extent < 0 ? "is negative" : "overflows");
        if (array->rank == NPY_MAX_RANK)
            return reject(p, "it has more than %d axes", NPY_MAX_RANK);
        array->shape[array->rank++] = extent;
        p->at = end;
        accept(p, "L"); /* Python 2 */
        if (!accept(p, ",") && *p->at != *close)
            return expected(p, "a comma");
    }
    return true;
}

static const struct {
    const char *key;
    bool (*parse)(struct parser *p, struct npy *array);
} fields[] = { { "descr", parse_descr },
               { "fortran_order", parse_order },
               { "shape", parse_shape } };

bool npy_header_parse(const char *text, struct npy *array, char *problem, size_t problem_size)
{
    struct parser *p = &(struct parser){ text, text, problem, problem_size };
    bool seen[COUNT_OF(fields)] = { false };
    if (!accept(p, "{"))
        return expected(p, "'{'");
    while (!accept(p, "}")) {
        char key[32];
        if (!parse_string(p, key, sizeof key))
            return false;
        int i = 0;
        while (i < COUNT_OF(fields) && strcmp(key, fields[i].key) != 0)
            i++;
        if (i == COUNT_OF(fields))
            return reject(p, "its header has the unknown key '%s'", key);
        if (!(accept(p, ":") || expected(p, "a colon")) || !fields[i].parse(p, array))
            return false;
        seen[i] = true;
        if (!accept(p, ",") && *p->at != '}')
            return expected(p, "a comma");
    }
    skip_spaces(p);
    if (*p->at)
        return expected(p, "its end");
    for (int i = 0; i < COUNT_OF(fields); i++)
        if (!seen[i])
            return reject(p, "its header has no '%s'", fields[i].key);
    return true;
}

int npy_header_format(const struct npy *array, char *text, size_t size)
{
    int order = opkiln_dtype_size(array->dtype) == 1 ? '|' : array->is_big_endian ? '>' : '<';
    int length = snprintf(text, size, "{'descr': '%c%s', 'fortran_order': %s, 'shape': (", order,
                          type_codes[array->dtype], array->is_fortran ? "True" : "False");
    for (int axis = 0; axis < array->rank; axis++)
        length += snprintf(text + length, size - (size_t)length, "%s%" PRId64, axis ? ", " : "",
                           array->shape[axis]);
    return length +
           snprintf(text + length, size - (size_t)length, "%s), }", array->rank == 1 ? "," : "");
}

/* libopkiln: run operators on kernels that the opkiln daemon compiles once and shares.
 *
 *     opkiln_client *client;
 *     opkiln_open(NULL, &client);
 *
 *     int64_t shape[] = { 4 };
 *     opkiln_tensor x = OPKILN_TENSOR(OPKILN_FLOAT32, values, 1, shape);
 *     opkiln_tensor y = OPKILN_TENSOR(OPKILN_BOOL, mask, 1, shape);
 *     opkiln_value inputs[] = { opkiln_tensor_value(&x), opkiln_float(0.5) };
 *     opkiln_request request = OPKILN_REQUEST("GreaterEqual", inputs, 2, &y);
 *     if (opkiln_run(client, &request) != OPKILN_OK)
 *         fprintf(stderr, "%s\n", opkiln_last_error());
 *
 * Threads. Any thread may use a client, a plan or a set, and many at once. All work on in a forked
 * child.
 *
 * Errors. A function that fails returns a status, and leaves its message in opkiln_last_error(). It
 * has written nothing, unless a served run ended in OPKILN_TIMED_OUT or OPKILN_UNAVAILABLE: the
 * output's contents are then unspecified. After OPKILN_TIMED_OUT the daemon may yet write there, so
 * an output from opkiln_alloc() is retired: every later run refuses that allocation, and once it is
 * freed its memory is never handed out again.
 *
 * Growth. A struct that may gain fields starts with its own size, and zero is every field's
 * default. So make them with the macros here, then set the fields that you need. */
#ifndef OPKILN_H
#define OPKILN_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define OPKILN_API __attribute__((visibility("default")))

/* Later releases may add to any enum. */

typedef enum opkiln_status {
    OPKILN_OK = 0,
    OPKILN_INVALID_ARGUMENT = 1,
    OPKILN_UNKNOWN_OPERATOR = 2,
    OPKILN_INVALID_DTYPE = 3,
    OPKILN_INVALID_SHAPE = 4,
    OPKILN_INVALID_BUFFER = 5,
    OPKILN_LIMIT_EXCEEDED = 6,
    OPKILN_OUT_OF_MEMORY = 7,
    OPKILN_COMPILE_FAILED = 8,
    OPKILN_UNAVAILABLE = 9, /* no daemon could be reached, or it went away */
    OPKILN_TIMED_OUT = 10,
    OPKILN_STALE_PLAN = 11, /* its operator's record has changed: prepare it again */
    OPKILN_INVALID_MESSAGE = 12,
    OPKILN_NOT_PERMITTED = 13,
    OPKILN_VERSION_MISMATCH = 14,
    OPKILN_SYSTEM_FAILURE = 15
} opkiln_status;

typedef enum opkiln_dtype {
    OPKILN_NO_DTYPE = 0,
    OPKILN_BOOL = 1,
    OPKILN_INT8 = 2,
    OPKILN_INT16 = 3,
    OPKILN_INT32 = 4,
    OPKILN_INT64 = 5,
    OPKILN_UINT8 = 6,
    OPKILN_UINT16 = 7,
    OPKILN_UINT32 = 8,
    OPKILN_UINT64 = 9,
    OPKILN_FLOAT16 = 10,
    OPKILN_BFLOAT16 = 11,
    OPKILN_FLOAT32 = 12,
    OPKILN_FLOAT64 = 13
} opkiln_dtype;

/* How a tensor lies in memory (docs/operators.md). ND and NCHW are both plain strides. */
typedef enum opkiln_format {
    OPKILN_ND = 0,
    OPKILN_NCHW = 1,
    OPKILN_NHWC = 2,
    OPKILN_HWCN = 3,
    OPKILN_NC1HWC0 = 4,
    OPKILN_FRACTAL_NZ = 5
} opkiln_format;

/* Whose answers to give where frameworks promote differently. */
typedef enum opkiln_rules { OPKILN_RULES_NUMPY = 0, OPKILN_RULES_TORCH = 1 } opkiln_rules;

/* This thread's last failure. Never NULL; valid until its next one. */
OPKILN_API const char *opkiln_last_error(void);

/* Such as "InvalidShape". */
OPKILN_API const char *opkiln_status_name(opkiln_status status);

OPKILN_API const char *opkiln_version(void);

/* NULL and 0 for what is not a dtype, and OPKILN_NO_DTYPE for what is not a name. */
OPKILN_API const char *opkiln_dtype_name(opkiln_dtype dtype);
OPKILN_API size_t opkiln_dtype_size(opkiln_dtype dtype);
OPKILN_API opkiln_dtype opkiln_dtype_from_name(const char *name);

/* NULL for what is not a format. Parsing takes the names that records use, in any letter case. */
OPKILN_API const char *opkiln_format_name(opkiln_format format);
OPKILN_API opkiln_status opkiln_parse_format(const char *name, opkiln_format *format);

/* Clients ************************************************************************************** */

typedef struct opkiln_client opkiln_client;

enum {
    OPKILN_NO_AUTOSTART = 1,
    /* Run a system daemon's kernels in this process, as OPKILN_TRUST_SYSTEM=1 does. Otherwise code
     * is taken only from a daemon of this user's own, and runs are served. */
    OPKILN_TRUST_SYSTEM = 2
};

typedef struct opkiln_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *socket; /* default: OPKILN_SOCKET, or under XDG_RUNTIME_DIR */
    const char *cpu;    /* an LLVM CPU name; default: OPKILN_CPU, or the host */
    int32_t threads;    /* the most for one run; default: OPKILN_THREADS, or one a processor */
    int32_t timeout_ms; /* for each answer of the daemon; default: 60,000 */
} opkiln_options;

#define OPKILN_OPTIONS { sizeof(opkiln_options), 0, NULL, NULL, 0, 0 }

/* `options` may be NULL. The client connects when it first needs the daemon, and starts one if
 * there is none. One client is enough for a process. */
OPKILN_API opkiln_status opkiln_open(const opkiln_options *options, opkiln_client **client);

/* Frees its shared memory too. Free its plans and sets first. */
OPKILN_API void opkiln_close(opkiln_client *client);

/* Memory that the daemon can map, for served runs without a copy. It is aligned to 64 bytes and not
 * cleared. A forked child shares what was allocated before the fork, and does not get a copy. */
OPKILN_API opkiln_status opkiln_alloc(opkiln_client *client, size_t size, void **data);
OPKILN_API opkiln_status opkiln_free(opkiln_client *client, void *data);

/* Requests ************************************************************************************* */

/* A view of the caller's memory, of rank 0 to 16 and any alignment. */
typedef struct opkiln_tensor {
    uint32_t struct_size;
    opkiln_dtype dtype;
    void *data;
    int64_t rank;
    const int64_t *shape;
    const int64_t *strides; /* in bytes, and may be zero or negative; NULL for row-major */
    int64_t offset;         /* from `data` to the element whose indices are all 0, in bytes */
    int64_t capacity;       /* unless 0, the bytes at `data`: a view that leaves them is refused */
    /* Unless this is plain, `shape` is the logical one, in N,C,H,W order, and there are no strides.
     */
    opkiln_format format;
    /* The axes of a shape of fewer than four, such as "CH". With "" they are the record's, which
     * can take more memory than opkiln_device_shape() finds, so a run then needs a `capacity`. */
    char reshape_type[12];
} opkiln_tensor;

#define OPKILN_TENSOR(dtype, data, rank, shape)                                                    \
    { sizeof(opkiln_tensor), (dtype), (void *)(data), (rank), (shape), NULL, 0, 0, OPKILN_ND, "" }

enum { OPKILN_MAX_RANK = 16 };

/* The shape of a tensor's memory under its format, padding included. */
OPKILN_API opkiln_status opkiln_device_shape(const opkiln_tensor *tensor, int64_t *rank,
                                             int64_t shape[OPKILN_MAX_RANK]);

typedef enum opkiln_value_kind {
    OPKILN_VALUE_TENSOR = 1,
    OPKILN_VALUE_BOOL = 2,
    OPKILN_VALUE_INT = 3,
    OPKILN_VALUE_UINT = 4,
    OPKILN_VALUE_FLOAT = 5,
    OPKILN_VALUE_STRING = 6, /* attributes only, where it may spell a value of any type */
    OPKILN_VALUE_SET = 7     /* the members that IsIn or isin() searches */
} opkiln_value_kind;

typedef struct opkiln_set opkiln_set;

/* Copies a tensor's elements into a set. A run that is given a plain tensor of members builds a
 * table of them each time; a set builds one for each dtype that is looked up in it, and keeps it.
 */
OPKILN_API opkiln_status opkiln_set_new(opkiln_client *client, const opkiln_tensor *members,
                                        opkiln_set **set);
OPKILN_API void opkiln_set_free(opkiln_set *set);

/* An input or an attribute's value. A scalar acts as a Python one does: it has a kind, but no
 * width. */
typedef struct opkiln_value {
    opkiln_value_kind kind;
    union {
        const opkiln_tensor *tensor;
        int64_t i; /* a bool too */
        uint64_t u;
        double f;
        const char *string;
        opkiln_set *set;
    } as;
} opkiln_value;

#define OPKILN_CONSTRUCTOR(name, type, tag, member)                                                \
    static inline opkiln_value name(type argument)                                                 \
    {                                                                                              \
        opkiln_value value;                                                                        \
        value.kind = tag;                                                                          \
        value.as.member = argument;                                                                \
        return value;                                                                              \
    }
OPKILN_CONSTRUCTOR(opkiln_tensor_value, const opkiln_tensor *, OPKILN_VALUE_TENSOR, tensor)
OPKILN_CONSTRUCTOR(opkiln_bool, bool, OPKILN_VALUE_BOOL, i)
OPKILN_CONSTRUCTOR(opkiln_int, int64_t, OPKILN_VALUE_INT, i)
OPKILN_CONSTRUCTOR(opkiln_uint, uint64_t, OPKILN_VALUE_UINT, u)
OPKILN_CONSTRUCTOR(opkiln_float, double, OPKILN_VALUE_FLOAT, f)
OPKILN_CONSTRUCTOR(opkiln_string, const char *, OPKILN_VALUE_STRING, string)
OPKILN_CONSTRUCTOR(opkiln_set_value, opkiln_set *, OPKILN_VALUE_SET, set)
#undef OPKILN_CONSTRUCTOR

/* Reads "7", "-0.5", "1e-3", "inf", "nan", "true" and the like, whatever the locale. */
OPKILN_API opkiln_status opkiln_parse_scalar(const char *text, opkiln_value *value);

typedef struct opkiln_attr {
    const char *name;
    opkiln_value value;
} opkiln_attr;

enum {
    /* The daemon runs the kernel. Tensors from opkiln_alloc() are not copied; others are, and may
     * have at most 1 MiB. Without this flag the kernel runs here, on any memory. */
    OPKILN_SERVED = 1,
    /* Compile the extents into the kernel. A plan prepared so refuses other shapes and strides; it
     * is the only kind that a record without `dynamic_shape` allows. */
    OPKILN_STATIC_SHAPE = 2,
    /* After a local run on several threads, they look out for another for 50 us before they sleep,
     * which lets a burst of smaller runs use them too. With this they sleep at once, for a program
     * whose own threads need the processors next. */
    OPKILN_NO_SPIN = 4
};

typedef struct opkiln_request {
    uint32_t struct_size;
    uint32_t flags;
    const char *op; /* "GreaterEqual" or "greater_equal" */
    const opkiln_value *inputs;
    size_t n_inputs;
    const opkiln_tensor *out; /* to run in place, pass an input */
    const opkiln_attr *attrs;
    uint32_t n_attrs;
    opkiln_rules rules;
    /* In place of `op`: an expression (docs/expressions.md), and a name for each input. */
    const char *expression;
    const char *const *names;
    /* MaskedSelect and NonZero set this to how many elements they select, even when `out` is too
     * short. The first extent of `out` is the room for them, and the rest of it is left alone. With
     * a NULL `out`, they only count. Other operators set it to 0, and may leave it NULL. */
    int64_t *count;
    const char *catalog; /* whose record admits the request; default: builtin, then user */
    int64_t threads;     /* the most for a local run; default: the client's */
} opkiln_request;

/* clang-format off */
#define OPKILN_REQUEST(op, inputs, n_inputs, out)                                                  \
    { sizeof(opkiln_request), 0, (op), (inputs), (n_inputs), (out), NULL, 0, OPKILN_RULES_NUMPY,   \
      NULL, NULL, NULL, NULL, 0 }
#define OPKILN_EXPRESSION(expression, names, inputs, n_inputs, out)                                \
    { sizeof(opkiln_request), 0, NULL, (inputs), (n_inputs), (out), NULL, 0, OPKILN_RULES_NUMPY,   \
      (expression), (names), NULL, NULL, 0 }
/* clang-format on */

typedef void opkiln_name_fn(void *context, const char *name);

/* Checks an expression's syntax, and then gives `on_name`, which may be NULL, the name of each
 * input in the order in which they first appear. */
OPKILN_API opkiln_status opkiln_expression_names(const char *expression, opkiln_name_fn *on_name,
                                                 void *context);

/* Runs a request. After a kernel's first use, a small local run allocates nothing and makes no
 * system call. */
OPKILN_API opkiln_status opkiln_run(opkiln_client *client, const opkiln_request *request);

/* Describes a request's result, whose shape it puts in `shape`. The request's `out` is ignored, and
 * its tensors need no data. The first extent is -1 where it depends on the data. Make `result` with
 * OPKILN_TENSOR first; a dtype, format or reshape_type that you set in it is the one that you want.
 */
OPKILN_API opkiln_status opkiln_infer(opkiln_client *client, const opkiln_request *request,
                                      opkiln_tensor *result, int64_t shape[OPKILN_MAX_RANK]);

/* Plans **************************************************************************************** */

typedef struct opkiln_plan opkiln_plan;

/* Admits and plans a request, and fetches its kernel. Its tensors need no data, and nothing of it
 * is borrowed. A NULL `out` stands for a row-major one of the result's dtype.
 *
 * A client keeps up to 256 recent plans, so preparing the same request again takes less time than
 * running a small one. Two calls may then give the same pointer. Free it once for each. */
OPKILN_API opkiln_status opkiln_prepare(opkiln_client *client, const opkiln_request *request,
                                        opkiln_plan **plan);

/* A plan that does just what opkiln_run() would with this request, if the client has lately been
 * asked for it here before; otherwise NULL, which is no error. It is for a caller that cannot tell
 * which of its calls will repeat: try this, and on NULL use opkiln_run(). It does not wait for a
 * compile, and the tensors need no data. Free the plan. */
OPKILN_API opkiln_plan *opkiln_plan_find(opkiln_client *client, const opkiln_request *request);

/* Describes a plan's result, as opkiln_infer() does a request's. Nothing set in `result` counts. */
OPKILN_API opkiln_status opkiln_plan_infer(const opkiln_plan *plan, opkiln_tensor *result,
                                           int64_t shape[OPKILN_MAX_RANK]);

/* Runs the prepared operator, with its attributes and rules, on as many inputs as it had; `count`
 * is as in a request. That is fastest when only addresses differ from the prepared ones, or the
 * length of MaskedScatter's source or of MaskedSelect's output, if that is dense and of rank 1. New
 * scalars, and unless the plan is static new shapes and strides, are planned again at the cost of
 * opkiln_run(). */
OPKILN_API opkiln_status opkiln_plan_run(const opkiln_plan *plan, const opkiln_value *inputs,
                                         const opkiln_tensor *out, int64_t *count);
OPKILN_API void opkiln_plan_free(opkiln_plan *plan);

/* Queries ************************************************************************************** */

/* Gets the parameters of one reply, as a JSON object that lasts for the call. */
typedef void opkiln_reply_fn(void *context, const char *json);

/* Calls a method of the interface io.opkiln, such as "ListOps" or "GetStatus". `parameters` is a
 * JSON object, or NULL. A long listing comes as several replies. `on_reply` may be NULL. */
OPKILN_API opkiln_status opkiln_call(opkiln_client *client, const char *method,
                                     const char *parameters, opkiln_reply_fn *on_reply,
                                     void *context);

/* The reply of "Explain": a request's record, plan, IR and assembly. Its tensors need no data. */
OPKILN_API opkiln_status opkiln_explain(opkiln_client *client, const opkiln_request *request,
                                        opkiln_reply_fn *on_reply, void *context);

/* The program that a request runs, be it an expression's or an operator's, with its attributes
 * bound (docs/expressions.md). It is for a client that must split or differentiate a call. Its
 * tensors need no data. */
OPKILN_API opkiln_status opkiln_program(opkiln_client *client, const opkiln_request *request,
                                        opkiln_reply_fn *on_reply, void *context);

/* "Warm": compiles a request's kernel into the daemon's cache on disk. Its tensors need no data. */
OPKILN_API opkiln_status opkiln_warm(opkiln_client *client, const opkiln_request *request,
                                     opkiln_reply_fn *on_reply, void *context);

/* Stops the daemon, and waits until it has exited. OPKILN_UNAVAILABLE if there was none. */
OPKILN_API opkiln_status opkiln_stop(opkiln_client *client);

/* The registry (docs/registry.md) ************************************************************** */

/* Each function is the method of io.opkiln that its comment names, and passes that method's replies
 * to `on_reply`, which may be NULL. A NULL string is the default; for a catalogue, that is
 * "builtin" then "user" when reading, and "user" when writing. */

/* "ListCatalogs". */
OPKILN_API opkiln_status opkiln_catalogs_list(opkiln_client *client, opkiln_reply_fn *on_reply,
                                              void *context);

enum {
    OPKILN_ONLY_DYNAMIC = 1,
    OPKILN_ONLY_STATIC = 2,
    OPKILN_ONLY_RUNNABLE = 4,
    OPKILN_ONLY_UNRUNNABLE = 8,
    OPKILN_BRIEF = 16 /* list a few facts of each record, in place of the record */
};

typedef struct opkiln_filter {
    uint32_t struct_size;
    uint32_t flags;
    const char *catalog;
    const char *name;    /* a shell pattern */
    const char *dtype;   /* of some operand; with `format`, of the same one */
    const char *format;  /* in a row, or offered by the record's pattern */
    const char *pattern; /* an op_pattern */
    const char *backend; /* an imply_type */
} opkiln_filter;

#define OPKILN_FILTER { sizeof(opkiln_filter), 0, NULL, NULL, NULL, NULL, NULL, NULL }

/* "ListOps" and "ExportOps", whose replies come in pages. `filter` may be NULL. */
OPKILN_API opkiln_status opkiln_ops_list(opkiln_client *client, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);
OPKILN_API opkiln_status opkiln_ops_export(opkiln_client *client, const opkiln_filter *filter,
                                           opkiln_reply_fn *on_reply, void *context);

/* "DiffOps". Of `filter`, which may be NULL, only `name` and `backend` may be set. */
OPKILN_API opkiln_status opkiln_ops_diff(opkiln_client *client, const char *old_catalog,
                                         const char *new_catalog, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);

/* A tensor in a record's terms, which include dtypes and formats that no kernel here has. */
typedef struct opkiln_described {
    const char *dtype;
    const char *format;
    int64_t rank;         /* -1 if the shape is not given */
    const int64_t *shape; /* an extent may be -1, and the whole shape { -2 } */
} opkiln_described;

enum {
    OPKILN_DYNAMIC_CALL = 1, /* the record that a call with unknown extents gets */
    OPKILN_ALL_RECORDS = 2   /* every record of that name, too */
};

typedef struct opkiln_lookup {
    uint32_t struct_size;
    uint32_t flags; /* for opkiln_ops_show() */
    const char *op;
    const char *catalog;
    const char *backend;
    /* The rest is for opkiln_ops_select(). */
    const opkiln_described *inputs;
    size_t n_inputs;
    const char *const *out_dtypes; /* of the first so many outputs */
    size_t n_out_dtypes;
    const opkiln_attr *attrs; /* each an opkiln_string() */
    size_t n_attrs;
    const char *prefer; /* the blocked format that the graph favours */
} opkiln_lookup;

#define OPKILN_LOOKUP(op)                                                                          \
    { sizeof(opkiln_lookup), 0, (op), NULL, NULL, NULL, 0, NULL, 0, NULL, 0, NULL }

/* "GetOp". */
OPKILN_API opkiln_status opkiln_ops_show(opkiln_client *client, const opkiln_lookup *lookup,
                                         opkiln_reply_fn *on_reply, void *context);

/* "SelectOp". It succeeds even if no row fits: see the reply's `outcome`. */
OPKILN_API opkiln_status opkiln_ops_select(opkiln_client *client, const opkiln_lookup *lookup,
                                           opkiln_reply_fn *on_reply, void *context);

/* The contents of a file, in any of the forms and encodings. */
typedef struct opkiln_file {
    const char *name; /* for messages */
    const void *bytes;
    size_t size;
} opkiln_file;

/* Of all the files of one import. */
enum { OPKILN_MAX_IMPORT_BYTES = 256 << 20 };

enum { OPKILN_SKIP_INVALID = 1 };

/* "ImportOps": one transaction. If bad records stop it, a reply that lists them comes first. */
OPKILN_API opkiln_status opkiln_ops_import(opkiln_client *client, const char *catalog,
                                           const opkiln_file *files, size_t n_files, uint32_t flags,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps": every record of each operator, or if one is unknown, none. */
OPKILN_API opkiln_status opkiln_ops_remove(opkiln_client *client, const char *catalog,
                                           const char *const *ops, size_t n_ops,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps" with `all`. The catalogue must be named; "user" is only emptied. */
OPKILN_API opkiln_status opkiln_catalog_remove(opkiln_client *client, const char *catalog,
                                               opkiln_reply_fn *on_reply, void *context);

#ifdef __cplusplus
}
#endif

#endif

/* libopkiln runs mask operators on kernels that the opkiln daemon compiles once and shares. A run
 * is local, in the calling process, unless it is served, which means that the daemon runs it.
 *
 *     opkiln_client *client;
 *     opkiln_open(NULL, &client);
 *
 *     float values[] = { 0, 0.5f, 0.25f, 9 };
 *     bool mask[4];
 *     int64_t shape[] = { 4 };
 *     opkiln_tensor x = OPKILN_TENSOR(OPKILN_FLOAT32, values, 1, shape);
 *     opkiln_tensor y = OPKILN_TENSOR(OPKILN_BOOL, mask, 1, shape);
 *     opkiln_value inputs[] = { opkiln_tensor_value(&x), opkiln_float(0.5) };
 *     opkiln_request request = OPKILN_REQUEST("GreaterEqual", inputs, 2, &y);
 *     if (opkiln_run(client, &request) != OPKILN_OK)
 *         fprintf(stderr, "%s\n", opkiln_last_error());
 *
 * Threads. Any number of threads may use one client, plan or set at once. All three keep working in
 * a forked child, but a GPU that the parent has used does not.
 *
 * Errors. A function that fails returns a status, and leaves its message in opkiln_last_error(). It
 * has written nothing, unless a served run ended in OPKILN_TIMED_OUT or OPKILN_UNAVAILABLE: the
 * output's contents are then unspecified. After OPKILN_TIMED_OUT the daemon may still write to the
 * output. So if that is from opkiln_alloc(), every later run refuses the allocation, and once it is
 * freed its memory is never handed out again.
 *
 * Later releases. A struct that may gain fields starts with its own size, and zero is every field's
 * default. So initialise each struct with its macro, and then set the fields that you need. */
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
    OPKILN_SYSTEM_FAILURE = 15,
    OPKILN_INTERRUPTED = 16 /* see opkiln_set_interrupt() */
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

/* How a tensor lies in memory (docs/operators.md). ND, NCHW and NCDHW mean plain strided memory. */
typedef enum opkiln_format {
    OPKILN_ND = 0,
    OPKILN_NCHW = 1,
    OPKILN_NHWC = 2,
    OPKILN_HWCN = 3,
    OPKILN_NC1HWC0 = 4,
    OPKILN_FRACTAL_NZ = 5,
    OPKILN_FRACTAL_Z = 6,
    OPKILN_C1HWNCOC0 = 7,
    OPKILN_NDC1HWC0 = 8,
    OPKILN_NCDHW = 9,
    OPKILN_NDHWC = 10,
    OPKILN_DHWCN = 11,
    OPKILN_FRACTAL_Z_3D = 12
} opkiln_format;

static inline bool opkiln_format_is_plain(opkiln_format format)
{
    return format == OPKILN_ND || format == OPKILN_NCHW || format == OPKILN_NCDHW;
}

/* Which framework to follow where NumPy and PyTorch promote dtypes differently. */
typedef enum opkiln_rules { OPKILN_RULES_NUMPY = 0, OPKILN_RULES_TORCH = 1 } opkiln_rules;

/* The message of this thread's last failure. It is never NULL, and lasts until the next failure. */
OPKILN_API const char *opkiln_last_error(void);

/* The name of a status, such as "InvalidShape". */
OPKILN_API const char *opkiln_status_name(opkiln_status status);

OPKILN_API const char *opkiln_version(void);

/* For an unknown dtype or name, these return NULL, 0 and OPKILN_NO_DTYPE. A name may have any
 * spelling that docs/registry.md lists, such as "fp16" or "DT_FLOAT". */
OPKILN_API const char *opkiln_dtype_name(opkiln_dtype dtype);
OPKILN_API size_t opkiln_dtype_size(opkiln_dtype dtype);
OPKILN_API opkiln_dtype opkiln_dtype_from_name(const char *name);

/* An unknown format's name is NULL. Parsing takes the names that records use, in any case. */
OPKILN_API const char *opkiln_format_name(opkiln_format format);
OPKILN_API opkiln_status opkiln_parse_format(const char *name, opkiln_format *format);

/* Clients ************************************************************************************** */

typedef struct opkiln_client opkiln_client;

enum {
    OPKILN_NO_AUTOSTART = 1,
    /* Run a system daemon's kernels in this process, as OPKILN_TRUST_SYSTEM=1 does. Otherwise the
     * client runs code only from this user's own daemon, and runs on any other are served. */
    OPKILN_TRUST_SYSTEM = 2
};

typedef struct opkiln_options {
    uint32_t struct_size;
    uint32_t flags;
    const char *socket; /* default: OPKILN_SOCKET, or under XDG_RUNTIME_DIR */
    const char *cpu;    /* an LLVM CPU name; default: OPKILN_CPU, or the host */
    int32_t threads;    /* the most for a run; default: OPKILN_THREADS, OMP_NUM_THREADS or all */
    int32_t timeout_ms; /* for each answer of the daemon; default: 60,000 */
} opkiln_options;

#define OPKILN_OPTIONS { sizeof(opkiln_options), 0, NULL, NULL, 0, 0 }

/* `options` may be NULL. The client connects when it first needs the daemon, and starts one if
 * there is none. If no shared daemon can be had, it starts a private one, and says so once on
 * standard error (docs/operations.md). One client is enough for a process. */
OPKILN_API opkiln_status opkiln_open(const opkiln_options *options, opkiln_client **client);

/* This also frees the client's memory from opkiln_alloc(). Free its plans and sets first. */
OPKILN_API void opkiln_close(opkiln_client *client);

/* Allocates memory that the daemon can map, so that served runs need not copy it. It is aligned to
 * 64 bytes and not cleared. A forked child shares what was allocated before the fork, and does not
 * get a copy. The parent never reuses such memory, so freeing it there does not disturb the child.
 */
OPKILN_API opkiln_status opkiln_alloc(opkiln_client *client, size_t size, void **data);
OPKILN_API opkiln_status opkiln_free(opkiln_client *client, void *data);

/* A program's own pool of threads. It calls `task` on ranges that make up 0 to `n`, at the same
 * time if it can, and returns when all have. Any thread may call it. */
typedef void opkiln_pool(int64_t n, void (*task)(int64_t begin, int64_t end, void *argument),
                         void *argument);

/* From now on, each local run of this process that has OPKILN_NO_SPIN takes its threads from the
 * pool, so that opkiln's do not compete with them. NULL ends that, and so does a fork. */
OPKILN_API void opkiln_set_pool(opkiln_pool *pool);

/* The most threads for a run of this client, if its request does not say. */
OPKILN_API int32_t opkiln_threads(const opkiln_client *client);

/* From now on, a call of this process that is long, or waits for the daemon, calls `should_stop`
 * about every 20 ms on its own thread. If that returns true, the call ends in OPKILN_INTERRUPTED,
 * and the contents of its outputs are unspecified. A served run whose daemon does not stop at once
 * retires its outputs, as OPKILN_TIMED_OUT does. The function may call this library. If it
 * forks, the call ends in the child. NULL removes the function. */
OPKILN_API void opkiln_set_interrupt(bool (*should_stop)(void));

/* Devices (docs/gpu.md) ************************************************************************ */

typedef enum opkiln_device_kind { OPKILN_CPU = 0, OPKILN_CUDA = 1 } opkiln_device_kind;

/* Whose memory a tensor is in. All zeros is the CPU. */
typedef struct opkiln_device {
    opkiln_device_kind kind;
    int32_t index; /* as CUDA numbers the GPUs that the process can see */
} opkiln_device;

/* A GPU's queue of work. A run on a GPU adds its kernels to the stream and returns, unless it must
 * learn a count or may have to refuse the data. */
typedef struct opkiln_stream {
    uint32_t struct_size;
    void *handle; /* a CUstream or cudaStream_t; NULL is the default stream */
    /* Both NULL, or the caller's allocator for a run's temporaries. `allocate` returns memory of
     * the device, aligned to 16 bytes, or NULL. `release` is called before the run returns, while
     * its kernels may still be queued, so only later work on the stream may reuse that memory. */
    void *(*allocate)(void *context, size_t size);
    void (*release)(void *context, void *memory);
    void *context;
} opkiln_stream;

#define OPKILN_STREAM(handle) { sizeof(opkiln_stream), (void *)(handle), NULL, NULL, NULL }

/* Memory of a GPU, for a caller that has no allocator of its own. Both calls take effect in the
 * order of the stream, which may be NULL. */
OPKILN_API opkiln_status opkiln_device_alloc(opkiln_device device, const opkiln_stream *stream,
                                             size_t size, void **data);
OPKILN_API opkiln_status opkiln_device_free(opkiln_device device, const opkiln_stream *stream,
                                            void *data);

/* Waits until a GPU has done all that is on the stream, which may be NULL. */
OPKILN_API opkiln_status opkiln_stream_finish(opkiln_device device, const opkiln_stream *stream);

/* The same for all of its streams. Call it before freeing memory that unknown streams may use. */
OPKILN_API opkiln_status opkiln_device_finish(opkiln_device device);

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
    /* Unless the format is plain, `shape` is the logical shape, in N,C,H,W or N,C,D,H,W order, and
     * the tensor has no strides. */
    opkiln_format format;
    /* Names the axes of a shape that has fewer than its format, such as "CH". With "", the
     * operator's record names them. That can take more memory than opkiln_device_shape() finds, so
     * a run then needs a `capacity`. */
    char reshape_type[12];
    opkiln_device device; /* the same for all the tensors of a request */
    int64_t groups;       /* of a convolution's weights in FRACTAL_Z; 0 is as 1 */
    /* 1 if each element has its highest byte first, as in FITS and netCDF files. Any input or
     * output on the CPU may. A result that opkiln describes never does. */
    int64_t is_big_endian;
} opkiln_tensor;

/* clang-format off */
#define OPKILN_TENSOR(dtype, data, rank, shape)                                                    \
    { sizeof(opkiln_tensor), (dtype), (void *)(data), (rank), (shape), NULL, 0, 0, OPKILN_ND, "",  \
      { OPKILN_CPU, 0 }, 0, 0 }
/* clang-format on */

enum { OPKILN_MAX_RANK = 16, OPKILN_MAX_INPUTS = 64, OPKILN_MAX_OUTPUTS = 16 };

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
    OPKILN_VALUE_SET = 7,    /* the members that IsIn or isin() searches */
    OPKILN_VALUE_NONE = 8,   /* an optional input that is left out, before one that is given */
    OPKILN_VALUE_COLUMN = 9  /* for the functions of opkiln_arrow.h */
} opkiln_value_kind;

typedef struct opkiln_set opkiln_set;
typedef struct opkiln_column opkiln_column;

/* Copies a tensor's elements into a set. A run that is given a plain tensor of members builds a
 * lookup table each time. A set builds one for each dtype that is looked up in it, and keeps it.
 * A set serves runs on any device. Members on a GPU are read in the default stream's order. */
OPKILN_API opkiln_status opkiln_set_new(opkiln_client *client, const opkiln_tensor *members,
                                        opkiln_set **set);
OPKILN_API void opkiln_set_free(opkiln_set *set);

/* An input or an attribute's value. A scalar acts as a Python number does: it is a bool, an
 * integer or a float, and has no width. */
typedef struct opkiln_value {
    opkiln_value_kind kind;
    union {
        const opkiln_tensor *tensor;
        int64_t i; /* a bool too */
        uint64_t u;
        double f;
        const char *string;
        opkiln_set *set;
        opkiln_column *column;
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

static inline opkiln_value opkiln_none(void)
{
    opkiln_value value = opkiln_int(0);
    value.kind = OPKILN_VALUE_NONE;
    return value;
}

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
    /* Compile the extents into the kernel. A plan that is prepared with this flag is static, and
     * refuses other shapes and strides. A record without `dynamic_shape` allows only such plans. */
    OPKILN_STATIC_SHAPE = 2,
    /* After a local run, opkiln's threads normally spin for 50 us before they sleep, so that a
     * burst of smaller runs can use them too. With this flag they sleep at once. It is for a
     * program whose own threads need the processors next. See opkiln_set_pool(). */
    OPKILN_NO_SPIN = 4,
    /* For columns. Where no value is left to reduce, `sum`, `prod`, `any` and `all` give 0, 1,
     * false and true, as in Polars and pandas. Without this flag they give null, as in Arrow. */
    OPKILN_EMPTY_IDENTITY = 8
};

typedef struct opkiln_request {
    uint32_t struct_size;
    uint32_t flags;
    const char *op; /* "GreaterEqual" or "greater_equal" */
    /* Optional inputs may be left off the end. A dynamic one, such as AddN's, takes any number. */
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
     * a NULL `out`, they only count. Compress does the same along its axis. Other operators set it
     * to 0, and accept NULL here. */
    int64_t *count;
    const char *catalog; /* where to find the operator's record; default: builtin, then user */
    int64_t threads;     /* the most for a local run; default: the client's */
    /* How many outputs the expression or operator has; 0 stands for 1. `out` and `count` point at
     * arrays of so many. If any output is too short, every count is set and nothing is written. */
    size_t n_outs;
    const opkiln_stream *stream; /* for tensors on a GPU; NULL is the default stream */
    /* For opkiln_explain() and opkiln_warm(): a GPU's architecture, such as "sm_90", in place of
     * the tensors' device. It needs no GPU and no driver. Such a request cannot be run. */
    const char *target;
    /* Takes the record of this `imply_type`, such as "AiCPU"; default: TBE, or else the first. */
    const char *backend;
} opkiln_request;

/* clang-format off */
#define OPKILN_REQUEST(op, inputs, n_inputs, out)                                                  \
    { sizeof(opkiln_request), 0, (op), (inputs), (n_inputs), (out), NULL, 0, OPKILN_RULES_NUMPY,   \
      NULL, NULL, NULL, NULL, 0, 0, NULL, NULL, NULL }
#define OPKILN_EXPRESSION(expression, names, inputs, n_inputs, out)                                \
    { sizeof(opkiln_request), 0, NULL, (inputs), (n_inputs), (out), NULL, 0, OPKILN_RULES_NUMPY,   \
      (expression), (names), NULL, NULL, 0, 0, NULL, NULL, NULL }
/* clang-format on */

typedef void opkiln_name_fn(void *context, const char *name);

/* Checks an expression's syntax, and then gives `on_name`, which may be NULL, the name of each
 * input in the order in which they first appear. */
OPKILN_API opkiln_status opkiln_expression_names(const char *expression, opkiln_name_fn *on_name,
                                                 void *context);

/* Checks an expression's syntax, and finds how many outputs it has. */
OPKILN_API opkiln_status opkiln_expression_outputs(const char *expression, size_t *n_outs);

/* Runs a request. After a kernel's first use, a small local run of an operator, or of a short
 * expression without statements, reductions or several outputs, allocates nothing and makes no
 * system call. */
OPKILN_API opkiln_status opkiln_run(opkiln_client *client, const opkiln_request *request);

/* Describes a request's result, whose shape it puts in `shape`. The request's `out` is ignored, and
 * its tensors need no data. An extent is -1 where it depends on the data. Make `result` with
 * OPKILN_TENSOR first. To ask for a certain dtype, format or reshape_type, set it in `result`. */
OPKILN_API opkiln_status opkiln_infer(opkiln_client *client, const opkiln_request *request,
                                      opkiln_tensor *result, int64_t shape[OPKILN_MAX_RANK]);

/* The same for a request with any number of outputs. `*n_results` gives the length of both arrays,
 * and is set to the number of outputs, even if the arrays are too short. The request's `n_outs` is
 * ignored. */
OPKILN_API opkiln_status opkiln_infer_outputs(opkiln_client *client, const opkiln_request *request,
                                              opkiln_tensor *results,
                                              int64_t shapes[][OPKILN_MAX_RANK], size_t *n_results);

/* Finds which inputs an operator such as AssignAdd or Adam is meant to update. For each of its
 * `*n_outs` outputs, `places` gets the index of that input, or -1. A run writes only to its `out`,
 * so pass those inputs there. Of the request's inputs, only their number is read. */
OPKILN_API opkiln_status opkiln_updated_inputs(opkiln_client *client, const opkiln_request *request,
                                               int32_t places[OPKILN_MAX_OUTPUTS], size_t *n_outs);

/* Plans **************************************************************************************** */

typedef struct opkiln_plan opkiln_plan;

/* Checks and plans a request, and fetches its kernel, so that opkiln_plan_run() can repeat it
 * quickly. The tensors need no data, and the plan keeps no pointer into the request. A NULL `out`
 * stands for a row-major output of the result's dtype.
 *
 * A client keeps up to 256 recent plans, so preparing the same request again takes less time than a
 * small opkiln_run(). Two calls may then give the same pointer. Free it once for each call. */
OPKILN_API opkiln_status opkiln_prepare(opkiln_client *client, const opkiln_request *request,
                                        opkiln_plan **plan);

/* Returns a plan that does just what opkiln_run() would do with this request, if this function has
 * recently been given the same request, apart from its addresses. Otherwise it returns NULL, which
 * is not an error. It is for a caller that cannot tell which of its calls will repeat: try this
 * first, and on NULL use opkiln_run(). It never waits for a compile, and the tensors need no data.
 * Free the plan with opkiln_plan_free(). */
OPKILN_API opkiln_plan *opkiln_plan_find(opkiln_client *client, const opkiln_request *request);

/* Whether opkiln_plan_run() would take its fastest way with these operands: it would neither plan
 * again nor wait for the daemon. The tensors need no data, and a NULL `out` is not compared. It is
 * for a caller that would rather try its last plan than look one up, or that holds a lock. */
OPKILN_API bool opkiln_plan_is_ready(const opkiln_plan *plan, const opkiln_value *inputs,
                                     const opkiln_tensor *out);

/* Describes a plan's result, as opkiln_infer() does for a request. Make `result` with OPKILN_TENSOR
 * first. Any dtype or format that you set in it is ignored. */
OPKILN_API opkiln_status opkiln_plan_infer(const opkiln_plan *plan, opkiln_tensor *result,
                                           int64_t shape[OPKILN_MAX_RANK]);
OPKILN_API opkiln_status opkiln_plan_infer_outputs(const opkiln_plan *plan, opkiln_tensor *results,
                                                   int64_t shapes[][OPKILN_MAX_RANK],
                                                   size_t *n_results);

/* Runs the prepared operator, with its attributes and rules, on as many inputs as it was prepared
 * with. `out` and `count` are as in a request, with an item for each of the plan's outputs.
 *
 * The run is fastest when only the addresses differ from the prepared request. The length of
 * MaskedScatter's source or of MaskedSelect's output may differ too, if that tensor is contiguous
 * and of rank 1. New scalars, shapes or strides are planned again, which costs as much as
 * opkiln_run(). A static plan refuses new shapes and strides. */
OPKILN_API opkiln_status opkiln_plan_run(const opkiln_plan *plan, const opkiln_value *inputs,
                                         const opkiln_tensor *out, int64_t *count);

/* The same on a stream. A plan keeps none, so opkiln_plan_run() uses the default one. */
OPKILN_API opkiln_status opkiln_plan_run_on(const opkiln_plan *plan, const opkiln_stream *stream,
                                            const opkiln_value *inputs, const opkiln_tensor *out,
                                            int64_t *count);

/* If opkiln_plan_is_ready(), runs the plan, sets `*status` to what opkiln_plan_run() would return,
 * and returns true. Otherwise it does nothing. This takes less time than those two calls. */
OPKILN_API bool opkiln_plan_try(const opkiln_plan *plan, const opkiln_value *inputs,
                                const opkiln_tensor *out, int64_t *count, opkiln_status *status);

OPKILN_API void opkiln_plan_free(opkiln_plan *plan);

/* Queries ************************************************************************************** */

/* Receives the parameters of one reply as a JSON object, which lasts only during the call. */
typedef void opkiln_reply_fn(void *context, const char *json);

/* Calls a method of the interface io.opkiln, such as "ListOps" or "GetStatus". `parameters` is a
 * JSON object, or NULL. A long listing comes as several replies. `on_reply` may be NULL. */
OPKILN_API opkiln_status opkiln_call(opkiln_client *client, const char *method,
                                     const char *parameters, opkiln_reply_fn *on_reply,
                                     void *context);

/* Calls "Explain", which replies a request's record, plan, IR and assembly. The tensors need no
 * data. */
OPKILN_API opkiln_status opkiln_explain(opkiln_client *client, const opkiln_request *request,
                                        opkiln_reply_fn *on_reply, void *context);

/* Gives `on_reply` the steps of a request's expression or operator, with the values of its
 * attributes, as JSON. docs/expressions.md describes that form. It is for a caller that must split
 * or differentiate a call. The tensors need no data, and `on_reply` must not be NULL. */
OPKILN_API opkiln_status opkiln_program(opkiln_client *client, const opkiln_request *request,
                                        opkiln_reply_fn *on_reply, void *context);

/* Calls "Warm", which puts a request's kernel into the daemon's cache on disk. The tensors need no
 * data. */
OPKILN_API opkiln_status opkiln_warm(opkiln_client *client, const opkiln_request *request,
                                     opkiln_reply_fn *on_reply, void *context);

/* Stops the daemon, and waits until it has exited. Returns OPKILN_UNAVAILABLE if none runs. */
OPKILN_API opkiln_status opkiln_stop(opkiln_client *client);

/* The registry (docs/registry.md) ************************************************************** */

/* Each function calls the method of io.opkiln that its comment names, and passes that method's
 * replies to `on_reply`, which may be NULL. A NULL string stands for the default. For a catalogue,
 * that is "builtin" then "user" when reading, and "user" when writing. */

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

/* Each string may list several values with commas between them, of which a record needs one. */
typedef struct opkiln_filter {
    uint32_t struct_size;
    uint32_t flags;
    const char *catalog; /* a shell pattern, so "*" is all of them */
    const char *name;    /* a shell pattern */
    const char *dtype;   /* of some operand; with `format`, of the same one */
    const char *format;  /* in a dtype row, or offered by the record's pattern */
    const char *pattern; /* an op_pattern */
    const char *backend; /* an imply_type */
} opkiln_filter;

#define OPKILN_FILTER { sizeof(opkiln_filter), 0, NULL, NULL, NULL, NULL, NULL, NULL }

/* "ListOps" and "ExportOps", whose replies come in pages. `filter` may be NULL. */
OPKILN_API opkiln_status opkiln_ops_list(opkiln_client *client, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);
OPKILN_API opkiln_status opkiln_ops_export(opkiln_client *client, const opkiln_filter *filter,
                                           opkiln_reply_fn *on_reply, void *context);

/* "CheckFilter", which says what would match in place of values that match nothing. */
OPKILN_API opkiln_status opkiln_filter_check(opkiln_client *client, const opkiln_filter *filter,
                                             opkiln_reply_fn *on_reply, void *context);

/* "DiffOps". Of `filter`, which may be NULL, only `name` and `backend` may be set. */
OPKILN_API opkiln_status opkiln_ops_diff(opkiln_client *client, const char *old_catalog,
                                         const char *new_catalog, const opkiln_filter *filter,
                                         opkiln_reply_fn *on_reply, void *context);

/* A tensor as records describe it. Records can name dtypes and formats that opkiln cannot run. */
typedef struct opkiln_described {
    const char *dtype;
    const char *format;
    int64_t rank;         /* -1 if the shape is not given */
    const int64_t *shape; /* an extent may be -1, and the whole shape { -2 } */
} opkiln_described;

/* A tensor that was described in text. `described` points into the rest, so do not copy it. */
typedef struct opkiln_description {
    opkiln_described described;
    char names[256];
    int64_t shape[OPKILN_MAX_RANK];
} opkiln_description;

/* Reads "float16/NC1HWC0[2,-1,3,5]", where the format and the shape may be left out. It checks the
 * syntax alone, and takes any name. */
OPKILN_API opkiln_status opkiln_parse_description(const char *text,
                                                  opkiln_description *description);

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
    const char *const *out_dtypes; /* of the first `n_out_dtypes` outputs */
    size_t n_out_dtypes;
    const opkiln_attr *attrs; /* each an opkiln_string() */
    size_t n_attrs;
    const char *prefer; /* a format that wins ties, such as the one that a network uses */
} opkiln_lookup;

#define OPKILN_LOOKUP(op)                                                                          \
    { sizeof(opkiln_lookup), 0, (op), NULL, NULL, NULL, 0, NULL, 0, NULL, 0, NULL }

/* "GetOp". */
OPKILN_API opkiln_status opkiln_ops_show(opkiln_client *client, const opkiln_lookup *lookup,
                                         opkiln_reply_fn *on_reply, void *context);

/* "SelectOp". It succeeds even if no dtype row fits: see the reply's `outcome`. */
OPKILN_API opkiln_status opkiln_ops_select(opkiln_client *client, const opkiln_lookup *lookup,
                                           opkiln_reply_fn *on_reply, void *context);

/* The contents of a file of records, in any form and encoding that docs/registry.md lists. */
typedef struct opkiln_file {
    const char *name; /* for messages */
    const void *bytes;
    size_t size;
} opkiln_file;

/* With this `size`, `name` is the path of a folder. It stands for the files of records in that
 * folder and below it, which opkiln_ops_import() finds and reads. */
#define OPKILN_FOLDER_SIZE SIZE_MAX

/* The limit on all the files of one import together. */
enum { OPKILN_MAX_IMPORT_BYTES = 256 << 20 };

enum { OPKILN_SKIP_INVALID = 1 };

/* "ImportOps". All the files are one transaction. If bad records stop it, `on_reply` gets a report
 * that lists them, and then the function fails. */
OPKILN_API opkiln_status opkiln_ops_import(opkiln_client *client, const char *catalog,
                                           const opkiln_file *files, size_t n_files, uint32_t flags,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps". It removes every record of each operator. If any is unknown, it removes nothing. */
OPKILN_API opkiln_status opkiln_ops_remove(opkiln_client *client, const char *catalog,
                                           const char *const *ops, size_t n_ops,
                                           opkiln_reply_fn *on_reply, void *context);

/* "RemoveOps" with `all`. The catalogue must be named; "user" is only emptied. */
OPKILN_API opkiln_status opkiln_catalog_remove(opkiln_client *client, const char *catalog,
                                               opkiln_reply_fn *on_reply, void *context);

/* "Backup". It writes the whole registry to the file at `path`, which appears whole or not at all,
 * or for NULL to standard output. */
OPKILN_API opkiln_status opkiln_backup(opkiln_client *client, const char *path,
                                       opkiln_reply_fn *on_reply, void *context);

/* "Restore". It checks the file at `path`, or for NULL standard input, and replaces the whole
 * registry with it. */
OPKILN_API opkiln_status opkiln_restore(opkiln_client *client, const char *path,
                                        opkiln_reply_fn *on_reply, void *context);

#ifdef __cplusplus
}
#endif

#endif

/* Streams, events and graphs. Handles are never freed, so that a stale one can be refused. */
#include "tests/cuda/driver/driver.h"

#include <assert.h>
#include <pthread.h>

/* A real queue has an end too. */
enum { MAX_QUEUED = 2048 };

struct queue {
    struct work *first, *last;
};

/* A graph is a list. Its work runs in the order in which it was captured. */
struct CUgraph_st {
    struct queue works;
    CUstream origin;
    CUstreamCaptureMode mode;
    pthread_t thread;
    bool is_spoilt;
    CUgraph next_capture;
};

struct CUstream_st {
    CUcontext context;
    CUstream next; /* of the context */
    bool is_blocking, is_destroyed;
    bool is_per_thread;
    pthread_t thread;
    struct queue works;
    uint64_t n_added, n_done;
    CUgraph graph;
};

/* The moment at which a stream has done so much. */
struct point {
    CUstream stream;
    uint64_t n_done;
};

struct CUevent_st {
    CUcontext context;
    struct point point;
    CUgraph graph; /* the capture that it was recorded in */
    bool is_destroyed;
};

static CUgraph captures; /* those under way */

/* Queues */

static void queue_add(struct queue *queue, const struct work *work)
{
    struct work *copy = memcpy(allocate(work->size), work, work->size);
    copy->next = NULL;
    *(queue->first ? &queue->last->next : &queue->first) = copy;
    queue->last = copy;
}

static struct point end_of(CUstream stream)
{
    return (struct point){ stream, stream->n_added };
}

static bool is_reached(struct point point)
{
    return !point.stream || point.stream->n_done >= point.n_done;
}

static void reach(struct point point)
{
    while (!is_reached(point)) {
        struct work *work = point.stream->works.first;
        assert(work);
        point.stream->works.first = work->next;
        work->run(work);
        point.stream->n_done++;
        free(work);
    }
}

static void append(CUstream stream, const struct work *work)
{
    queue_add(&stream->works, work);
    if (++stream->n_added > MAX_QUEUED)
        reach((struct point){ stream, stream->n_added - MAX_QUEUED });
}

struct wait {
    struct work work;
    struct point point;
};

static void run_wait(const struct work *work)
{
    reach(((const struct wait *)work)->point);
}

static void append_wait(CUstream stream, struct point point)
{
    if (!is_reached(point))
        append(stream, &(struct wait){ WORK(struct wait, run_wait), point }.work);
}

/* Captures */

static CUresult spoil(CUgraph graph, CUresult result)
{
    graph->is_spoilt = true;
    return result;
}

CUresult capture_forbid(void)
{
    for (CUgraph graph = captures; graph; graph = graph->next_capture)
        if (graph->mode == CU_STREAM_CAPTURE_MODE_GLOBAL ||
            (graph->mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL &&
             pthread_equal(graph->thread, pthread_self())))
            return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    return CUDA_SUCCESS;
}

/* The capture that any use of a legacy stream would wait for, or NULL. */
static CUgraph capture_behind(CUstream stream)
{
    if (stream == stream->context->legacy)
        for (CUstream each = stream->next; each; each = each->next)
            if (each->is_blocking && each->graph)
                return each->graph;
    return NULL;
}

/* Streams */

static CUstream legacy_stream(CUcontext context)
{
    if (!context->legacy) {
        context->legacy = allocate(sizeof *context->legacy);
        context->legacy->context = context;
    }
    return context->legacy;
}

static CUstream stream_new(CUcontext context, bool is_blocking)
{
    CUstream stream = allocate(sizeof *stream), legacy = legacy_stream(context);
    *stream = (struct CUstream_st){ context, legacy->next, is_blocking };
    return legacy->next = stream;
}

static CUstream per_thread_stream(CUcontext context)
{
    for (CUstream each = legacy_stream(context); each; each = each->next)
        if (each->is_per_thread && pthread_equal(each->thread, pthread_self()))
            return each;
    CUstream stream = stream_new(context, true);
    stream->is_per_thread = true;
    stream->thread = pthread_self();
    return stream;
}

/* Only the default streams need a current context. */
static CUresult resolve_anywhere(CUstream *stream)
{
    if (*stream && *stream != CU_STREAM_LEGACY && *stream != CU_STREAM_PER_THREAD)
        return (*stream)->is_destroyed ? CUDA_ERROR_INVALID_HANDLE : CUDA_SUCCESS;
    CUcontext context;
    TRY(context_current(&context));
    *stream = *stream == CU_STREAM_PER_THREAD ? per_thread_stream(context) : legacy_stream(context);
    return CUDA_SUCCESS;
}

CUresult stream_resolve(CUstream *stream)
{
    CUcontext context;
    TRY(context_current(&context));
    TRY(resolve_anywhere(stream));
    return (*stream)->context == context ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUdevice stream_device(CUstream stream)
{
    return stream->context->device;
}

CUgraph stream_graph(CUstream stream)
{
    return stream->graph;
}

/* The legacy stream and the blocking ones wait for each other's earlier work. */
static CUresult join_legacy(CUstream stream)
{
    CUstream legacy = stream->context->legacy;
    CUgraph graph = capture_behind(stream);
    if (graph)
        return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    if (stream->is_blocking)
        append_wait(stream, end_of(legacy));
    for (CUstream each = legacy->next; each && stream == legacy; each = each->next)
        if (each->is_blocking)
            append_wait(legacy, end_of(each));
    return CUDA_SUCCESS;
}

CUresult stream_add(CUstream stream, const struct work *work)
{
    if (stream->graph && stream->graph->is_spoilt)
        return CUDA_ERROR_STREAM_CAPTURE_INVALIDATED;
    if (stream->graph) {
        queue_add(&stream->graph->works, work);
        return CUDA_SUCCESS;
    }
    TRY(join_legacy(stream));
    append(stream, work);
    return CUDA_SUCCESS;
}

CUresult stream_finish(CUstream stream)
{
    if (stream->graph)
        return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    if (stream == stream->context->legacy)
        TRY(join_legacy(stream));
    TRY(capture_forbid());
    counts.waits++;
    reach(end_of(stream));
    return CUDA_SUCCESS;
}

CUresult streams_finish(CUcontext context)
{
    for (CUstream each = context->legacy; each; each = each->next)
        if (each->graph)
            return spoil(each->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED);
    counts.waits++;
    for (CUstream each = context->legacy; each; each = each->next)
        reach(end_of(each));
    return CUDA_SUCCESS;
}

CUresult cuStreamCreate(CUstream *stream, unsigned flags)
{
    ENTER();
    CUcontext context;
    TRY(context_current(&context));
    *stream = stream_new(context, !(flags & CU_STREAM_NON_BLOCKING));
    return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream stream)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    if (stream == stream->context->legacy || stream->is_per_thread)
        return CUDA_ERROR_INVALID_HANDLE;
    stream->is_destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuStreamSynchronize(CUstream stream)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    return stream_finish(stream);
}

/* Work that is asked after gets done, so that a caller who polls comes to an end. */
static CUresult query(struct point point)
{
    TRY(capture_forbid());
    bool was_reached = is_reached(point);
    reach(point);
    return was_reached ? CUDA_SUCCESS : CUDA_ERROR_NOT_READY;
}

CUresult cuStreamQuery(CUstream stream)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    return stream->graph ? spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED)
                         : query(end_of(stream));
}

/* Events */

static CUresult check_event(CUevent event)
{
    return event && !event->is_destroyed ? CUDA_SUCCESS : CUDA_ERROR_INVALID_HANDLE;
}

CUresult cuEventCreate(CUevent *event, unsigned flags)
{
    (void)flags;
    ENTER();
    CUcontext context;
    TRY(context_current(&context));
    *event = allocate(sizeof **event);
    (*event)->context = context;
    return CUDA_SUCCESS;
}

CUresult cuEventDestroy(CUevent event)
{
    ENTER();
    TRY(check_event(event));
    event->is_destroyed = true;
    return CUDA_SUCCESS;
}

CUresult cuEventRecord(CUevent event, CUstream stream)
{
    ENTER();
    TRY(check_event(event));
    TRY(resolve_anywhere(&stream));
    if (event->context != stream->context)
        return CUDA_ERROR_INVALID_HANDLE;
    if (!stream->graph)
        TRY(join_legacy(stream));
    event->graph = stream->graph;
    event->point = end_of(stream);
    return CUDA_SUCCESS;
}

CUresult cuStreamWaitEvent(CUstream stream, CUevent event, unsigned flags)
{
    (void)flags;
    ENTER();
    TRY(check_event(event));
    TRY(resolve_anywhere(&stream));
    if (stream->graph && stream->graph != event->graph)
        return spoil(stream->graph, CUDA_ERROR_STREAM_CAPTURE_ISOLATION);
    if (!event->graph) {
        TRY(join_legacy(stream));
        append_wait(stream, event->point);
        return CUDA_SUCCESS;
    }
    if (event->graph->origin->graph != event->graph)
        return CUDA_ERROR_CAPTURED_EVENT;
    if (stream == stream->context->legacy)
        return spoil(event->graph, CUDA_ERROR_STREAM_CAPTURE_IMPLICIT);
    stream->graph = event->graph; /* it joins the capture */
    return CUDA_SUCCESS;
}

CUresult cuEventSynchronize(CUevent event)
{
    ENTER();
    TRY(check_event(event));
    if (event->graph)
        return spoil(event->graph, CUDA_ERROR_CAPTURED_EVENT);
    TRY(capture_forbid());
    counts.waits++;
    reach(event->point);
    return CUDA_SUCCESS;
}

CUresult cuEventQuery(CUevent event)
{
    ENTER();
    TRY(check_event(event));
    return event->graph ? spoil(event->graph, CUDA_ERROR_CAPTURED_EVENT) : query(event->point);
}

/* Graphs */

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    if (stream == stream->context->legacy)
        return CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED;
    if (stream->graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    stream->graph = allocate(sizeof *stream->graph);
    *stream->graph = (struct CUgraph_st){
        .origin = stream, .mode = mode, .thread = pthread_self(), .next_capture = captures
    };
    captures = stream->graph;
    return CUDA_SUCCESS;
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus *status)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    if (capture_behind(stream))
        return CUDA_ERROR_STREAM_CAPTURE_IMPLICIT;
    *status = !stream->graph             ? CU_STREAM_CAPTURE_STATUS_NONE
              : stream->graph->is_spoilt ? CU_STREAM_CAPTURE_STATUS_INVALIDATED
                                         : CU_STREAM_CAPTURE_STATUS_ACTIVE;
    return CUDA_SUCCESS;
}

CUresult cuStreamEndCapture(CUstream stream, CUgraph *captured)
{
    ENTER();
    TRY(resolve_anywhere(&stream));
    CUgraph graph = stream->graph, *link = &captures;
    if (!graph)
        return CUDA_ERROR_ILLEGAL_STATE;
    if (graph->origin != stream)
        return spoil(graph, CUDA_ERROR_STREAM_CAPTURE_UNMATCHED);
    for (CUstream each = stream->context->legacy; each; each = each->next)
        if (each->graph == graph)
            each->graph = NULL;
    while (*link != graph)
        link = &(*link)->next_capture;
    *link = graph->next_capture;
    *captured = graph->is_spoilt ? NULL : graph;
    return graph->is_spoilt ? CUDA_ERROR_STREAM_CAPTURE_INVALIDATED : CUDA_SUCCESS;
}

/* A graph never changes, so it serves as its own executable form. */
CUresult cuGraphInstantiateWithFlags(CUgraphExec *executable, CUgraph graph,
                                     unsigned long long flags)
{
    ENTER();
    if (!graph || flags)
        return CUDA_ERROR_INVALID_VALUE;
    *executable = (CUgraphExec)graph;
    return CUDA_SUCCESS;
}

CUresult cuGraphLaunch(CUgraphExec executable, CUstream stream)
{
    ENTER();
    TRY(stream_resolve(&stream));
    if (!executable)
        return CUDA_ERROR_INVALID_VALUE;
    for (const struct work *work = ((CUgraph)executable)->works.first; work; work = work->next)
        TRY(stream_add(stream, work));
    return CUDA_SUCCESS;
}

CUresult cuGraphDestroy(CUgraph graph)
{
    ENTER();
    return graph ? CUDA_SUCCESS : CUDA_ERROR_INVALID_VALUE;
}

CUresult cuGraphExecDestroy(CUgraphExec executable)
{
    return cuGraphDestroy((CUgraph)executable);
}

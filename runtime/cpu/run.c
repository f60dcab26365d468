#include "runtime/cpu/run.h"

struct temporary {
    struct temporary *next;
    _Alignas(16) char bytes[];
};

void run_fini(struct run *run)
{
    while (run->temporaries) {
        struct temporary *next = run->temporaries->next;
        budget_free(run->temporaries);
        run->temporaries = next;
    }
}

void *run_allocate(struct run *run, int64_t size, struct error *err)
{
    struct temporary *temporary = budget_allocate(
        run->limits->budget, (int64_t)sizeof *temporary + size, ANY_BYTES, "temporaries", err);
    if (!temporary)
        return NULL;
    temporary->next = run->temporaries;
    run->temporaries = temporary;
    return temporary->bytes;
}

char *run_copy(struct run *run, const struct view *view, char *data, int64_t n_elems,
               struct error *err)
{
    int64_t size = dtype_size(view->dtype);
    struct view placed = *view;
    placed.data = data;
    char *dense = run_allocate(run, n_elems * size, err);
    for (int64_t begin = 0; dense && begin < n_elems; begin += CHUNK_ELEMS) {
        if (!launch_may_continue(run->limits, err))
            return NULL;
        view_read(&placed, begin, min_i64(begin + CHUNK_ELEMS, n_elems), dense + begin * size);
    }
    return dense;
}

bool run_copy_out(const struct run *run, const struct view *view, const char *dense,
                  int64_t n_elems, struct error *err)
{
    struct view out = *view;
    out.data = run->addresses->outs[0];
    for (int64_t begin = 0; begin < n_elems; begin += CHUNK_ELEMS) {
        if (!launch_may_continue(run->limits, err))
            return false;
        view_write(&out, begin, min_i64(begin + CHUNK_ELEMS, n_elems),
                   dense + begin * dtype_size(out.dtype));
    }
    return true;
}

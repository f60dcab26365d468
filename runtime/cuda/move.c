#include "runtime/cuda/move.h"

static void add_axes(struct grid_view *described, const struct view *view)
{
    described->data = (uintptr_t)view->data;
    for (int axis = view->shape.rank - 1; axis >= 0; axis--) {
        if (view->shape.extents[axis] <= 1)
            continue;
        struct grid_axis *added = &described->axes[described->rank++];
        *added = (struct grid_axis){ divisor_of(view->shape.extents[axis]), view->strides[axis] };
        if (view->block && axis == view->blocked_axis) {
            added->shift = __builtin_ctz(view->block);
            added->jump = view->block_stride - view->block * added->stride;
        }
    }
}

void grid_view_init(struct grid_view *described, const struct view *view)
{
    described->rank = 0;
    add_axes(described, view);
}

/* Elements that are not aligned go byte by byte. */
void move_init(struct move_args *move, const struct view *to, const struct view *from,
               int64_t n_elems)
{
    int size = dtype_size(to->dtype);
    *move = (struct move_args){ n_elems, size, from ? INT64_MAX : INT64_MIN };
    if (!view_is_aligned(to) || (from && !view_is_aligned(from))) {
        move->n_items *= size;
        move->item_bytes = move->to.rank = move->from.rank = 1;
        move->to.axes[0] = move->from.axes[0] = (struct grid_axis){ divisor_of(size), 1 };
    }
    add_axes(&move->to, to);
    if (from)
        add_axes(&move->from, from);
}

bool move_run(const struct grid_run *run, struct move_args *move, struct error *err)
{
    return move->n_items == 0 || ptx_launch(run->kernel, GRID_MOVE, blocks_for_turns(move->n_items),
                                            move, run->limits->stream, err);
}

bool move_elements(const struct grid_run *run, const struct view *to, const struct view *from,
                   int64_t n_elems, struct error *err)
{
    struct move_args move;
    move_init(&move, to, from, n_elems);
    return move_run(run, &move, err);
}

bool move_to_temporary(struct grid_run *run, struct view *view, int64_t n_elems, struct error *err)
{
    struct view from = *view;
    view_init_dense(view, from.dtype, &(struct shape){ 1, { n_elems } });
    view->data = grid_run_allocate(run, view_dense_bytes(view), err);
    return view->data && move_elements(run, view, &from, n_elems, err);
}

struct view view_of_bytes(char *data, int rank, const int64_t *extents, const int64_t *strides)
{
    struct view view;
    struct error cannot_fail;
    view_init(&view, DTYPE_UINT8, rank, extents, strides, &cannot_fail);
    view.data = data;
    return view;
}

/* TransData is a copy. The formats are the views', so all that is left is to check the attributes.
 */
#include "ops/plan/lowerings.h"

/* -1 if the option is not given. With a view, it must agree. */
static bool read_format(const struct term *option, const char *name, const struct view *view,
                        int *format, struct error *err)
{
    enum format stated = FORMAT_ND;
    *format = -1;
    if (option->kind != TERM_TEXT)
        return true;
    if (!format_parse(option->text, &stated, err))
        return false;
    *format = (int)stated;
    return !view || format_is_same(view->format, *format) ||
           fail(err, ERR_ARGUMENT, "%s is %s, but the tensor is %s", name, option->text,
                format_name(view->format));
}

bool lower_trans_data(struct builder *b, const struct primitive *primitive, struct term *args,
                      struct term *result, struct error *err)
{
    const struct view *out = b->request->has_outs ? b->request->outs : NULL;
    int from, to;
    if (!read_format(&args[1], primitive->arg_names[1], builder_view(b, args), &from, err) ||
        !read_format(&args[2], primitive->arg_names[2], out, &to, err))
        return false;
    b->stated_format = to < 0 ? FORMAT_ND : to;
    *result = args[0];
    builder_note_dtypes(b, result->dtype, DTYPE_NONE, DTYPE_NONE, result->dtype);
    return builder_load(b, result, err);
}

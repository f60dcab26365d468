/* TransData is a copy. The formats are the views', so all that is left is to check the attributes.
 */
#include "ops/plan/lower.h"

/* -1 if the attribute is not given. With a view, it must agree. */
static bool read_format(const struct builder *b, const char *name, const struct view *view,
                        int *format, struct error *err)
{
    const struct attr_value *attr = record_get_attr(b->request->record, b->request->attrs, name);
    enum format stated = FORMAT_ND;
    *format = -1;
    if (!attr || attr->kind != VALUE_TEXT)
        return true;
    if (!format_parse(attr->text, &stated, err))
        return false;
    *format = (int)stated;
    return !view || format_is_same(view->format, *format) ||
           fail(err, ERR_ARGUMENT, "%s is %s, but the tensor is %s", name, attr->text,
                format_name(view->format));
}

bool lower_trans_data(struct builder *b, const struct op *op, struct term *args,
                      struct term *result, struct error *err)
{
    (void)op;
    const struct request *request = b->request;
    int from, to;
    if (!read_format(b, "src_format", builder_view(b, args), &from, err) ||
        !read_format(b, "dst_format", request->has_out ? &request->out : NULL, &to, err))
        return false;
    b->has_stated_format = true;
    b->stated_format = to < 0 ? FORMAT_ND : to;
    *result = args[0];
    return builder_admit(b, result->dtype, DTYPE_NONE, DTYPE_NONE, result->dtype, err) &&
           builder_load(b, result, err);
}

/* The methods of proto/io.opkiln.varlink. call.h states what each owes its call. Loop thread. */
#pragma once

#include "daemon/methods/service.h"

/* Items in one reply of a listing that the caller `wants_more` of. */
enum { PAGE_ITEMS = 256 };

typedef bool method_fn(struct call *call, struct error *err);

bool methods_dispatch(struct call *call, const char *method, struct error *err);

/* The fields `cpu` and `isa`. */
void put_target(struct text *reply, struct target target);

/* run.c */
bool method_run(struct call *call, struct error *err);

/* sets.c */
bool method_prepare_set(struct call *call, struct error *err);
bool method_release_set(struct call *call, struct error *err);

/* status.c */
bool method_get_status(struct call *call, struct error *err);

/* explain.c. put_listing() writes the fields `ir` and `assembly`. */
bool method_explain(struct call *call, struct error *err);
void put_listing(struct text *reply, const struct compiled *listing);

/* image.c */
bool method_get_image(struct call *call, struct error *err);
bool method_warm(struct call *call, struct error *err);

/* cache.c */
bool method_get_cached_kernel(struct call *call, struct error *err);
bool method_list_cache(struct call *call, struct error *err);
bool method_clear_cache(struct call *call, struct error *err);

/* query.c */
bool method_list_catalogs(struct call *call, struct error *err);
bool method_list_ops(struct call *call, struct error *err);
bool method_export_ops(struct call *call, struct error *err);
bool method_check_filter(struct call *call, struct error *err);
bool method_get_op(struct call *call, struct error *err);
bool method_diff_ops(struct call *call, struct error *err);

/* select.c */
bool method_select_op(struct call *call, struct error *err);

/* change.c */
bool method_import_ops(struct call *call, struct error *err);
bool method_remove_ops(struct call *call, struct error *err);

/* backup.c */
bool method_backup(struct call *call, struct error *err);
bool method_restore(struct call *call, struct error *err);

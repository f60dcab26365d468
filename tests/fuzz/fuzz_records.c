/* A file of records goes into a real registry. What is stored must be usable by a run and by a
 * selection, and its export must import again as the same records. */
#include "registry/select/select.h"
#include "registry/store/change.h"
#include "registry/store/query.h"
#include "tests/fuzz/fuzz.h"

static struct registry *registry;
static char *path;

struct import {
    struct import_request request;
    const void *bytes;
    size_t size;
};

static bool read_file(struct import_request *request, int index, const char **name,
                      struct text *contents, struct error *err)
{
    (void)index;
    const struct import *import = CONTAINER_OF(request, struct import, request);
    *name = "input";
    text_add_bytes(contents, import->bytes, import->size);
    return !contents->failed || fail_memory(err);
}

static bool import_bytes(const void *bytes, size_t size, bool skip_invalid,
                         struct import_counts *counts, struct error *err)
{
    struct import import = {
        { .catalog = "fuzz", .skip_invalid = skip_invalid, .n_files = 1, .read_file = read_file },
        bytes,
        size
    };
    return registry_import(registry, &import.request, counts, err);
}

/* With as many inputs as the record has, so that its rows are tried. */
static void select_row(const char *definition)
{
    static struct described inputs[MAX_SELECT_INPUTS];
    AUTO_JSON cJSON *record = cJSON_Parse(definition);
    REQUIRE(record, "a stored record is not JSON: %s", definition);
    struct select_call call = { cJSON_GetArraySize(tree_get(record, "inputs")), inputs };
    for (int i = 0; i < call.n_inputs; i++)
        inputs[i] = (struct described){ "float16", NULL, true, { 4, { 2, 32, 3, 16 } } };
    struct selection selection;
    struct error err = { 0 };
    if (selection_init(&selection, definition, &call, &err)) {
        for (int i = 0; i < selection.n_candidates; i++)
            if (&selection.candidates[i] != selection.chosen)
                candidate_explain(&selection, &selection.candidates[i], &err);
    } else {
        fuzz_refused(&err);
    }
    selection_fini(&selection);
}

/* As JSON Lines. */
static void list(enum listed_form form, struct text *lines)
{
    struct filter filter = { "fuzz", .dynamic_shape = WANT_EITHER, .runnable = WANT_EITHER };
    struct error err;
    struct listing *listing = listing_new(path, DAEMONS_OWN_USER, &filter, form, &err);
    REQUIRE(listing, "%s", err.message);
    for (const char *json = ""; json;) {
        REQUIRE(listing_next(listing, &json, &err), "%s", err.message);
        if (json && form == LIST_CANONICAL)
            select_row(json);
        if (json)
            text_printf(lines, "%s\n", json);
    }
    listing_free(listing);
    REQUIRE(fuzz_is_utf8(text_string(lines)), "a stored record is not UTF-8");
}

static void remove_all(void)
{
    int64_t n_removed;
    struct error err;
    REQUIRE(registry_remove(registry, "fuzz", NULL, 0, &n_removed, &err), "%s", err.message);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct error err = { 0 };
    if (!registry) {
        path = fuzz_path("registry.db");
        registry = registry_open(path, &(bool){ false }, &err);
        REQUIRE(registry, "%s", err.message);
    }
    struct import_counts counts;
    if (!import_bytes(data, size, true, &counts, &err)) {
        fuzz_refused(&err);
        return 0;
    }
    if (counts.added == 0)
        return 0;

    AUTO_TEXT struct text stored = { 0 };
    AUTO_TEXT struct text exported = { 0 };
    AUTO_TEXT struct text again = { 0 };
    list(LIST_CANONICAL, &stored);
    list(LIST_ORIGINAL, &exported);
    remove_all();
    REQUIRE(import_bytes(exported.data, exported.size, false, &counts, &err),
            "the export cannot be imported: %s\n%s", err.message, exported.data);
    list(LIST_CANONICAL, &again);
    remove_all();
    REQUIRE(strcmp(text_string(&stored), text_string(&again)) == 0, "%scame back as\n%s",
            stored.data, again.data);
    fuzz_accepted();
    return 0;
}

/* An ops-info operator as a TBERegOp object. Values stay text, for canonical.c to convert. */
#include "registry/read/reader.h"

#include "registry/read/fields.h"
#include "registry/read/spelling.h"

#include <ctype.h>
#include <stdio.h>

/* Any other setting is kept under its own name, such as "opFile.value". */
static const char *const counterparts[][2] = {
    { "op.pattern", "op_pattern" },
    { "dynamicFormat.flag", "is_dynamic_format" },
    { "dynamicShapeSupport.flag", "dynamic_shape" },
    { "dynamicRankSupport.flag", "dynamic_rank_support" },
    { "dynamicCompileStatic.flag", "dynamic_compile_static" },
    { "needCheckSupport.flag", "need_check_supported" },
    { "async.flag", "async_flag" },
    { "partial.flag", "partial_flag" },
    { "compute.cost", "compute_cost" },
    { "binfile.name", "binfile_name" },
    { "opInterface.value", "kernel_name" },
};

/* Adds the settings of every section so named, and counts those. */
static bool merge_sections(cJSON *into, cJSON *sections, const char *name, bool is_exact,
                           int *n_found, struct error *err)
{
    for (cJSON *section = sections->child, *next; section; section = next) {
        next = section->next;
        if (is_exact ? strcmp(section->string, name) != 0 : !same_key(section->string, name))
            continue;
        while (section->child) {
            cJSON *setting = cJSON_DetachItemViaPointer(section, section->child);
            if (!tree_add(into, NULL, setting, err)) /* it keeps its key */
                return false;
        }
        cJSON_Delete(cJSON_DetachItemViaPointer(sections, section));
        ++*n_found;
    }
    return true;
}

/* Sets `taken` to the section's settings, which leave `sections`, or to NULL if there is none. */
static bool take_section(cJSON *sections, const char *name, cJSON **taken, struct error *err)
{
    AUTO_JSON cJSON *settings = cJSON_CreateObject();
    int n_found = 0;
    if (!settings)
        return fail_memory(err);
    /* `n` and `N` are different attributes, so a section with the exact name is taken alone. */
    bool is_exact = strncmp(name, "attr_", 5) == 0 && tree_get(sections, name);
    if (!merge_sections(settings, sections, name, is_exact, &n_found, err))
        return false;
    *taken = n_found ? take(settings) : NULL;
    return true;
}

static bool add_operands(cJSON *record, const char *key, const char *prefix, cJSON *sections,
                         struct flaw *flaw)
{
    cJSON *operands = tree_add(record, key, cJSON_CreateArray(), &flaw->err);
    char name[32];
    for (int i = 0; operands; i++) {
        cJSON *operand = NULL;
        snprintf(name, sizeof name, "%s%d", prefix, i);
        if (!take_section(sections, name, &operand, &flaw->err))
            return false;
        if (!operand)
            break;
        if (!tree_add(operands, NULL, operand, &flaw->err) ||
            !tree_add(operand, "index", cJSON_CreateNumber(i), &flaw->err))
            return false;
    }
    /* MindSpore stops at a gap, and would silently lose what follows it. */
    const cJSON *section;
    cJSON_ArrayForEach (section, sections)
        if (operands && strncasecmp(section->string, prefix, strlen(prefix)) == 0 &&
            isdigit((unsigned char)section->string[strlen(prefix)]))
            return fail_field(flaw, section->string, "there is no %s before it", name);
    return operands != NULL;
}

static void strip_brackets(cJSON *value)
{
    if (!cJSON_IsString(value))
        return;
    char *text = trim(value->valuestring);
    size_t length = strlen(text);
    if (length >= 2 && text[0] == '[' && text[length - 1] == ']') {
        memmove(text, text + 1, length - 2);
        text[length - 2] = '\0';
    }
}

static bool add_attr(cJSON *attrs, const char *name, cJSON *sections, struct flaw *flaw)
{
    char section[MAX_NAME_BYTES + 8];
    snprintf(section, sizeof section, "attr_%s", name);
    cJSON *attr = NULL;
    if (!take_section(sections, section, &attr, &flaw->err))
        return false;
    if (!attr)
        return fail_field(flaw, "attr.list", "it names %.64s, but there is no %.72s", name,
                          section);
    strip_brackets(find_spelt(attr, "default_value"));
    return tree_add(attrs, NULL, attr, &flaw->err) &&
           tree_add(attr, "name", cJSON_CreateString(name), &flaw->err) &&
           (find_spelt(attr, "value") ||
            tree_add(attr, "value", cJSON_CreateString("all"), &flaw->err));
}

static bool add_attrs(cJSON *record, cJSON *sections, struct flaw *flaw)
{
    cJSON *section = find_spelt(sections, "attr");
    AUTO_JSON cJSON *list = cJSON_DetachItemViaPointer(section, find_spelt(section, "list"));
    if (list && !cJSON_IsString(list))
        return fail_field(flaw, "attr.list", "it must be names with commas between them");
    cJSON *attrs = tree_add(record, "attr", cJSON_CreateArray(), &flaw->err);
    for (char *rest = list ? list->valuestring : NULL; attrs && rest;) {
        const char *name = trim(strsep(&rest, ","));
        if (*name && !add_attr(attrs, name, sections, flaw))
            return false;
    }
    return attrs != NULL;
}

static bool add_setting(cJSON *record, const char *section, const cJSON *setting, struct error *err)
{
    AUTO_TEXT struct text name = { 0 };
    text_printf(&name, "%s.%s", section, setting->string);
    if (name.failed)
        return fail_memory(err);
    const char *key = name.data;
    for (int i = 0; i < COUNT_OF(counterparts); i++)
        if (same_key(name.data, counterparts[i][0]))
            key = counterparts[i][1];
    bool is_null = !*tree_text(setting) || strcasecmp(tree_text(setting), "Null") == 0;
    return (is_null && strcmp(key, "kernel_name") == 0) ||
           tree_add(record, key, cJSON_Duplicate(setting, true), err);
}

static bool check_sections(const cJSON *sections, struct flaw *flaw)
{
    const cJSON *section;
    int n_keys = 0;
    cJSON_ArrayForEach (section, sections) {
        if (!cJSON_IsObject(section))
            return fail_field(flaw, section->string, "a section of ops-info must be an object");
        if (strlen(section->string) > MAX_NAME_BYTES)
            return fail_field(flaw, section->string, "a name has at most %d bytes", MAX_NAME_BYTES);
        n_keys += (int)max_i64(1, cJSON_GetArraySize(section));
    }
    return n_keys <= MAX_OPS_INFO_KEYS ||
           fail(&flaw->err, ERR_LIMIT, "the operator has more than %d keys", MAX_OPS_INFO_KEYS);
}

static bool convert(cJSON *record, const char *op_name, cJSON *sections, struct flaw *flaw)
{
    struct error *err = &flaw->err;
    if (!check_sections(sections, flaw) ||
        !tree_add(record, "op_name", cJSON_CreateString(op_name), err) ||
        !add_operands(record, "inputs", "input", sections, flaw) ||
        !add_operands(record, "outputs", "output", sections, flaw) ||
        !add_attrs(record, sections, flaw))
        return false;
    const cJSON *section, *setting;
    cJSON_ArrayForEach (section, sections)
        cJSON_ArrayForEach (setting, section)
            if (!add_setting(record, section->string, setting, err))
                return false;
    return tree_get(record, "kernel_name") ||
           tree_add(record, "kernel_name", cJSON_CreateString(name_in_snake_case(op_name).chars),
                    err);
}

bool read_ops_info(struct reader *reader, int line, const char *op_name, cJSON *sections,
                   struct error *err)
{
    AUTO_JSON cJSON *record = cJSON_CreateObject();
    struct flaw flaw = { .field = "" };
    return convert(record, op_name, sections, &flaw)
               ? reader->on_record(reader, line, record, NULL, err)
               : reader->on_flaw(reader, line, &flaw, err);
}

#include "registry/read/fields.h"

#include "base/scalar.h"
#include "registry/read/spelling.h"
#include "json/write.h"

#include <limits.h>
#include <string.h>

#define WORDS(...)                                                                                 \
    .words = (const char *const[])                                                                 \
    {                                                                                              \
        __VA_ARGS__, NULL                                                                          \
    }

const struct field record_fields[] = {
    { "op_name", FIELD_TEXT, .is_required = true },
    { "imply_type", FIELD_TEXT, WORDS("TBE", "AiCPU", "CPU", "GPU", "AKG") },
    { "processor", FIELD_TEXT, WORDS("AiCore", "CUDA", "CPU") },
    { "op_pattern", FIELD_TEXT, WORDS("broadcast", "formatAgnostic", "reduce", "dynamicFormat") },
    { "dynamic_shape", FIELD_FLAG, "dynamicShapeSupport" },
    { "dynamic_compile_static", FIELD_FLAG },
    { "dynamic_rank_support", FIELD_FLAG },
    { "is_dynamic_format", FIELD_FLAG, "dynamicFormat" },
    { "need_check_supported", FIELD_FLAG, "needCheckSupport" },
    { "reshape_type", FIELD_TEXT },
    { "unknown_shape_formats", FIELD_LISTS },
    { "input_to_attr_index", FIELD_INTEGERS },
    { "real_input_index", FIELD_INTEGERS },
    { "kernel_name", FIELD_TEXT, "kernel" },
    { "binfile_name", FIELD_TEXT, "binfile" },
    { "compute_cost", FIELD_INTEGER, .fallback = 10 },
    { "async_flag", FIELD_FLAG },
    { "partial_flag", FIELD_FLAG },
    { "fusion_type", FIELD_TEXT },
    { "compute", FIELD_TEXT },
    { "inputs", FIELD_TABLE },
    { "outputs", FIELD_TABLE },
    { "attr", FIELD_TABLE },
    { "dtype_format", FIELD_TABLE },
    { 0 },
};

const struct field operand_fields[] = {
    { "index", FIELD_INTEGER, .is_required = true },
    { "name", FIELD_TEXT, .is_required = true },
    { "param_type", FIELD_TEXT, WORDS("required", "optional", "dynamic"), .is_closed = true },
    { "need_compile", FIELD_FLAG },
    { "shape", FIELD_TEXT, WORDS("all") },
    { "reshape_type", FIELD_TEXT },
    { "value_depend", FIELD_TEXT, WORDS("ignored", "optional", "required"), .is_closed = true },
    { 0 },
};

const struct field attr_fields[] = {
    { "name", FIELD_TEXT, .is_required = true },
    { "type", FIELD_TEXT, "value_type",
      WORDS("int", "float", "bool", "str", "type", "listInt", "listFloat", "listStr", "listBool",
            "listListInt", "listUInt64") },
    { "param_type", FIELD_TEXT, WORDS("required", "optional"), .is_closed = true },
    { "value", FIELD_TEXT, WORDS("all") },
    { "default_value", FIELD_TEXT },
    { 0 },
};

const struct field *field_find(const struct field *fields, const char *key)
{
    for (; fields->key; fields++)
        if (same_key(key, fields->key) || (fields->alias && same_key(key, fields->alias)))
            return fields;
    return NULL;
}

cJSON *find_spelt(const cJSON *object, const char *key)
{
    cJSON *member;
    cJSON_ArrayForEach (member, object)
        if (same_key(member->string, key))
            break;
    return member;
}

static bool is_integer(const cJSON *value)
{
    return cJSON_IsNumber(value) && value->valuedouble == value->valueint &&
           value->valueint > INT_MIN;
}

/* Each of these three makes the canonical value, or returns NULL with `err` set. */

static cJSON *made(cJSON *value, struct error *err)
{
    if (!value)
        (void)fail_memory(err);
    return value;
}

static cJSON *to_flag(cJSON *value, struct error *err)
{
    static const char *const words[] = { "false", "true", "0", "1", "no", "yes", "off", "on" };
    if (cJSON_IsBool(value) || (is_integer(value) && value->valueint >> 1 == 0))
        return made(cJSON_CreateBool(cJSON_IsTrue(value) || value->valueint), err);
    for (int i = 0; cJSON_IsString(value) && i < COUNT_OF(words); i++)
        if (strcasecmp(trim(value->valuestring), words[i]) == 0)
            return made(cJSON_CreateBool(i % 2), err);
    error_set(err, ERR_ARGUMENT, "it must be true or false");
    return NULL;
}

static cJSON *to_integer(cJSON *value, struct error *err)
{
    struct scalar scalar;
    if (is_integer(value))
        return made(cJSON_CreateNumber(value->valueint), err);
    if (cJSON_IsString(value) && scalar_parse(trim(value->valuestring), &scalar, err) &&
        scalar.kind == KIND_INTEGER && scalar.integer > INT_MIN && scalar.integer <= INT_MAX)
        return made(cJSON_CreateNumber((int)scalar.integer), err);
    error_set(err, ERR_ARGUMENT, "it must be an integer of at most 31 bits");
    return NULL;
}

static cJSON *to_text(const struct field *field, cJSON *value, struct error *err)
{
    if (!cJSON_IsString(value)) {
        /* MindSpore's TBERegOp wants an attribute's values as strings, but people write numbers. */
        bool is_plain = cJSON_IsNumber(value) || cJSON_IsBool(value);
        if (!is_plain || !strstr(field->key, "value")) {
            error_set(err, ERR_ARGUMENT, "it must be a string");
            return NULL;
        }
        AUTO_TEXT struct text printed = { 0 };
        json_put_tree(&printed, NULL, value);
        return made(printed.failed ? NULL : cJSON_CreateString(printed.data), err);
    }
    /* An error in an expression points at a column of the text as it was written. */
    bool is_verbatim = strcmp(field->key, "compute") == 0;
    const char *text = is_verbatim ? value->valuestring : trim(value->valuestring);
    for (const char *const *word = field->words; word && *word; word++)
        if (strcasecmp(text, *word) == 0)
            return made(cJSON_CreateString(*word), err);
    if (!field->is_closed || !*text)
        return made(cJSON_CreateString(text), err);
    error_set(err, ERR_ARGUMENT, "'%.64s' is not one of ", text);
    for (int i = 0; field->words && field->words[i]; i++)
        error_append_item(err, i, field->words[i]);
    return NULL;
}

static bool check_array(const struct field *field, const cJSON *array, struct error *err)
{
    const cJSON *item;
    if (!cJSON_IsArray(array))
        return fail(err, ERR_ARGUMENT, "it must be an array");
    cJSON_ArrayForEach (item, array)
        if (field->type == FIELD_INTEGERS && (!is_integer(item) || item->valueint < 0))
            return fail(err, ERR_ARGUMENT, "it must hold positions of inputs, counted from 0");
    return true;
}

/* Puts the canonical member in the place of `member`, and returns it. NULL on failure. */
static cJSON *normalize(const struct field *field, cJSON *object, cJSON *member, struct error *err)
{
    cJSON *value = member;
    if (field->type == FIELD_TEXT)
        value = to_text(field, member, err);
    else if (field->type == FIELD_FLAG)
        value = to_flag(member, err);
    else if (field->type == FIELD_INTEGER)
        value = to_integer(member, err);
    else if (!check_array(field, member, err))
        value = NULL;
    if (!value)
        return NULL;
    if (value != member)
        cJSON_ReplaceItemViaPointer(object, member, value);
    if (!(value->type & cJSON_StringIsConst))
        cJSON_free(value->string);
    value->string = (char *)field->key;
    value->type |= cJSON_StringIsConst;
    return value;
}

static bool is_unset(const struct field *field, const cJSON *member)
{
    return cJSON_IsNull(member) ||
           (field->type != FIELD_TEXT && cJSON_IsString(member) && !*member->valuestring);
}

bool fields_normalize(const struct field *fields, cJSON *object, struct flaw *flaw)
{
    const cJSON *found[COUNT_OF(record_fields)] = { 0 }; /* which is the longest table */
    for (cJSON *member = object->child, *next; member; member = next) {
        next = member->next;
        const struct field *field = field_find(fields, member->string);
        if (!field)
            continue;
        if (is_unset(field, member)) {
            cJSON_Delete(cJSON_DetachItemViaPointer(object, member));
            continue;
        }
        cJSON *value = normalize(field, object, member, &flaw->err);
        if (!value) {
            flaw_set_field(flaw, "%s", member->string);
            return false;
        }
        const cJSON **earlier = &found[field - fields];
        if (!*earlier)
            *earlier = value;
        else if (field->type != FIELD_TABLE && cJSON_Compare(*earlier, value, true))
            cJSON_Delete(cJSON_DetachItemViaPointer(object, value));
        else
            return fail_field(flaw, field->key, "it is given twice");
    }
    for (const struct field *field = fields; field->key; field++) {
        const cJSON *value = found[field - fields];
        if (field->is_required && (!value || (field->type == FIELD_TEXT && !*tree_text(value))))
            return fail_field(flaw, field->key, value ? "it is blank" : "it is missing");
    }
    return true;
}

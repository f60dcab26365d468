/* Most changes to the bytes of JSON only break its syntax. So three in four change one line's tree
 * instead, and reach the code behind the parser. */
#include "tests/fuzz/fuzz.h"

#include <cjson/cJSON.h>

static const char *const edges[] = {
    "null",
    "true",
    "false",
    "[]",
    "{}",
    "\"\"",
    "0",
    "1",
    "-1",
    "-2",
    "2",
    "3",
    "7",
    "16",
    "17",
    "0.5",
    "4095",
    "4096",
    "65537",
    "2147483647",
    "2147483648",
    "-2147483649",
    "4294967296",
    "9007199254740991",
    "-9007199254740991",
    "1e19",
    "1e308",
    "\"bool\"",
    "\"uint8\"",
    "\"int64\"",
    "\"bfloat16\"",
    "\"float64\"",
    "\"NCHW\"",
    "\"NHWC\"",
    "\"NC1HWC0\"",
    "\"FRACTAL_Z\"",
    "\"FRACTAL_NZ\"",
    "\"C1HWNCoC0\"",
    "\"NDC1HWC0\"",
    "\"MaskedFill\"",
    "\"MaskedSelect\"",
    "\"NonZero\"",
    "\"PackBits\"",
    "\"UnpackBits\"",
    "\"CompareScalar\"",
    "\"Select\"",
    "\"reduce\"",
    "\"dynamic\"",
    "\"optional\"",
    "\"nan\"",
    "\"-9223372036854775808\"",
};

struct place {
    cJSON *parent;
    cJSON *item;
};

/* Any item below `parent`, each as likely. `n_seen` counts those passed so far. */
static void choose(cJSON *parent, struct place *place, int *n_seen, unsigned *seed)
{
    for (cJSON *item = parent->child; item; item = item->next) {
        if (rand_r(seed) % ++*n_seen == 0)
            *place = (struct place){ parent, item };
        choose(item, place, n_seen, seed);
    }
}

static struct place any_place(cJSON *tree, unsigned *seed)
{
    struct place place = { 0 };
    choose(tree, &place, &(int){ 0 }, seed);
    return place;
}

static void mutate_string(char **string)
{
    char chars[256];
    size_t size = strnlen(*string, sizeof chars - 1);
    memcpy(chars, *string, size);
    size = LLVMFuzzerMutate((uint8_t *)chars, size, sizeof chars - 1);
    free(*string);
    *string = strndup(chars, size);
}

static void replace(struct place place, cJSON *item)
{
    free(item->string);
    item->string = take(place.item->string);
    cJSON_ReplaceItemViaPointer(place.parent, place.item, item);
}

static void mutate_tree(cJSON *tree, unsigned *seed)
{
    struct place place = any_place(tree, seed);
    const cJSON *other = any_place(tree, seed).item;
    int way = rand_r(seed) % 8;
    if (!place.item || !other)
        return;
    if (way == 0) {
        cJSON_Delete(cJSON_DetachItemViaPointer(place.parent, place.item));
    } else if (way == 1) { /* a copy of some item, with its key, beside this one */
        bool is_keyed = place.item->string && other->string;
        cJSON_AddItemToArray(place.parent, cJSON_Duplicate(is_keyed ? other : place.item, true));
    } else if (way == 2) {
        replace(place, cJSON_Duplicate(other, true));
    } else if (way == 3 && place.item->string) {
        mutate_string(&place.item->string);
    } else if (way <= 5 && cJSON_IsString(place.item)) {
        mutate_string(&place.item->valuestring);
    } else {
        replace(place, cJSON_Parse(edges[rand_r(seed) % COUNT_OF(edges)]));
    }
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t max_size, unsigned seed)
{
    char *text = (char *)data, *at = text + (size ? rand_r(&seed) % size : 0);
    char *begin = memrchr(text, '\n', (size_t)(at - text));
    char *end = memchr(at, '\n', (size_t)(text + size - at));
    begin = begin ? begin + 1 : text;
    end = end ? end : text + size;
    cJSON *tree = rand_r(&seed) % 4 ? cJSON_ParseWithLength(begin, (size_t)(end - begin)) : NULL;
    if (!tree)
        return LLVMFuzzerMutate(data, size, max_size);

    mutate_tree(tree, &seed);
    AUTO_FREE char *line = cJSON_PrintUnformatted(tree);
    cJSON_Delete(tree);
    size_t length = strlen(line), new_size = size - (size_t)(end - begin) + length;
    if (new_size > max_size)
        return LLVMFuzzerMutate(data, size, max_size);
    memmove(begin + length, end, (size_t)(text + size - end));
    memcpy(begin, line, length); /* NOLINT(bugprone-not-null-terminated-result) */
    return new_size;
}

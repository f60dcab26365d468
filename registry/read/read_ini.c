/* Ops-info INI: an `[Operator]` line, then `section.key=value` lines. */
#include "registry/read/reader.h"

#include "registry/read/spelling.h"

#include <ctype.h>

/* The operator being read. After its first flaw, the rest of its lines are passed over. */
struct entry {
    const char *op_name;
    int line;
    cJSON *sections;
    int n_keys;
    size_t n_bytes;
    bool is_bad;
};

/* A comment after a value needs a blank before it, since a default value may hold # or ;. Nothing
 * inside quotes is a comment. */
static char *strip_comment(char *line)
{
    char *value = line + strcspn(line, "=:");
    value += strspn(value, "=: \t");
    char *closing = *value == '"' || *value == '\'' ? strchr(value + 1, *value) : NULL;
    for (char *at = line; *at; at++) {
        if (at == value && closing)
            at = closing;
        bool opens =
            *at == '#' || *at == ';' || strncmp(at, "//", 2) == 0 || strncmp(at, "```", 3) == 0;
        if (opens && (at == line || isspace((unsigned char)at[-1]))) {
            *at = '\0';
            break;
        }
    }
    return trim(line);
}

static char *unquote(char *value)
{
    size_t length = strlen(trim(value));
    if (length < 2 || !strchr("\"'", *value) || strchr(value + 1, *value) != value + length - 1)
        return value;
    value[length - 1] = '\0';
    return value + 1;
}

static bool add_setting(struct entry *entry, char *line, struct flaw *flaw)
{
    entry->n_bytes += strlen(line);
    if (++entry->n_keys > MAX_OPS_INFO_KEYS || entry->n_bytes > MAX_RECORD_BYTES)
        return fail(&flaw->err, ERR_LIMIT, "the operator has more than %d keys or %d bytes",
                    MAX_OPS_INFO_KEYS, MAX_RECORD_BYTES);
    char *value = line + strcspn(line, "=:");
    if (!*value)
        return fail(&flaw->err, ERR_ARGUMENT, "expected section.key=value, and found '%.40s'",
                    line);
    *value = '\0';
    value = unquote(value + 1);
    flaw_set_field(flaw, "%s", trim(line));

    char *key = strchr(line, '.');
    if (!key || key == line || !key[1] || strchr(key + 1, '.'))
        return fail(&flaw->err, ERR_ARGUMENT, "a key is two names and a dot, as in input0.dtype");
    *key++ = '\0';
    cJSON *section = tree_get(entry->sections, trim(line));
    if (!section)
        section = tree_add(entry->sections, line, cJSON_CreateObject(), &flaw->err);
    const cJSON *earlier = tree_get(section, trim(key));
    if (earlier)
        return strcmp(tree_text(earlier), value) == 0 ||
               fail(&flaw->err, ERR_ARGUMENT, "it is given twice, with different values");
    return section && tree_add(section, key, cJSON_CreateString(value), &flaw->err);
}

static bool begin_entry(struct entry *entry, char *header, int line, struct flaw *flaw)
{
    *entry = (struct entry){ .line = line, .sections = cJSON_CreateObject() };
    char *last = header + strlen(header) - 1;
    if (*last != ']')
        return fail(&flaw->err, ERR_ARGUMENT, "expected [Operator], and found '%.40s'", header);
    *last = '\0';
    entry->op_name = trim(header + 1);
    return entry->sections || fail_memory(&flaw->err);
}

static bool end_entry(struct reader *reader, struct entry *entry, struct error *err)
{
    AUTO_JSON cJSON *sections = take(entry->sections);
    return !sections || entry->is_bad ||
           read_ops_info(reader, entry->line, entry->op_name, sections, err);
}

bool read_ini(struct reader *reader, char *text, struct error *err)
{
    struct entry entry = { 0 };
    const char *first = skip_blanks(text);
    bool ok = true;
    for (int number = 1; ok && text; number++) {
        char *line = strsep(&text, "\n");
        if (text && text <= first)
            continue;
        line = strip_comment(line < first ? line + (first - line) : line);
        struct flaw flaw = { .field = "" };
        if (*line == '[') {
            ok = end_entry(reader, &entry, err);
            if (!ok || begin_entry(&entry, line, number, &flaw))
                continue;
        } else if (!*line || entry.is_bad || add_setting(&entry, line, &flaw)) {
            continue;
        }
        entry.is_bad = true;
        ok = reader->on_flaw(reader, number, &flaw, err);
    }
    entry.is_bad |= !ok;
    return end_entry(reader, &entry, err) && ok;
}

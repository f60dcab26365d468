/* JSON Lines, objects, arrays of them, ops-info JSON and msopgen's file.
 *
 * This finds where each record ends and cJSON parses it. On the way it drops the comments and
 * trailing commas that editors allow, and refuses what cJSON would take and export could not give
 * back as JSON. */
#include "registry/read/reader.h"

#include "registry/read/spelling.h"
#include "json/exact.h"

#include <ctype.h>

struct scanner {
    struct reader *reader;
    const char *text;
    const char *at;
    const char *counted; /* `line` is the line of this place */
    int line;
    int64_t n_rereadable; /* bytes that may yet be scanned again, after broken records */
    struct text value;    /* the last one scanned, without blanks */
    const char *key;      /* the last one in that value, at its quote; or NULL */
    /* The first thing in that value that cJSON would misread. The value's end is still found, so
     * that only its record is lost. */
    struct misread {
        const char *at; /* NULL if there is none */
        const char *key;
        const char *what;
    } misread;
    bool has_long_number; /* which some releases of cJSON refuse */
};

static void begin_value(struct scanner *s)
{
    text_set_size(&s->value, 0);
    s->key = s->misread.at = NULL;
    s->has_long_number = false;
}

static void note_misread(struct scanner *s, const char *at, const char *what)
{
    if (!s->misread.at)
        s->misread = (struct misread){ at, s->key, what };
}

/* How much of the line to quote from `at`. */
static int excerpt_length(const char *at)
{
    int length = 0;
    while (length < 24 && at[length] && at[length] != '\n')
        length++;
    return length;
}

static int line_of(struct scanner *s, const char *at)
{
    for (; s->counted < at; s->counted++)
        s->line += *s->counted == '\n';
    while (s->counted > at)
        s->line -= *--s->counted == '\n';
    return s->line;
}

static const char *skip_digits(const char *at)
{
    if (!isdigit((unsigned char)*at))
        return NULL;
    return at + strspn(at, "0123456789");
}

/* Past a number, true, false or null; NULL if there is none. */
static const char *skip_literal(const char *at)
{
    static const char *const words[] = { "true", "false", "null" };
    for (int i = 0; i < COUNT_OF(words); i++)
        if (strncmp(at, words[i], strlen(words[i])) == 0)
            return at + strlen(words[i]);
    at += *at == '-';
    at = *at == '0' ? at + 1 : skip_digits(at);
    if (at && *at == '.')
        at = skip_digits(at + 1);
    if (at && (*at == 'e' || *at == 'E'))
        at = skip_digits(at + 1 + (at[1] == '+' || at[1] == '-'));
    return at;
}

static bool fail_expecting(const struct scanner *s, const char *expected, struct error *err)
{
    if (!*s->at)
        return fail(err, ERR_ARGUMENT, "broken JSON: the file ends where %s should be", expected);
    return fail(err, ERR_ARGUMENT, "broken JSON: expected %s, and found '%.*s'", expected,
                excerpt_length(s->at), s->at);
}

/* Copies the token that ends at `end`, and moves to the next. */
static void take_token(struct scanner *s, const char *end)
{
    if (s->value.size <= MAX_RECORD_BYTES)
        text_add_bytes(&s->value, s->at, (size_t)min_i64(end - s->at, MAX_RECORD_BYTES + 1));
    s->at = skip_blanks(end);
}

static bool scan_string(struct scanner *s, struct error *err)
{
    if (*s->at != '"')
        return fail_expecting(s, "a name in double quotes", err);
    const char *end = s->at + 1;
    while (*end != '"') {
        if ((unsigned char)*end < ' ')
            return fail(err, ERR_ARGUMENT, "broken JSON: a string %s",
                        *end && *end != '\n' ? "holds a control character" : "is not closed");
        if (*end != '\\') {
            end++;
            continue;
        }
        const char *wrong = json_skip_escape(&end);
        if (wrong)
            note_misread(s, end - 1, wrong);
    }
    take_token(s, end + 1);
    return true;
}

static bool scan_key(struct scanner *s, struct error *err)
{
    s->key = s->at;
    if (!scan_string(s, err))
        return false;
    if (*s->at != ':')
        return fail_expecting(s, "':'", err);
    take_token(s, s->at + 1);
    return true;
}

/* Moves past the comma after an item, if there is one; otherwise the list must end here. */
static bool scan_separator(struct scanner *s, char closer, struct error *err)
{
    if (*s->at == ',')
        s->at = skip_blanks(s->at + 1);
    else if (*s->at != closer)
        return fail_expecting(s, closer == '}' ? "',' or '}'" : "',' or ']'", err);
    return true;
}

static bool scan_value(struct scanner *s, int depth, struct error *err)
{
    if (*s->at == '"')
        return scan_string(s, err);
    if (*s->at != '{' && *s->at != '[') {
        const char *end = skip_literal(s->at);
        if (!end)
            return fail_expecting(s, "a value", err);
        s->has_long_number |= end - s->at > MAX_NUMBER_CHARS;
        take_token(s, end);
        return true;
    }
    if (depth == MAX_RECORD_DEPTH)
        return fail(err, ERR_LIMIT, "the record nests deeper than %d", MAX_RECORD_DEPTH);
    char closer = *s->at == '{' ? '}' : ']';
    take_token(s, s->at + 1);
    while (*s->at != closer) {
        if ((closer == '}' && !scan_key(s, err)) || !scan_value(s, depth + 1, err) ||
            !scan_separator(s, closer, err))
            return false;
        if (*s->at != closer && s->value.size <= MAX_RECORD_BYTES)
            text_add(&s->value, ",");
    }
    take_token(s, s->at + 1);
    return true;
}

/* Parses what has been scanned. */
static cJSON *parse(const struct scanner *s, struct error *err)
{
    const struct misread *misread = &s->misread;
    cJSON *json = NULL;
    if (misread->at) {
        error_set(err, ERR_ARGUMENT, "a string holds %s, at '%.*s'", misread->what,
                  excerpt_length(misread->at), misread->at);
        if (misread->key)
            error_append(err, " under the key %.*s\"",
                         (int)min_i64((int64_t)strcspn(misread->key + 1, "\"") + 1, 64),
                         misread->key);
    } else if (s->value.size > MAX_RECORD_BYTES) {
        error_set(err, ERR_LIMIT, "the record has more than %d bytes", MAX_RECORD_BYTES);
    } else {
        json = s->value.failed ? NULL : json_parse_exactly(text_string(&s->value));
        if (!json && s->has_long_number)
            error_set(err, ERR_LIMIT, "a number has more than %d characters", MAX_NUMBER_CHARS);
        else if (!json)
            (void)fail_memory(err);
    }
    return json;
}

/* Likewise, but NULL unless it is an object. */
static cJSON *parse_scanned(const struct scanner *s, struct error *err)
{
    if (s->value.failed || *text_string(&s->value) == '{')
        return parse(s, err);
    error_set(err, ERR_ARGUMENT, "expected an object, and found %.24s", text_string(&s->value));
    return NULL;
}

/* The next line that opens an object no further in than the one at `start`, or the end. */
static const char *find_next_record(const struct scanner *s, const char *start)
{
    size_t column = 0;
    while (start - column > s->text && start[-1 - (ptrdiff_t)column] != '\n')
        column++;
    const char *line = strchrnul(start, '\n');
    for (; *line; line = strchrnul(line + 1, '\n')) {
        size_t indent = strspn(line + 1, " \t");
        if (indent <= column && line[1 + indent] == '{')
            return line + 1 + indent;
    }
    return line;
}

/* Reports a broken record and moves to the next. A record that was cut short is noticed only inside
 * the next one, so the scanner may have to go back. */
static bool skip_broken(struct scanner *s, const char *start, bool is_in_array,
                        const struct flaw *flaw, struct error *err)
{
    const char *next = find_next_record(s, start);
    int line = line_of(s, s->at < next ? s->at : start);
    s->n_rereadable -= max_i64(0, s->at - next);
    if (strncmp(s->at, "/*", 2) == 0)
        return fail_at(err, line_of(s, s->at), "a comment is not closed");
    if ((is_in_array && !*next) || s->n_rereadable < 0)
        return fail_at(err, line, "%s", flaw->err.message);
    s->at = next;
    return s->reader->on_flaw(s->reader, line, flaw, err);
}

/* Sets `is_whole` unless the record's end could not be found. */
static bool read_record(struct scanner *s, bool is_in_array, bool *is_whole, struct error *err)
{
    const char *start = s->at;
    struct flaw flaw = { .field = "" };
    begin_value(s);
    *is_whole = scan_value(s, 0, &flaw.err);
    if (!*is_whole)
        return skip_broken(s, start, is_in_array, &flaw, err);
    AUTO_JSON cJSON *record = parse_scanned(s, &flaw.err);
    int line = line_of(s, s->misread.at ?: start);
    if (record && is_msopgen(record))
        return read_msopgen(s->reader, line, record, err);
    return record ? s->reader->on_record(s->reader, line, record, s->value.data, err)
                  : s->reader->on_flaw(s->reader, line, &flaw, err);
}

static bool fail_here(struct scanner *s, struct error *err)
{
    error_prefix(err, "%d: ", line_of(s, s->at));
    return false;
}

static bool read_array(struct scanner *s, struct error *err)
{
    for (s->at = skip_blanks(s->at + 1); *s->at != ']';) {
        bool is_whole;
        if (!read_record(s, true, &is_whole, err))
            return false;
        if (is_whole && !scan_separator(s, ']', err))
            return fail_here(s, err);
    }
    s->at = skip_blanks(s->at + 1);
    return true;
}

/* The key of the member at which the scanner stands, as a JSON string; NULL on failure. */
static cJSON *read_key(struct scanner *s, struct error *err)
{
    begin_value(s);
    if (!scan_key(s, err))
        return NULL;
    /* cJSON stops before the colon. */
    cJSON *key = parse(s, err);
    begin_value(s);
    return key;
}

/* An object that has no `op_name` and no array, and has objects in it, maps names to operators. */
static bool is_ops_info(struct scanner *s)
{
    const char *start = s->at;
    struct error ignored; /* reading the records will report it */
    bool has_object = false, has_name = false;
    for (s->at = skip_blanks(s->at + 1); *s->at != '}' && !has_name;) {
        AUTO_JSON cJSON *key = read_key(s, &ignored);
        has_name = same_key(tree_text(key), "op_name") || (key && *s->at == '[');
        has_object |= key && *s->at == '{';
        if (!key || !scan_value(s, 1, &ignored) || !scan_separator(s, '}', &ignored))
            break;
    }
    s->at = start;
    return has_object && !has_name;
}

static bool read_operators(struct scanner *s, struct error *err)
{
    for (s->at = skip_blanks(s->at + 1); *s->at != '}';) {
        int line = line_of(s, s->at);
        AUTO_JSON cJSON *name = read_key(s, err);
        if (!name || !scan_value(s, 1, err) || !scan_separator(s, '}', err))
            return fail_here(s, err);
        if (s->misread.at)
            line = line_of(s, s->misread.at);
        struct flaw flaw;
        flaw_set_field(&flaw, "%s", tree_text(name));
        AUTO_JSON cJSON *sections = parse_scanned(s, &flaw.err);
        if (!(sections ? read_ops_info(s->reader, line, tree_text(name), sections, err)
                       : s->reader->on_flaw(s->reader, line, &flaw, err)))
            return false;
    }
    s->at = skip_blanks(s->at + 1);
    return true;
}

static bool read_top_level(struct scanner *s, struct error *err)
{
    bool is_whole;
    if (*s->at == '[')
        return read_array(s, err);
    if (*s->at == '{' && is_ops_info(s))
        return read_operators(s, err);
    return read_record(s, false, &is_whole, err);
}

bool read_json(struct reader *reader, const char *text, struct error *err)
{
    struct scanner s = { reader, text, skip_blanks(text), .counted = text, .line = 1 };
    s.n_rereadable = MAX_RECORD_DEPTH * (int64_t)strlen(text);
    bool ok = true;
    while (ok && *s.at) {
        ok = read_top_level(&s, err);
        if (*s.at == ',') /* lines pasted out of an array */
            s.at = skip_blanks(s.at + 1);
    }
    text_fini(&s.value);
    return ok;
}

/* A value's text, which is often what Python's str() or json.dumps made of it. */
#include "cases/file/reader.h"

static const char SPACE[] = " \t\r\n";

bool ts_value_is_none(const char *text) {
    return strcmp(text, "None") == 0 || strcmp(text, "null") == 0;
}

/* The closing quote of the string that opens here, or else the text's last character. */
static const char *string_end(const char *open) {
    const char *at = open;
    while (at[1] && *++at != *open) {
        at += *at == '\\' && at[1];
    }
    return at;
}

/* The first of the `wanted` characters that is outside all brackets and quotes, or else the end. */
static const char *find_outside(const char *at, const char *wanted) {
    for (int depth = 0; *at && (depth > 0 || !strchr(wanted, *at)); at++) {
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        at = strchr("'\"", *at) ? string_end(at) : at;
    }
    return at;
}

/* The text from `start` to `end`, without the space and the quotes around it. */
static const char *trimmed(const char *start, const char *end, ts_arena *arena) {
    static const char around[] = " \t\r\n'\"";
    while (start < end && strchr(around, *start)) {
        start++;
    }
    while (end > start && strchr(around, end[-1])) {
        end--;
    }
    return ts_arena_copy_text(arena, start, (size_t)(end - start));
}

const char *ts_value_bare(const char *text, ts_arena *arena) {
    const char *start = text;
    const char *end = text + strlen(text);
    for (;;) {
        const char *open = start + strcspn(start, "([, ");
        if (open >= end - 1 || end[-1] != (*open == '(' ? ')' : *open == '[' ? ']' : 0)) {
            break;
        }
        start = open + 1;
        end--;
    }
    /* A tuple of one item ends in a comma. */
    return trimmed(start, end - (end > start && end[-1] == ','), arena);
}

ts_names ts_value_items(const char *text, ts_arena *arena) {
    ts_names items = ts_names_split(ts_value_bare(text, arena), arena);
    const char **bare = TS_TAKE(arena, const char *, items.count);
    for (int i = 0; i < items.count; i++) {
        bare[i] = ts_value_bare(ts_name_at(items, i), arena);
    }
    return TS_NAMES(bare, items.count);
}

int ts_value_integers(const char *text, int64_t *values, ts_arena *arena) {
    ts_names items = ts_value_items(text, arena);
    ts_error unused;
    for (int i = 0; i < items.count; i++) {
        if (i == TS_MAX_RANK ||
            !ts_parse_integer(ts_name_at(items, i), INT64_MIN, INT64_MAX, &values[i], &unused)) {
            return -1;
        }
    }
    return items.count;
}

bool ts_value_dict(const char *text, ts_arena *arena, ts_buffer *items) {
    if (text[0] != '{') {
        return false;
    }
    const char *at = text + 1;
    while (*(at += strspn(at, SPACE)) != '}') {
        const char *colon = find_outside(at, ":,}");
        const char *end = *colon == ':' ? find_outside(colon + 1, ",}") : "";
        if (!*end) {
            return false;
        }
        *TS_PUSH(items, ts_metadatum) =
            (ts_metadatum){trimmed(at, colon, arena), trimmed(colon + 1, end, arena)};
        at = end + (*end == ',');
    }
    return at[1 + strspn(at + 1, SPACE)] == '\0';
}

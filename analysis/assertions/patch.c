#include "analysis/assertions/patch.h"

#include "core/hash.h"
#include "core/system.h"
#include "core/text.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    CONTEXT = 3, /* lines; `git apply` refuses a patch that has none */
    LARGEST_SOURCE = 64 << 20
};

typedef struct line {
    const char *text;
    size_t size;        /* with its line ending, if it has one */
    const char *edited; /* or NULL */
} line;

static int compare_edits(const void *first, const void *second) {
    const ts_number_place *a = ((const ts_edit *)first)->place;
    const ts_number_place *b = ((const ts_edit *)second)->place;
    int order = strcmp(a->file, b->file);
    order = order ? order : a->line - b->line;
    order = order ? order : a->column - b->column;
    order = order ? order : strcmp(a->keyword ? a->keyword : "", b->keyword ? b->keyword : "");
    return order ? order
                 : strcmp(a->condition ? a->condition : "", b->condition ? b->condition : "");
}

static bool is_as_swept(const ts_study *study, const char *path, const ts_buffer *contents) {
    const ts_code_list *code = &study->run->manifest->code;
    const char *version = ts_arena_format(study->arena, "%016" PRIx64,
                                          ts_hash(ts_buffer_text(contents), contents->size, 0));
    const char *slash = strrchr(path, '/');
    bool found = false;
    for (int i = 0; i < code->count; i++) {
        found |= strcmp(code->items[i].version, version) == 0 &&
                 strstr(code->items[i].path, slash ? slash + 1 : path);
    }
    return found;
}

static ts_buffer split_lines(const ts_buffer *contents) {
    ts_buffer lines = {0};
    for (const char *at = contents->data, *end = at + contents->size; at < end;) {
        const char *newline = memchr(at, '\n', (size_t)(end - at));
        size_t size = (size_t)((newline ? newline + 1 : end) - at);
        *TS_PUSH(&lines, line) = (line){at, size};
        at += size;
    }
    return lines;
}

/* As people write tolerances: 2.5e-3 and 1e-5, but 0.25, 0.9995 and 31.5. */
static const char *literal_of(double value, ts_arena *arena) {
    if (value >= 0.1 || value == 0) {
        const char *text = ts_arena_format(arena, "%.15g", value);
        return strpbrk(text, ".e") ? text : ts_arena_format(arena, "%s.0", text);
    }
    const char *text = ts_arena_format(arena, "%.14e", value);
    const char *exponent = strchr(text, 'e');
    int length = (int)(exponent - text);
    while (text[length - 1] == '0') {
        length--;
    }
    return ts_arena_format(arena, "%.*se%ld", length - (text[length - 1] == '.'), text,
                           strtol(exponent + 1, NULL, 10));
}

/* `text` is what the unedited line has at the place. */
static bool is_at(const ts_number_place *place, const char *text) {
    if (place->name) {
        return strlen(place->name) == (size_t)place->length &&
               memcmp(text, place->name, (size_t)place->length) == 0;
    }
    return place->keyword || (place->length > 0 && strchr("0123456789.", *text));
}

/* A line's edits are made from the right, so that the columns of the others stay true. */
static bool make_edit(const ts_edit *edit, ts_buffer *lines, ts_arena *arena) {
    const ts_number_place *place = edit->place;
    if (place->line < 1 || place->line > TS_LENGTH(lines, line)) {
        return false;
    }
    line *at = &TS_ITEMS(lines, line)[place->line - 1];
    const char *old = at->edited ? at->edited : ts_arena_copy_text(arena, at->text, at->size);
    size_t end = (size_t)place->column + (size_t)place->length;
    if (place->column < 0 || place->length < 0 || end > strlen(old) || end > at->size ||
        !is_at(place, at->text + place->column)) {
        return false;
    }
    const char *text = literal_of(edit->value, arena);
    if (place->keyword) {
        text = ts_arena_format(arena, ", %s=%s", place->keyword, text);
    } else if (place->condition) { /* the name stays, for the other rows */
        text = ts_arena_format(arena, "%s if %s else ", text, place->condition);
        end = (size_t)place->column;
    } else if (!place->name && strtod(old + place->column, NULL) == edit->value) {
        return true;
    }
    at->edited = ts_arena_format(arena, "%.*s%s%s", place->column, old, text, old + end);
    return true;
}

static void add_line(char mark, const char *text, size_t size, ts_buffer *patch) {
    ts_buffer_append(patch, &mark, 1);
    ts_buffer_append(patch, text, size);
    ts_buffer_print(patch, "%s", text[size - 1] == '\n' ? "" : "\n\\ No newline at end of file\n");
}

static void add_hunk(const line *lines, int64_t first, int64_t end, ts_buffer *patch) {
    ts_buffer_print(patch, "@@ -%" PRId64 ",%" PRId64 " +%" PRId64 ",%" PRId64 " @@\n", first + 1,
                    end - first, first + 1, end - first);
    for (int64_t i = first, run_start = first; i < end; i++) {
        add_line(lines[i].edited ? '-' : ' ', lines[i].text, lines[i].size, patch);
        bool ends_run = lines[i].edited && (i + 1 == end || !lines[i + 1].edited);
        for (int64_t k = run_start; ends_run && k <= i; k++) {
            add_line('+', lines[k].edited, strlen(lines[k].edited), patch);
        }
        run_start = lines[i].edited ? run_start : i + 1;
    }
}

static void add_hunks(const char *path, const ts_buffer *buffer, ts_buffer *patch) {
    const line *lines = TS_ITEMS(buffer, line);
    int64_t count = TS_LENGTH(buffer, line);
    bool has_heading = false;
    for (int64_t i = 0; i < count; i++) {
        if (!lines[i].edited) {
            continue;
        }
        int64_t first = ts_max(i - CONTEXT, 0);
        for (int64_t k = i + 1; k < count && k <= i + 2 * (int64_t)CONTEXT + 1; k++) {
            i = lines[k].edited ? k : i;
        }
        if (!has_heading) {
            /* The tab ends a name that has spaces in it. */
            const char *tab = strchr(path, ' ') ? "\t" : "";
            ts_buffer_print(patch, "--- a/%s%s\n+++ b/%s%s\n", path, tab, path, tab);
        }
        has_heading = true;
        add_hunk(lines, first, ts_min(i + 1 + CONTEXT, count), patch);
    }
}

static bool patch_file(const ts_study *study, const ts_edit *edits, int64_t count, ts_buffer *patch,
                       ts_error *error) {
    const char *path = edits[0].place->file;
    ts_buffer contents = {0};
    bool fine = ts_read_file(path, LARGEST_SOURCE, &contents, error);
    if (!fine) {
        const char *folder = ts_json_text_at(study->config, "folder");
        ts_error_prefix(error, "run this in the folder that the tests ran in, %s",
                        folder ? folder : "");
    }
    fine = fine && (is_as_swept(study, path, &contents) ||
                    ts_fail(error, TS_BAD_INPUT,
                            "%s has changed since the run; sweep it again for a patch", path));
    ts_buffer lines = fine ? split_lines(&contents) : (ts_buffer){0};
    for (int64_t i = count - 1; fine && i >= 0; i--) {
        fine =
            make_edit(&edits[i], &lines, study->arena) ||
            ts_fail(error, TS_BAD_INPUT, "%s:%d: cannot find the tolerance; is the file in UTF-8?",
                    path, edits[i].place->line);
    }
    add_hunks(path, &lines, patch);
    ts_buffer_free(&lines);
    ts_buffer_free(&contents);
    return fine;
}

bool ts_study_patch(ts_study *study, ts_buffer *patch, ts_error *error) {
    ts_edit *edits = TS_ITEMS(&study->edits, ts_edit);
    int64_t count = TS_LENGTH(&study->edits, ts_edit);
    if (count > 0) {
        qsort(edits, (size_t)count, sizeof *edits, compare_edits);
    }
    for (int64_t first = 0, end = 0; first < count; first = end) {
        while (end < count && strcmp(edits[end].place->file, edits[first].place->file) == 0) {
            end++;
        }
        if (!patch_file(study, edits + first, end - first, patch, error)) {
            return false;
        }
    }
    return true;
}

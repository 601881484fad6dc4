/* The tables of names in text.h, and the "did you mean" of every error about one. */
#include "core/text.h"

#include <ctype.h>
#include <string.h>
#include <strings.h>

enum {
    LONGEST_COMPARED = 48 /* a longer word is no slip for any name of ours */
};

const char *ts_after(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0 ? text + strlen(prefix) : NULL;
}

const char *ts_name_at(ts_names names, int index) {
    if (index >= names.count) {
        return NULL;
    }
    const char *name;
    memcpy(&name, (const char *)names.rows + (size_t)index * names.row_size, sizeof name);
    return name;
}

static int find_by(ts_names names, const char *name, int (*compare)(const char *, const char *)) {
    const char *known;
    for (int i = 0; (known = ts_name_at(names, i)); i++) {
        if (compare(known, name) == 0) {
            return i;
        }
    }
    return -1;
}

int ts_name_find(ts_names names, const char *name) {
    return find_by(names, name, strcmp);
}

ts_names ts_names_split(const char *list, ts_arena *arena) {
    static const char gaps[] = ", ";
    const char **names = TS_TAKE(arena, const char *, strlen(list) / 2 + 1);
    int count = 0;
    for (size_t size; *(list += strspn(list, gaps)); list += size) {
        size = strcspn(list, gaps);
        names[count++] = ts_arena_copy_text(arena, list, size);
    }
    return TS_NAMES(names, count);
}

static bool same_letter(char a, char b) {
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

/* Edits that turn a into b, where swapping two neighbours is one edit. */
static int64_t edit_distance(const char *a, const char *b) {
    int64_t rows = (int64_t)strlen(a);
    int64_t cols = (int64_t)strlen(b);
    if (rows > LONGEST_COMPARED || cols > LONGEST_COMPARED) {
        return LONGEST_COMPARED;
    }
    int64_t cost[LONGEST_COMPARED + 1][LONGEST_COMPARED + 1] = {{0}};
    for (int64_t i = 0; i <= rows; i++) {
        for (int64_t j = 0; j <= cols; j++) {
            if (i == 0 || j == 0) {
                cost[i][j] = i + j;
                continue;
            }
            int64_t best = cost[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]);
            best = ts_min(best, ts_min(cost[i - 1][j], cost[i][j - 1]) + 1);
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1])) {
                best = ts_min(best, cost[i - 2][j - 2] + 1);
            }
            cost[i][j] = best;
        }
    }
    return cost[rows][cols];
}

const char *ts_name_nearest(ts_names names, const char *name) {
    const char *nearest = NULL;
    int64_t shortest = ts_min(3, ((int64_t)strlen(name) + 1) / 3) + 1;
    const char *known;
    for (int i = 0; (known = ts_name_at(names, i)); i++) {
        int64_t distance = edit_distance(name, known);
        if (distance < shortest) {
            shortest = distance;
            nearest = known;
        }
    }
    return nearest;
}

void ts_error_set_unknown(ts_error *error, const char *what, const char *name, ts_names names) {
    const char *nearest = ts_name_nearest(names, name);
    if (nearest) {
        ts_error_set(error, TS_BAD_INPUT, "unknown %s \"%s\"; did you mean \"%s\"?", what, name,
                     nearest);
        return;
    }
    ts_buffer list = {0};
    const char *known;
    for (int i = 0; (known = ts_name_at(names, i)); i++) {
        ts_buffer_print(&list, "%s%s", i == 0 ? "choose from " : ", ", known);
    }
    ts_error_set(error, TS_BAD_INPUT, "unknown %s \"%.200s\"; %s", what, name,
                 list.size > 0 ? list.data : "there are none here");
    ts_buffer_free(&list);
}

bool ts_parse_name(const char *what, const char *name, ts_names names, int *index,
                   ts_error *error) {
    *index = ts_name_find(names, name);
    if (*index < 0) {
        *index = find_by(names, name, strcasecmp);
    }
    return *index >= 0 || ts_fail_unknown(error, what, name, names);
}

#include "sweep/identity.h"

#include "core/system.h"

#include <string.h>

static bool has_kernel(const ts_code_list *list, const char *kernel) {
    bool found = false;
    for (int i = 0; !found && i < list->count; i++) {
        found = strcmp(list->items[i].kernel, kernel) == 0;
    }
    return found;
}

/* A kernel may take a faster path if some package can be imported. Native libraries are left out,
 * since some choose their parts by the processor. */
static const char *newly_imported(const ts_code_list *earlier, const ts_code_list *now,
                                  ts_arena *arena) {
    for (int i = 0; i < now->count; i++) {
        const ts_code *code = &now->items[i];
        const char *package = ts_after(code->name, TS_CODE_PACKAGE);
        if ((package || ts_after(code->name, TS_CODE_MODULE)) && !ts_code_find(earlier, code) &&
            has_kernel(earlier, code->kernel)) {
            return ts_arena_format(arena, "%s now imports %s", code->kernel,
                                   package ? package : code->path);
        }
    }
    return NULL;
}

bool ts_find_code_changes(ts_startup *startup, const ts_code_list *earlier, ts_arena *arena,
                          const char **changes, ts_error *error) {
    const char *imported = newly_imported(earlier, &startup->code, arena);
    for (int i = 0; i < earlier->count; i++) {
        const ts_code *code = &earlier->items[i];
        if (!ts_code_find(&startup->code, code) &&
            !startup->log_again(startup->workers, code, error)) {
            return false;
        }
    }
    ts_code_list found = ts_code_log_read(&startup->code_log);
    ts_code_add_all(&startup->code, &found, arena);
    *changes = ts_code_changes(earlier, &startup->code, arena);
    *changes = *changes ? *changes : imported;
    return true;
}

const char *ts_code_newer_than_results(const ts_manifest *earlier, const ts_code_list *loaded,
                                       const char *folder, ts_arena *arena) {
    for (int i = 0; earlier->unlisted_at > 0 && i < loaded->count; i++) {
        const ts_code *code = &loaded->items[i];
        const char *whole =
            code->path[0] == '/' ? code->path : ts_arena_format(arena, "%s/%s", folder, code->path);
        if (!ts_after(code->name, TS_CODE_IMPORT) && !ts_code_find(&earlier->code, code) &&
            ts_modified_at(whole) > earlier->unlisted_at) {
            return ts_arena_format(arena, "%s is newer than the first of them", code->path);
        }
    }
    return NULL;
}

bool ts_check_code_unchanged(const ts_code_list *known, const ts_code_list *loaded,
                             ts_error *error) {
    ts_arena arena = {0};
    const char *changes = ts_code_changes(known, loaded, &arena);
    if (changes) {
        ts_error_set(error, TS_BAD_INPUT,
                     "the code has changed during the run: %s. The results so far are of the old "
                     "code, and are kept. Put it back to go on, or add --replace-stale to start "
                     "afresh",
                     changes);
    }
    ts_arena_free(&arena);
    return !changes;
}

bool ts_fail_stale(const char *why, const char *afresh, ts_error *error) {
    return ts_fail(
        error, TS_BAD_INPUT,
        "%.1400s\nTo keep those results, choose another output. To discard them and start "
        "afresh:\n  %s",
        why, afresh);
}

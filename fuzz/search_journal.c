#include "fuzz/search_journal.h"

#include "analysis/store/same_run.h"
#include "core/kernel_name.h"
#include "sweep/identity.h"
#include "sweep/run_writer.h"

#include <string.h>

enum {
    CONFIG_FRAME = 0x7a7a7566, /* a line of builds_line, and then the config's text */
    CODE_FRAME                 /* packed entries of a ts_code_list */
};

/* The device, and the build of each outside kernel. */
static const char *builds_line(const ts_startup *startup, ts_arena *arena) {
    const ts_origin *origin = &startup->origins[0];
    const char *line = ts_device_names[startup->pool.settings.device];
    for (int i = 0; i < origin->kernels.count; i++) {
        const char *build = ts_origin_build(origin, origin->kernels.items[i]);
        line = build ? ts_arena_format(arena, "%s %s", line, build) : line;
    }
    return line;
}

typedef struct scanning {
    ts_search_journal *journal;
    const char *builds;
    ts_config config;
} scanning;

static bool read_frame(void *context, uint32_t kind, int64_t offset, const ts_buffer *payload,
                       ts_error *error) {
    (void)offset;
    scanning *earlier = context;
    ts_search_journal *journal = earlier->journal;
    if (kind == CODE_FRAME) {
        ts_code_unpack(payload->data, payload->size, &journal->code, &journal->arena);
        return true;
    }
    const char *text = kind == CONFIG_FRAME ? strchr(payload->data, '\n') : NULL;
    if (!text) {
        return ts_fail(error, TS_BAD_INPUT, "%s is not a search's; choose another folder",
                       journal->frames.path);
    }
    journal->has_search = true;
    earlier->builds =
        ts_arena_copy_text(&journal->arena, payload->data, (size_t)(text - payload->data));
    return ts_config_parse(journal->frames.path, text, strlen(text), &journal->arena,
                           &earlier->config, error);
}

static bool find_difference(const scanning *earlier, ts_startup *startup, const char **difference,
                            ts_error *error) {
    ts_arena *arena = &earlier->journal->arena;
    const char *device = ts_arena_copy_text(arena, earlier->builds, strcspn(earlier->builds, " "));
    const char *changes = ts_run_difference(&earlier->config, device, &startup->config,
                                            ts_device_names[startup->pool.settings.device], arena);
    if (changes) {
        *difference = ts_arena_format(arena, "another config: %s", changes);
        return true;
    }
    if (!ts_find_code_changes(startup, &earlier->journal->code, arena, &changes, error)) {
        return false;
    }
    if (!changes && strcmp(earlier->builds, builds_line(startup, arena)) != 0) {
        changes = "a kernel's file or library has changed";
    }
    *difference = changes ? ts_arena_format(arena, "other code: %s", changes) : NULL;
    return true;
}

bool ts_search_journal_open(ts_search_journal *journal, const char *path, ts_startup *startup,
                            const char **difference, ts_error *error) {
    scanning earlier = {journal};
    *difference = NULL;
    return ts_framed_log_lock(&journal->frames, path, TS_LOCK_PATIENCE_SECONDS, error) &&
           ts_framed_log_scan(&journal->frames, read_frame, &earlier, error) &&
           (!journal->has_search || find_difference(&earlier, startup, difference, error));
}

bool ts_search_journal_start(ts_search_journal *journal, const ts_startup *startup,
                             ts_error *error) {
    ts_arena *arena = &journal->arena;
    const char *text = ts_arena_format(arena, "%s\n%s", builds_line(startup, arena),
                                       ts_config_text(&startup->config, arena));
    journal->frames.end = 0; /* the next frame then cuts the file there */
    journal->code = (ts_code_list){0};
    return ts_framed_log_append(&journal->frames, CONFIG_FRAME, text, strlen(text), error) &&
           ts_framed_log_sync(&journal->frames, error);
}

bool ts_search_journal_add_code(ts_search_journal *journal, const ts_code_list *code,
                                ts_error *error) {
    if (!ts_check_code_unchanged(&journal->code, code, error)) {
        return false;
    }
    int known = journal->code.count;
    ts_code_add_all(&journal->code, code, &journal->arena);
    if (journal->code.count == known) {
        return true;
    }
    ts_buffer bytes = {0};
    ts_code_pack(journal->code.items + known, journal->code.count - known, &bytes);
    bool fine = ts_framed_log_append(&journal->frames, CODE_FRAME, bytes.data, bytes.size, error) &&
                ts_framed_log_sync(&journal->frames, error);
    ts_buffer_free(&bytes);
    return fine;
}

void ts_search_journal_close(ts_search_journal *journal) {
    ts_framed_log_close(&journal->frames);
    ts_arena_free(&journal->arena);
}

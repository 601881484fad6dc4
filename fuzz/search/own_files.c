#include "fuzz/search/own_files.h"

#include "cases/file/case_file.h"
#include "core/hash.h"
#include "core/output_file.h"
#include "core/system.h"
#include "core/text.h"

#include <dirent.h>
#include <fnmatch.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#define CHECKSUM_LINE "# Checksum %016" PRIx64 ". tolsweep leaves an edited script alone.\n"

enum {
    LARGEST_SCRIPT = 16 << 20
};

const char *ts_script_with_checksum(const char *script, ts_arena *arena) {
    return ts_arena_format(arena, "%s" CHECKSUM_LINE, script, ts_hash(script, strlen(script), 0));
}

static bool is_unedited_script(const char *path, const char *start, size_t size) {
    (void)start, (void)size;
    ts_arena arena = {0};
    ts_buffer text = {0};
    ts_error unreadable;
    bool is_unedited = ts_read_file(path, LARGEST_SCRIPT, &text, &unreadable) && text.size > 0;
    if (is_unedited) {
        const char *gap = memrchr(text.data, '\n', text.size - 1);
        size_t length = gap ? (size_t)(gap + 1 - text.data) : 0;
        const char *script = ts_arena_copy_text(&arena, text.data, length);
        is_unedited = strcmp(ts_script_with_checksum(script, &arena), text.data) == 0;
    }
    ts_buffer_free(&text);
    ts_arena_free(&arena);
    return is_unedited;
}

static bool is_findings_file(const char *path, const char *start, size_t size) {
    (void)path, (void)size;
    return ts_after(start, "{\n  \"findings\": [") != NULL;
}

bool ts_check_findings_file(const char *path, ts_error *error) {
    return ts_check_replaceable(path, "a search's findings", is_findings_file, error);
}

/* A search makes no links and no empty files, so those are the user's too. */
static bool is_free(const char *folder, const char *name, ts_is_own_output *is_own,
                    ts_arena *arena) {
    const char *path = ts_arena_format(arena, "%s/%s", folder, name);
    struct stat status;
    ts_error not_own;
    return lstat(path, &status) != 0 || (S_ISREG(status.st_mode) && status.st_size > 0 &&
                                         ts_check_replaceable(path, "", is_own, &not_own));
}

static const char *suffix(int skipped, ts_arena *arena) {
    return skipped > 0 ? ts_arena_format(arena, "-%d", skipped + 1) : "";
}

const char *ts_finding_file(ts_arena *arena, ts_finding_name name, const char *ending) {
    return ts_arena_format(arena, "finding-%d%s%s", name.number, suffix(name.skipped, arena),
                           ending);
}

static const struct {
    const char *ending;
    ts_is_own_output *is_own;
} finding_files[] = {{TS_CASE_ENDING, ts_case_file_is_own},
                     {TS_SCRIPT_ENDING, is_unedited_script},
                     {TS_PREDECESSOR_ENDING, ts_case_file_is_own}};

static bool name_is_free(const char *folder, ts_finding_name name, ts_arena *arena) {
    bool all_free = true;
    for (int i = 0; all_free && i < TS_COUNT(finding_files); i++) {
        all_free = is_free(folder, ts_finding_file(arena, name, finding_files[i].ending),
                           finding_files[i].is_own, arena);
    }
    return all_free;
}

ts_finding_name ts_free_finding_name(const char *folder, int number, ts_arena *arena) {
    ts_finding_name name = {number};
    while (!name_is_free(folder, name, arena)) {
        name.skipped++;
    }
    return name;
}

void ts_delete_finding_files(const char *folder, ts_finding_name name, ts_arena *arena) {
    bool is_own = name_is_free(folder, name, arena);
    for (int i = 0; is_own && i < TS_COUNT(finding_files); i++) {
        unlink(ts_arena_format(arena, "%s/%s", folder,
                               ts_finding_file(arena, name, finding_files[i].ending)));
    }
}

static const char *free_case_file(const char *folder, const char *kind, int first, int second,
                                  ts_arena *arena) {
    for (int skipped = 0;; skipped++) {
        const char *name = ts_arena_format(arena, "%s-%d-%d%s" TS_CASE_ENDING, kind, first, second,
                                           suffix(skipped, arena));
        if (is_free(folder, name, ts_case_file_is_own, arena)) {
            return name;
        }
    }
}

const char *ts_suspect_file(const char *folder, int target, int output, ts_arena *arena) {
    return free_case_file(folder, "suspect", target + 1, output + 1, arena);
}

const char *ts_trigger_file(const char *folder, int finding, int trigger, ts_arena *arena) {
    return free_case_file(folder, "trigger", finding, trigger + 1, arena);
}

static void delete_if_own(const char *folder, const char *file, ts_arena *arena) {
    const char *number = ts_after(file, "finding-");
    if (number) {
        char *rest;
        ts_finding_name name = {(int)strtol(number, &rest, 10)};
        name.skipped =
            *rest == '-' ? (int)ts_max(ts_min(strtol(rest + 1, NULL, 10), INT_MAX), 1) - 1 : 0;
        ts_delete_finding_files(folder, name, arena);
    } else if ((ts_after(file, "suspect-") || ts_after(file, "trigger-")) &&
               fnmatch("-[0-9]*-*[0-9]" TS_CASE_ENDING, strchr(file, '-'), 0) == 0 &&
               is_free(folder, file, ts_case_file_is_own, arena)) {
        unlink(ts_arena_format(arena, "%s/%s", folder, file));
    }
}

void ts_delete_all_own_files(const char *folder, ts_arena *arena) {
    DIR *listing = opendir(folder);
    if (listing) {
        for (const struct dirent *entry; (entry = readdir(listing));) {
            delete_if_own(folder, entry->d_name, arena);
        }
        closedir(listing);
    }
}

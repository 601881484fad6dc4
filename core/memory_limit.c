#include "core/memory_limit.h"

#include "core/system.h"
#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* A small file's text, which is empty if there is no such file. */
static const char *text_of(const char *path, ts_arena *arena) {
    ts_buffer contents = {0};
    ts_error ignored;
    ts_read_file(path, 1 << 16, &contents, &ignored);
    const char *text = ts_arena_format(arena, "%s", ts_buffer_text(&contents));
    ts_buffer_free(&contents);
    return text;
}

/* The least limit from a cgroup up to the root. `marker` comes before its path in `groups`. */
static int64_t cgroup_limit(const char *groups, const char *marker, const char *root,
                            const char *file, ts_arena *arena) {
    const char *line = strstr(groups, marker);
    const char *start = line ? line + strlen(marker) : "";
    const char *folder = ts_arena_copy_text(arena, start, strcspn(start, "\n"));
    int64_t least = INT64_MAX;
    for (bool more = folder[0] == '/'; more; folder = ts_folder_of(arena, folder)) {
        const char *path = ts_arena_format(arena, "%s%s/%s", root, folder, file);
        int64_t limit = strtoll(text_of(path, arena), NULL, 10);
        least = limit > 0 ? ts_min(least, limit) : least;
        more = folder[1] != '\0';
    }
    return least;
}

int64_t ts_memory_total(void) {
    ts_arena arena = {0};
    const char *groups = text_of("/proc/self/cgroup", &arena);
    int64_t version_2 = cgroup_limit(groups, "0::", "/sys/fs/cgroup", "memory.max", &arena);
    int64_t version_1 =
        cgroup_limit(groups, ":memory:", "/sys/fs/cgroup/memory", "memory.limit_in_bytes", &arena);
    ts_arena_free(&arena);
    int64_t machine = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    return ts_min(machine, ts_min(version_1, version_2));
}

bool ts_memory_limit(int64_t *bytes, ts_error *error) {
    const char *stated = getenv("TOLSWEEP_WORKER_MEMORY");
    if (stated && stated[0]) {
        return ts_parse_bytes(stated, bytes, error) || ts_fail_in(error, "TOLSWEEP_WORKER_MEMORY");
    }
    *bytes = ts_memory_total() / 2;
    return true;
}

int64_t ts_memory_held(pid_t pid) {
    char path[64];
    snprintf(path, sizeof path, "/proc/%d/statm", (int)pid);
    FILE *file = fopen(path, "re");
    if (!file) {
        return 0;
    }
    long long resident, shared;
    int fields = fscanf(file, "%*s %lld %lld", &resident, &shared);
    fclose(file);
    return fields == 2 ? (resident - shared) * sysconf(_SC_PAGESIZE) : 0;
}

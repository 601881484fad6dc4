#include "core/kernel_name.h"

#include <string.h>
#include <unistd.h>

bool ts_kernel_is_of(const char *name, const char *family) {
    size_t length = strcspn(name, "+:");
    return length == strlen(family) && strncmp(name, family, length) == 0;
}

bool ts_kernel_is_python(const char *name) {
    return ts_kernel_is_of(name, "torch") || ts_kernel_is_of(name, "numpy");
}

bool ts_kernel_split(const char *name, ts_arena *arena, const char **source,
                     const char **function) {
    const char *first = name + strcspn(name, "+:");
    const char *last = strrchr(name, ':');
    if (*first != ':' || last <= first + 1 || !last[1]) {
        return false;
    }
    *source = ts_arena_copy_text(arena, first + 1, (size_t)(last - first - 1));
    *function = last + 1;
    return true;
}

bool ts_kernel_names_a_file(const char *name, const char *source) {
    const char *dot = strrchr(source, '.');
    return !ts_kernel_is_python(name) || strchr(source, '/') || (dot && strcmp(dot, ".py") == 0);
}

const char *ts_kernel_rebase(const char *name, const char *folder, ts_arena *arena) {
    const char *source, *function;
    if (!folder || !folder[0] || !ts_kernel_split(name, arena, &source, &function) ||
        source[0] == '/') {
        return name;
    }
    const char *path =
        ts_arena_format(arena, "%s/%s", folder, source + (strncmp(source, "./", 2) == 0 ? 2 : 0));
    if (!ts_kernel_names_a_file(name, source)) {
        /* A module that is one file in the folder is found only from there. */
        path = ts_arena_format(arena, "%s.py", path);
        if (access(path, F_OK) != 0) {
            return name;
        }
    }
    return ts_arena_format(arena, "%.*s:%s:%s", (int)strcspn(name, ":"), name, path, function);
}

const char *const ts_device_names[2] = {[TS_CPU] = "cpu", [TS_CUDA] = "cuda"};

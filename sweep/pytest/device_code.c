#include "sweep/pytest/device_code.h"

#include "core/text.h"
#include "runner/pytest/protocol.h"

#include <string.h>

#define ON_DEVICE TS_PYTEST_KERNEL " on "

static bool is_source(const ts_code *code) {
    const char *slash = strrchr(code->path, '/');
    const char *suffix = strstr(slash ? slash : code->path, ".so");
    bool is_native = suffix && (suffix[3] == '\0' || suffix[3] == '.');
    return !is_native &&
           (ts_after(code->name, TS_CODE_MODULE) || ts_after(code->name, TS_CODE_FILE));
}

void ts_code_add_for_device(ts_code_list *list, const ts_code_list *logged, const char *device,
                            ts_arena *arena) {
    ts_buffer own = {0};
    ts_buffer_print(&own, ON_DEVICE "%s", device);
    for (int i = 0; i < logged->count; i++) {
        ts_code code = logged->items[i];
        code.kernel = is_source(&code) ? TS_PYTEST_KERNEL : own.data;
        ts_code_add(list, &code, arena);
    }
    ts_buffer_free(&own);
}

bool ts_code_binds_device(const ts_code *code, const char *device) {
    const char *owner = ts_after(code->kernel, ON_DEVICE);
    return !owner || strcmp(owner, device) == 0;
}

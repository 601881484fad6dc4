/* Every provider that is linked in, and the part of kernels/provider.h that chooses among them. */
#include "kernels/provider.h"

#include "core/text.h"
#include "kernels/fused/fused.h"

#include <stdio.h>

extern const ts_provider ts_unfused_provider;
extern const ts_provider ts_planted_provider;
extern const ts_provider ts_onednn_provider;
extern const ts_provider ts_plugin_provider;

/* These run in the Python worker. They are here so that a misspelt name gets the right hint. */
static bool open_elsewhere(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                           ts_error *error) {
    (void)arena, (void)kernel;
    return ts_fail(error, TS_INTERNAL, "%s needs the Python worker", request->name);
}

static const ts_provider torch_provider = {"torch", open_elsewhere};
static const ts_provider numpy_provider = {"numpy", open_elsewhere};

static const ts_provider *const providers[] = {
    &ts_fused_provider,  &ts_unfused_provider, &ts_planted_provider, &ts_onednn_provider,
    &ts_plugin_provider, &torch_provider,      &numpy_provider,
};

bool ts_kernel_open(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                    ts_error *error) {
    const char *families[TS_COUNT(providers)] = {0};
    for (int i = 0; i < TS_COUNT(providers); i++) {
        families[i] = providers[i]->name;
    }
    const char *family = ts_arena_copy_text(arena, request->name, strcspn(request->name, "+:"));
    int found = ts_name_find(TS_ALL_NAMES(families), family);
    if (found < 0) {
        return ts_fail_unknown(error, "kernel", family, TS_ALL_NAMES(families));
    }
    *kernel = (ts_kernel){0};
    return providers[found]->open(request, arena, kernel, error);
}

void ts_kernel_list(const char *op, ts_arena *arena, ts_buffer *entries) {
    for (int i = 0; i < TS_COUNT(providers); i++) {
        if (providers[i]->list) {
            providers[i]->list(op, arena, entries);
        }
    }
}

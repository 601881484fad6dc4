#include "kernels/cuda/device.h"

#include "core/system.h"

#include <dlfcn.h>
#include <unistd.h>

static ts_cuda_device device;

static const ts_cuda_module *load_module(ts_arena *arena, ts_error *error) {
    const char *path = ts_own_file(arena, "libtolsweep-cuda.so");
    if (access(path, F_OK) != 0) {
        ts_error_set(error, TS_SYSTEM,
                     "this build has no CUDA module (%s); build where nvcc is on the PATH", path);
        return NULL;
    }
    void *library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    const ts_cuda_module *module = library ? dlsym(library, "ts_cuda_exports") : NULL;
    if (!module) {
        ts_error_set(error, TS_SYSTEM, "cannot load the CUDA module: %s", dlerror());
    }
    return module;
}

bool ts_cuda_start(int local_rank, ts_error *error) {
    if (device.module) {
        return true;
    }
    ts_arena arena = {0};
    const ts_cuda_module *module = load_module(&arena, error);
    ts_arena_free(&arena);
    if (!module) {
        return ts_fail_in(error, "--device cuda");
    }
    if (!module->start(local_rank, &device.card)) {
        return ts_fail(error, TS_SYSTEM, "--device cuda: %s", module->failure->message);
    }
    device.module = module;
    return true;
}

const ts_cuda_device *ts_cuda(void) {
    return device.module ? &device : NULL;
}

const char *ts_cuda_model(const ts_cuda_card *card) {
    /* Only architectures of which some card has been measured. An A2 is sm_86. */
    static const struct {
        int capability;
        const char *variant;
    } models[] = {{80, "a100"}, {86, "a100"}, {89, "ada"}, {90, "h100"}, {100, "b200"}};
    for (int i = 0; i < TS_COUNT(models); i++) {
        if (models[i].capability == card->capability) {
            return models[i].variant;
        }
    }
    return NULL;
}

static ts_status launch_on_card(ts_call *call, const ts_kernel_launch *launch) {
    if (launch->blocks > INT32_MAX) {
        return ts_call_end(call, TS_DECLINED, "it needs more blocks than a CUDA grid has");
    }
    return device.module->launch(launch)
               ? TS_DONE
               : ts_call_end(call, TS_FAILED, device.module->failure->message);
}

/* A card with the instructions that tiles_device.cuh compiles in. This follows the build, which for
 * a newer card may be PTX of an older one. */
static ts_card instructions_of(const ts_cuda_card *card) {
    if (card->built_for >= 89 && card->toolkit >= 12080) {
        return TS_ADA;
    }
    return card->built_for >= 80 ? TS_A100 : TS_NO_CARD;
}

bool ts_cuda_adopt(ts_fused *fused, ts_error *error) {
    static ts_launcher launcher = {.launch = launch_on_card};
    if (fused->wgmma) {
        return ts_fail(error, TS_BAD_INPUT,
                       "the CUDA kernels issue mma.sync, not wgmma; fused+h100+wgmma models it");
    }
    if (!device.module) {
        return ts_fail(error, TS_INTERNAL, "no card has been started");
    }
    if (!device.module->load_kernels()) {
        return ts_fail(error, TS_SYSTEM, "%s", device.module->failure->message);
    }
    launcher.resident_blocks = 4 * (int64_t)device.card.multiprocessors;
    fused->launcher = &launcher;
    fused->card = fused->has_products ? instructions_of(&device.card) : TS_NO_CARD;
    return true;
}

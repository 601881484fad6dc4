/* The provider of `onednn`. The work is in a module, so that only those who use it need oneDNN. */
#include "kernels/provider.h"
#include "core/system.h"

#include <dlfcn.h>
#include <unistd.h>

static bool open_onednn(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                        ts_error *error) {
    if (strcmp(request->name, "onednn") != 0) {
        return ts_fail(error, TS_BAD_INPUT, "kernel \"%s\": onednn has no variants", request->name);
    }
    const char *path = ts_own_file(arena, "libtolsweep-onednn.so");
    if (access(path, F_OK) != 0) {
        return ts_fail(error, TS_BAD_INPUT,
                       "this build has no oneDNN; install it (libdnnl-dev on Debian or Ubuntu, "
                       "onednn on conda-forge), and build tolsweep again");
    }
    void *library = dlopen(path, RTLD_NOW);
    const ts_provider *module = library ? dlsym(library, "ts_onednn_module") : NULL;
    if (!module) {
        return ts_fail(error, TS_SYSTEM, "cannot load the oneDNN module: %s", dlerror());
    }
    return module->open(request, arena, kernel, error);
}

const ts_provider ts_onednn_provider = {"onednn", open_onednn};

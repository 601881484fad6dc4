/* The provider of `plugin:PATH:NAME`: a function in a user's shared library. */
#include "core/kernel_name.h"
#include "core/system.h"
#include "kernels/provider.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <link.h>
#include <unistd.h>

/* It stays loaded for the worker's life. */
static void *load(const char *path, ts_arena *arena, ts_error *error) {
    if (access(path, R_OK) != 0) {
        ts_error_set_errno(error, TS_BAD_INPUT,
                           "cannot read %s (paths start at the config's folder, if any)", path);
        return NULL;
    }
    /* With no slash, dlopen would search the system's folders and not this one. */
    void *library =
        dlopen(strchr(path, '/') ? path : ts_arena_format(arena, "./%s", path), RTLD_NOW);
    if (!library) {
        ts_error_set(error, TS_BAD_INPUT,
                     "%s; build it with -shared -fPIC, and link every library that it uses",
                     dlerror());
    }
    return library;
}

static bool check_version(void *library, const char *path, ts_error *error) {
    const int32_t *version = dlsym(library, "tolsweep_abi_version");
    if (!version) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s does not export tolsweep_abi_version; build it with #include "
                       "<tolsweep/kernel.h>, which defines that",
                       path);
    }
    if (*version < 1 || *version > TS_ABI_VERSION) {
        return ts_fail(
            error, TS_BAD_INPUT,
            "%s was built with version %d of <tolsweep/kernel.h>, and this tolsweep "
            "knows up to version %d; upgrade tolsweep, or rebuild it with this one's header",
            path, *version, TS_ABI_VERSION);
    }
    return true;
}

/* dlsym also searches what the library links, where "exp" or "sync" would be found. */
static bool is_own_function(void *library, void *symbol) {
    Dl_info info;
    struct link_map *own = NULL;
    struct link_map *holder = NULL;
    const ElfW(Sym) *entry = NULL;
    if (!symbol || dlinfo(library, RTLD_DI_LINKMAP, &own) != 0 ||
        !dladdr1(symbol, &info, (void **)&holder, RTLD_DL_LINKMAP) ||
        !dladdr1(symbol, &info, (void **)&entry, RTLD_DL_SYMENT)) {
        return false;
    }
    return holder == own && (!entry || ELF64_ST_TYPE(entry->st_info) != STT_OBJECT);
}

/* A plugin has no version of its own, so a run records which build of it was measured. */
static const char *fingerprint(const char *path, ts_arena *arena) {
    uint64_t hash;
    return ts_hash_file(path, &hash) ? ts_arena_format(arena, "plugin build %016" PRIx64, hash)
                                     : "plugin";
}

static bool find_kernel(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                        ts_error *error) {
    const char *path, *name;
    if (!ts_kernel_split(request->name, arena, &path, &name)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "expected plugin:PATH:NAME, as in plugin:libmine.so:my_softmax");
    }
    void *library = load(path, arena, error);
    if (!library || !check_version(library, path, error)) {
        return false;
    }
    void *symbol = dlsym(library, name);
    if (!is_own_function(library, symbol)) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%s exports no function \"%s\"; define it as TS_KERNEL(%s) { ... }, or see "
                       "what there is with nm -D",
                       path, name, name);
    }
    memcpy(&kernel->run, &symbol, sizeof symbol);
    kernel->taken_extras = dlsym(library, ts_arena_format(arena, "tolsweep_takes_%s", name));
    kernel->device =
        dlsym(library, ts_arena_format(arena, "tolsweep_cuda_%s", name)) ? TS_CUDA : TS_CPU;
    kernel->taken_params = dlsym(library, ts_arena_format(arena, "tolsweep_params_%s", name));
    kernel->version = fingerprint(path, arena);
    return kernel->device == TS_CPU || request->device == TS_CUDA ||
           ts_fail(error, TS_BAD_INPUT, "it is a CUDA kernel; add --device cuda");
}

static bool open_plugin(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                        ts_error *error) {
    return find_kernel(request, arena, kernel, error) ||
           ts_fail_in(error, "kernel \"%s\"", request->name);
}

const ts_provider ts_plugin_provider = {"plugin", open_plugin};

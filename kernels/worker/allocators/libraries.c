/* Gives PyTorch and numpy guarded memory. python/tolsweep/worker/allocators.py calls these. */
#include "core/system.h"
#include "kernels/worker/allocators/torch_hook.h"
#include "kernels/worker/guarded.h"
#include "kernels/worker/reserved.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

/* numpy's PyDataMem_Handler, in its version 1. */
typedef struct numpy_handler {
    char name[127];
    uint8_t version;
    void *context;
    void *(*allocate)(void *context, size_t size);
    void *(*allocate_zeros)(void *context, size_t count, size_t size);
    void *(*resize)(void *context, void *data, size_t size);
    void (*free)(void *context, void *data, size_t size);
} numpy_handler;

/* Call it before importing torch. Returns NULL, or what went wrong. */
const char *ts_python_guard_torch(void);
const numpy_handler *ts_python_numpy_handler(void);
bool ts_python_is_guarded(const void *data);

const char *ts_python_guard_torch(void) {
    ts_arena arena = {0};
    void *library = dlopen(ts_own_file(&arena, "tolsweep-torch-hook.so"), RTLD_NOW | RTLD_GLOBAL);
    ts_arena_free(&arena);
    ts_torch_allocator *hook = library ? dlsym(library, "ts_torch_hook") : NULL;
    if (!hook) {
        return dlerror();
    }
    *hook = (ts_torch_allocator){ts_guarded_allocate, ts_guarded_free};
    return NULL;
}

bool ts_python_is_guarded(const void *data) {
    return ts_is_reserved(data);
}

static void *allocate(void *context, size_t size) {
    (void)context;
    void *data = ts_guarded_allocate(size);
    return data ? data : malloc(size);
}

static void *allocate_zeros(void *context, size_t count, size_t size) {
    (void)context;
    size_t bytes;
    void *data = __builtin_mul_overflow(count, size, &bytes) ? NULL : ts_guarded_allocate(bytes);
    return data ? memset(data, 0, bytes) : calloc(count, size);
}

static void release(void *context, void *data, size_t size) {
    (void)context, (void)size;
    if (!ts_guarded_free(data)) {
        free(data);
    }
}

static void *resize(void *context, void *data, size_t size) {
    if (!ts_is_reserved(data)) {
        return realloc(data, size);
    }
    size_t old_size = ts_guarded_size(data);
    void *moved = allocate(context, size);
    if (moved) {
        memcpy(moved, data, old_size < size ? old_size : size);
        ts_guarded_free(data);
    }
    return moved;
}

const numpy_handler *ts_python_numpy_handler(void) {
    static const numpy_handler handler = {"tolsweep",     1,      NULL,   allocate,
                                          allocate_zeros, resize, release};
    return &handler;
}

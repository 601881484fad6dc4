#include "kernels/worker/allocators/torch_hook.h"

#include <dlfcn.h>
#include <string.h>

/* c10::alloc_cpu(size_t) and c10::free_cpu(void *), as the C++ compiler names them. */
#define ALLOC_CPU "_ZN3c109alloc_cpuEm"
#define FREE_CPU "_ZN3c108free_cpuEPv"

void *alloc_cpu(size_t size) __asm__(ALLOC_CPU);
void free_cpu(void *data) __asm__(FREE_CPU);

ts_torch_allocator ts_torch_hook;

/* Python loads PyTorch locally, where RTLD_NEXT does not look. */
static void *own_function(const char *name) {
    void *library = dlopen("libc10.so", RTLD_LAZY | RTLD_NOLOAD);
    return dlsym(library ? library : RTLD_NEXT, name);
}

void *alloc_cpu(size_t size) {
    /* PyTorch gives an empty tensor no memory, and kernels test for that. */
    void *data = size > 0 ? ts_torch_hook.allocate(size) : NULL;
    if (data || size == 0) {
        return data;
    }
    void *symbol = own_function(ALLOC_CPU);
    void *(*own)(size_t);
    memcpy(&own, &symbol, sizeof symbol);
    return own(size);
}

void free_cpu(void *data) {
    if (data && !ts_torch_hook.free(data)) {
        void *symbol = own_function(FREE_CPU);
        void (*own)(void *);
        memcpy(&own, &symbol, sizeof symbol);
        own(data);
    }
}

/* A library that stands in for the two functions from which PyTorch gets all its host memory. The
 * dynamic linker prefers them to PyTorch's own if the library is loaded first, and globally. It is
 * apart from the worker so that nothing else of tolsweep's becomes global. */
#ifndef TS_KERNELS_WORKER_ALLOCATORS_TORCH_HOOK_H
#define TS_KERNELS_WORKER_ALLOCATORS_TORCH_HOOK_H

#include <stdbool.h>
#include <stddef.h>

/* Where one of these gives NULL or false, PyTorch's own function is called. */
typedef struct ts_torch_allocator {
    void *(*allocate)(size_t size);
    bool (*free)(void *data);
} ts_torch_allocator;

/* Set it before PyTorch is loaded. */
extern ts_torch_allocator ts_torch_hook;

#endif

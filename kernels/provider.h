/* A provider is a source of kernels. It turns a name into something that a worker can call. */
#ifndef TS_KERNELS_PROVIDER_H
#define TS_KERNELS_PROVIDER_H

#include "core/error.h"
#include "core/memory.h"
#include "core/precision.h"

#include <tolsweep/kernel.h>

typedef struct ts_kernel_request {
    const char *name; /* whole: "fused+h100", "planted:dropped-tail" */
    const char *op;
    ts_device device; /* what the user asked for */
} ts_kernel_request;

/* Zeroed before a provider fills it in. */
typedef struct ts_kernel {
    ts_kernel_fn run;
    void *state;            /* reaches `run` as call->state */
    ts_device device;       /* where it wants its tensors */
    ts_precision precision; /* what it declares beyond the suite's */
    const char *version;    /* of the library behind it; NULL for tolsweep's own */
    /* A bit for each input, and each option away from its default, that makes it decline. */
    unsigned lacked_inputs, lacked_options;
    /* Lists of names, or NULL: the parameters that it takes, with * for any, and those of them
     * that have no default. */
    const char *taken_params, *needed_params;
    const char *taken_extras; /* a plugin's TS_TAKES, or NULL */
} ts_kernel;

/* A built-in kernel worth naming: for `list`, and as a candidate for `--explain`. */
typedef struct ts_kernel_entry {
    const char *name;
    const char *description; /* one phrase, saying how its arithmetic differs */
} ts_kernel_entry;

typedef struct ts_provider {
    const char *name; /* a kernel's name up to its first + or : */
    /* Whatever the kernel needs for the worker's whole life comes from the arena. */
    bool (*open)(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                 ts_error *error);
    /* Pushes a ts_kernel_entry for each of the op's kernels, simplest first. May be NULL. */
    void (*list)(const char *op, ts_arena *arena, ts_buffer *entries);
} ts_provider;

/* Opens a kernel of any provider that is linked in. */
bool ts_kernel_open(const ts_kernel_request *request, ts_arena *arena, ts_kernel *kernel,
                    ts_error *error);

void ts_kernel_list(const char *op, ts_arena *arena, ts_buffer *entries);

/* Reads the variants of "family+a+b" as a bit for each one's row in `known`, a table of
 * ts_kernel_entry whose names have no +. */
bool ts_variants_parse(const char *name, const ts_kernel_entry *known, int count, unsigned *chosen,
                       ts_error *error);

#endif

/* The process in which kernels run, apart from the code that judges them. */
#include "kernels/worker/serve.h"

#include <stdio.h>

static bool open_linked(const ts_open_request *names, ts_arena *arena, ts_kernel *kernel,
                        ts_error *error) {
    ts_kernel_request request = {.name = names->kernel, .op = names->op, .device = names->device};
    return ts_kernel_open(&request, arena, kernel, error);
}

int main(void) {
    ts_error error;
    if (!ts_worker_serve(open_linked, NULL, &error)) {
        fprintf(stderr, "tolsweep-worker: %s\n", error.message);
        return 3;
    }
    return 0;
}

#ifdef __SANITIZE_ADDRESS__
/* Kernels are never closed, and a user's may leak as it likes. */
const char *__asan_default_options(void);
const char *__asan_default_options(void) {
    return "detect_leaks=0";
}
#endif

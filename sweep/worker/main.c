/* The process in which kernels run, apart from the code that judges them. */
#include "sweep/worker/serve.h"

#include <stdio.h>

int main(void) {
    ts_error error;
    if (!ts_worker_serve(&error)) {
        fprintf(stderr, "tolsweep-worker: %s\n", error.message);
        return 3;
    }
    return 0;
}

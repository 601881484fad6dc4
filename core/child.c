#include "core/child.h"

#include "core/text.h"

#include <limits.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

const char *ts_python_interpreter(ts_arena *arena) {
    const char *python = getenv("TOLSWEEP_PYTHON");
    if (!python || !python[0]) {
        return "python3";
    }
    /* The worker starts in another folder. Links stay, since they are how a venv is known. */
    char here[PATH_MAX];
    bool is_relative = python[0] != '/' && strchr(python, '/') && getcwd(here, sizeof here);
    return is_relative ? ts_arena_format(arena, "%s/%s", here, python) : python;
}

/* A kernel that called MPI_Init with the launcher's variables would hang the whole job. */
static bool is_of_mpi(const char *variable) {
    static const char *const prefixes[] = {"OMPI_", "OPAL_", "ORTE_", "PMI", "PRTE"};
    for (int i = 0; i < TS_COUNT(prefixes); i++) {
        if (ts_after(variable, prefixes[i])) {
            return true;
        }
    }
    return false;
}

char **ts_child_environment(ts_arena *arena) {
    static const struct {
        const char *name, *value;
    } defaults[] = {
        /* A job has one core, and a library's sums depend on its thread count. MKL, OpenBLAS,
         * oneDNN and PyTorch all follow the first of these. */
        {"OMP_NUM_THREADS", "1"},
        {"TORCHINDUCTOR_COMPILE_THREADS", "1"},
        /* Otherwise JAX takes most of a card's memory, and a second worker could not start. */
        {"XLA_PYTHON_CLIENT_PREALLOCATE", "false"},
    };
    size_t count = 0;
    while (environ[count]) {
        count++;
    }
    char **kept = TS_ZEROS(arena, char *, count + TS_COUNT(defaults) + 1);
    size_t at = 0;
    for (size_t i = 0; i < count; i++) {
        if (!is_of_mpi(environ[i])) {
            kept[at++] = environ[i];
        }
    }
    for (int i = 0; i < TS_COUNT(defaults); i++) {
        if (!getenv(defaults[i].name)) {
            kept[at++] = ts_arena_format(arena, "%s=%s", defaults[i].name, defaults[i].value);
        }
    }
    return kept;
}

#include "runner/pool/mps.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* This is where CUDA's driver looks for the daemon. */
static bool find_daemon(char control[PATH_MAX]) {
    const char *folder = getenv("CUDA_MPS_PIPE_DIRECTORY");
    snprintf(control, PATH_MAX, "%s/control", folder ? folder : "/tmp/nvidia-mps");
    return access(control, F_OK) == 0;
}

bool ts_has_mps(void) {
    char control[PATH_MAX];
    return find_daemon(control);
}

/* The workers could be kept from the daemon, but a site may share out its cards through it. So the
 * choice is left to the user. */
bool ts_refuse_mps(ts_error *error) {
    const char *allowed = getenv("TOLSWEEP_ALLOW_MPS");
    if (allowed && strcmp(allowed, "1") == 0) {
        return true;
    }
    char control[PATH_MAX];
    return !find_daemon(control) ||
           ts_fail(
               error, TS_SYSTEM,
               "the cards are shared through MPS (%s exists). There, a kernel that faults or is "
               "killed can spoil the work of every other client. Ask for a card without MPS, or "
               "set TOLSWEEP_ALLOW_MPS=1 to take that risk",
               control);
}

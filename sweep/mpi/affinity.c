#include "sweep/mpi/affinity.h"

#include "core/system.h"
#include "sweep/mpi/comm.h"

#include <math.h>
#include <sched.h>
#include <stdlib.h>
#include <unistd.h>

/* A container may see every core of its host, and be allowed the time of only a few. */
static double cgroup_quota(void) {
    ts_buffer text = {0};
    ts_error unused;
    double cores = INFINITY;
    if (ts_read_file("/sys/fs/cgroup/cpu.max", 256, &text, &unused)) {
        char *end;
        double quota = strtod(text.data, &end);
        double period = strtod(end, NULL);
        cores = quota > 0 && period > 0 ? ceil(quota / period) : INFINITY;
    }
    ts_buffer_free(&text);
    return cores;
}

static bool is_bound_by_default(void) {
    static const char *const requests[] = {
        "OMPI_MCA_hwloc_base_binding_policy",    "OMPI_MCA_hwloc_base_cpu_list",
        "OMPI_MCA_rmaps_base_mapping_policy",    "OMPI_MCA_rmaps_rank_file_path",
        "PRTE_MCA_hwloc_default_binding_policy", "PRTE_MCA_rmaps_default_mapping_policy"};
    bool by_default = getenv("OMPI_COMM_WORLD_SIZE") && ts_comm().size <= 2;
    for (int i = 0; i < TS_COUNT(requests); i++) {
        by_default = by_default && !getenv(requests[i]);
    }
    return by_default;
}

/* Deals the launcher's cores out among the node's ranks. */
static void take_share(const cpu_set_t *launchers, cpu_set_t *mine) {
    ts_comm_place place = ts_comm();
    int total = CPU_COUNT(launchers);
    CPU_ZERO(mine);
    for (int core = 0, seen = 0; core < CPU_SETSIZE; core++) {
        if (CPU_ISSET(core, launchers) && seen++ * place.local_size / total == place.local_rank) {
            CPU_SET(core, mine);
        }
    }
    sched_setaffinity(0, sizeof *mine, mine);
}

int ts_claim_cores(void) {
    int ranks = ts_comm().local_size;
    cpu_set_t mine;
    cpu_set_t launchers;
    if (sched_getaffinity(0, sizeof mine, &mine) != 0) {
        return 1;
    }
    if (sched_getaffinity(getppid(), sizeof launchers, &launchers) != 0) {
        launchers = mine;
    }
    if (is_bound_by_default() && CPU_COUNT(&launchers) / ranks > CPU_COUNT(&mine)) {
        take_share(&launchers, &mine);
    }
    double node = fmin(fmax(CPU_COUNT(&launchers), CPU_COUNT(&mine)), cgroup_quota());
    return (int)fmax(1, fmin(CPU_COUNT(&mine), floor(node / ranks)));
}

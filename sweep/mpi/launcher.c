#include "sweep/mpi/launcher.h"

#include "core/text.h"

#include <stdio.h>
#include <stdlib.h>

/* The first one that is set counts. So mpirun's come before Slurm's, since mpirun may run inside a
 * step of srun. SLURM_PROCID is no sign, since sbatch sets it without starting any ranks. */
static const struct {
    const char *name;
    bool is_size;
} variables[] = {
    {"OMPI_COMM_WORLD_SIZE", true}, /* Open MPI's mpirun */
    {"PMI_SIZE", true},             /* MPICH's mpiexec, and srun --mpi=pmi2 */
    {"PMI_ID", false},              /* MPICH's mpiexec -pmi-port */
    {"SLURM_STEP_NUM_TASKS", true}, /* any srun */
    {"PMIX_RANK", false},           /* any other launcher that speaks PMIx */
};

ts_launcher_claim ts_read_launcher_claim(void) {
    for (int i = 0; i < TS_COUNT(variables); i++) {
        const char *text = getenv(variables[i].name);
        if (text) {
            long value = strtol(text, NULL, 10);
            bool is_alone = variables[i].is_size && value <= 1;
            return (ts_launcher_claim){is_alone ? NULL : variables[i].name, value,
                                       variables[i].is_size};
        }
    }
    return (ts_launcher_claim){0};
}

/* Open MPI speaks PMIx. It may also have been built with Slurm's library for the older PMI. */
bool ts_launcher_suits_open_mpi(ts_launcher_claim claim) {
    bool speaks_old_pmi = ts_after(claim.variable, "PMI_") != NULL;
    return !speaks_old_pmi || getenv("PMIX_RANK") || getenv("SLURM_JOB_ID");
}

bool ts_launcher_agrees(ts_launcher_claim claim, ts_comm_place place) {
    return claim.value == (claim.is_size ? place.size : place.rank);
}

bool ts_fail_foreign_launcher(ts_launcher_claim claim, const char *library, ts_error *error) {
    char claimed[64];
    snprintf(claimed, sizeof claimed, claim.is_size ? "there are %ld ranks" : "this is rank %ld",
             claim.value);
    return ts_fail(
        error, TS_BAD_INPUT,
        "%s says that %s, but %s does not understand this launcher.\nLaunch with that "
        "library's own mpirun, or with srun --mpi=pmix. To use another Open MPI, put its "
        "lib folder on LD_LIBRARY_PATH",
        claim.variable, claimed, library);
}

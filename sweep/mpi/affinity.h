/* How many of the node's cores are this rank's to use. */
#ifndef TS_SWEEP_MPI_AFFINITY_H
#define TS_SWEEP_MPI_AFFINITY_H

/* At least 1. Open MPI binds each of one or two ranks to a single core unless told otherwise, which
 * would leave a node almost idle. That default is undone here; a binding that was asked for stays.
 */
int ts_claim_cores(void);

#endif

/* How much memory a case takes while it is judged, so that one that cannot fit is refused before
 * any of it is allocated. What a kernel allocates for itself is not counted. */
#ifndef TS_CASES_FOOTPRINT_H
#define TS_CASES_FOOTPRINT_H

#include "cases/case.h"

double ts_case_memory(const ts_case *recipe, int kernels);

/* Fails if that is more than the machine, or this job's cgroup, has. */
bool ts_case_check_memory(const ts_case *recipe, ts_error *error);

#endif

/* The steps of a climb: small changes to a near miss, inside its suite's space. */
#ifndef TS_FUZZ_SEARCH_MUTATE_H
#define TS_FUZZ_SEARCH_MUTATE_H

#include "core/random.h"
#include "fuzz/search/constraints.h"

/* False if the suite leaves nothing that could be changed. It leaves nothing in the arena. */
bool ts_mutate(const ts_suite *suite, const ts_fuzz_case *parent, ts_random *random,
               ts_arena *arena, ts_fuzz_case *child);

#endif

/* What a search has left untried or unjudged for one kernel of one suite, in words. */
#ifndef TS_FUZZ_SEARCH_GAPS_H
#define TS_FUZZ_SEARCH_GAPS_H

#include "fuzz/search/search_state.h"

/* Why the search says nothing about the kernel, or NULL if it does. */
const char *ts_why_unmeasured(const ts_search_state *search_state, int target, ts_arena *arena);

/* A sentence for an option that the suite leaves open, and that had its default in every case that
 * the kernel answered. Otherwise NULL. */
const char *ts_why_unvaried(const ts_search_state *search_state, int row, int option,
                            ts_arena *arena);

#endif

/* A finding in words, as findings.json, its script and the screen all give it. */
#ifndef TS_FUZZ_SEARCH_FINDING_TEXT_H
#define TS_FUZZ_SEARCH_FINDING_TEXT_H

#include "fuzz/search/search_state.h"

/* "dx[0, 1] is 22.908, not 0.45816" */
const char *ts_finding_summary(const ts_search_state *search_state, const ts_finding *finding,
                               ts_arena *arena);

/* How it fared when it was run again; NULL if it has not been. */
const char *ts_finding_repeats(const ts_finding *finding, ts_arena *arena);

/* Whether it may owe its failure to the case that ran before it. */
bool ts_finding_needs_predecessor(const ts_finding *finding);

#endif

/* Makes a failing fuzz case small and plain, for as long as the predicate's budget lasts. Every
 * step is one that was seen to fail in the same way. */
#ifndef TS_FUZZ_SEARCH_SHRINK_H
#define TS_FUZZ_SEARCH_SHRINK_H

#include "fuzz/search/still_fails.h"

/* `reroll` says which values a smaller shape may be tried with. The wider they are, the smaller the
 * result, and the likelier that it slips to another defect of the same kernel. */
void ts_shrink(ts_predicate *predicate, ts_reroll reroll, ts_fuzz_case *fuzz_case);

#endif

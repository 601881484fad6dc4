/* A study's advice as a list of changes, each of which is said once. */
#ifndef TS_ANALYSIS_ASSERTIONS_CHANGES_H
#define TS_ANALYSIS_ASSERTIONS_CHANGES_H

#include "analysis/assertions/sites.h"

/* The sites of TS_CONCERN_ADVICE. */
ts_sites ts_study_changes(const ts_study *study);

/* "atol=0.01 should be atol=0.002", with the reason if it is not in the patch; or why there is no
 * tolerance. */
const char *ts_show_change(const ts_study *study, const ts_site *site);

#endif

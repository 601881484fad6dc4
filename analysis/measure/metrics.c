#include "analysis/measure/metrics.h"

ts_metric_list ts_added_metrics = {ts_metric_table + TS_FORMAT_1_METRICS,
                                   TS_COUNT(ts_metric_table) - TS_FORMAT_1_METRICS};

void ts_metric_clear(const ts_metric *metric, void *metrics) {
    void *field = (char *)metrics + metric->offset;
    if (metric->dtype == TS_F32) {
        *(float *)field = (float)metric->absent;
    } else if (metric->dtype == TS_F64) {
        *(double *)field = metric->absent;
    } else {
        *(int64_t *)field = (int64_t)metric->absent;
    }
}

/* The numbers that measuring gives each result, and the table by which they are stored and
 * exported. A new one takes a field and a row here, and the code that computes it. */
#ifndef TS_ANALYSIS_MEASURE_METRICS_H
#define TS_ANALYSIS_MEASURE_METRICS_H

#include "core/dtype.h"

#include <math.h>
#include <stddef.h>

/* Errors are over the elements where both sides are finite. With no output they are NAN. */
typedef struct ts_metrics {
    int64_t elements;

    /* Against the fp64 reference. */
    double max_abs_err;
    double rms_err;
    double bias;         /* the mean of error * sign(reference): negative is toward zero */
    int64_t worst_index; /* of max_abs_err */
    int64_t nonfinite;   /* elements whose NaN or infinity is not the rounded reference's */
    float max_rel_err;
    float max_ulp_err;
    float rel_l2;
    float exact_share; /* correctly rounded */

    /* Against the suite's `against`, as are the hull and the rules. */
    int64_t unmatched;   /* elements that no tolerance passes: a lone NaN or infinity */
    double mean_ref;     /* of |expected| */
    double max_ref;      /* of |expected| */
    double nmse;         /* sum (actual - expected)^2 / sum actual^2 */
    double base_max_err; /* the `against` kernel's own max_abs_err; NAN when that is no kernel */
    double base_rms_err;

    /* Journals store the fields above as they lie here. Add new ones below. */
} ts_metrics;

/* The parts of a record, by which a command reads only the columns that it needs. A case's suite,
 * index, origin and dtype always come, as do a result's kernel, output, dtype, verdict and flags.
 */
enum {
    TS_PART_SHAPES = 1 << 0,     /* a case's elements, dims and options */
    TS_PART_HASHES = 1 << 1,     /* of inputs and outputs */
    TS_PART_JUDGEMENT = 1 << 2,  /* reason, score, message */
    TS_PART_ERRORS = 1 << 3,     /* absolute ones */
    TS_PART_RELATIVE = 1 << 4,   /* relative errors, with a case's quantisation_error */
    TS_PART_TIMES = 1 << 5,      /* seconds */
    TS_PART_HULLS = 1 << 6,      /* what the need of an atol and an rtol depends on */
    TS_PART_BASELINES = 1 << 7,  /* what the other rules depend on, with a result's elements */
    TS_PART_MAGNITUDES = 1 << 8, /* of the expected values */
    TS_PART_RULES = 1 << 9,      /* whether each rule passed */
    TS_PART_THE_REST = 1 << 10,
    TS_ALL_PARTS = (1 << 11) - 1
};

typedef struct ts_metric {
    const char *name; /* in journals, run.h5 and exports; once released, it keeps its dtype */
    size_t offset;    /* in ts_metrics */
    ts_dtype dtype;
    double absent; /* its value where there was no output, or in a run from before it was added */
    unsigned part;
    bool repeats; /* it is usually the same from row to row, so run.h5 compresses it */
} ts_metric;

/* A field's name, offset and dtype. Only these three types compile. */
/* clang-format off */
#define TS_METRIC(field)                 \
    #field, offsetof(ts_metrics, field), \
    _Generic((ts_metrics){0}.field, float: TS_F32, double: TS_F64, int64_t: TS_I64)
/* clang-format on */

/* In the order of an export. Add rows at the end, with NAN or TS_ABSENT as the absent value. */
static const ts_metric ts_metric_table[] = {
    {TS_METRIC(max_abs_err), NAN, TS_PART_ERRORS},
    {TS_METRIC(max_rel_err), NAN, TS_PART_THE_REST},
    {TS_METRIC(max_ulp_err), NAN, TS_PART_RELATIVE},
    {TS_METRIC(rms_err), NAN, TS_PART_ERRORS},
    {TS_METRIC(rel_l2), NAN, TS_PART_RELATIVE},
    {TS_METRIC(bias), NAN, TS_PART_THE_REST},
    {TS_METRIC(exact_share), NAN, TS_PART_RELATIVE},
    {TS_METRIC(worst_index), 0, TS_PART_THE_REST},
    {TS_METRIC(nonfinite), 0, TS_PART_BASELINES, .repeats = true},
    {TS_METRIC(unmatched), 0, TS_PART_HULLS | TS_PART_BASELINES, .repeats = true},
    {TS_METRIC(mean_ref), NAN, TS_PART_MAGNITUDES},
    {TS_METRIC(max_ref), NAN, TS_PART_MAGNITUDES},
    {TS_METRIC(nmse), NAN, TS_PART_BASELINES},
    {TS_METRIC(base_max_err), NAN, TS_PART_BASELINES},
    {TS_METRIC(base_rms_err), NAN, TS_PART_BASELINES},
};

/* The rows that format 1 was released with, and the bytes of their fields. These never change. */
enum {
    TS_FORMAT_1_METRICS = 15,
    TS_FORMAT_1_METRICS_BYTES = 112
};

typedef struct ts_metric_list {
    const ts_metric *items;
    int count;
} ts_metric_list;

/* The rows after those, which a stored run may lack. Tests change it to act as another release. */
extern ts_metric_list ts_added_metrics;

/* Sets the metric's field of a ts_metrics to its absent value. */
void ts_metric_clear(const ts_metric *metric, void *metrics);

#endif

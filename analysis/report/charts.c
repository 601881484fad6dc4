#include "analysis/report/charts.h"

#include "analysis/tolerance/groups.h"

#include <math.h>

enum {
    OCTAVES = 48
};

typedef struct error_sums {
    double count, log_sum; /* of the errors that are not zero */
    double largest;
} error_sums;

/* The cases in one octave of one size. */
typedef struct size_bin {
    int64_t cases, low, high;
    int64_t verdicts[TS_VERDICT_COUNT];
    error_sums errors[TS_MAX_OUTPUTS];
} size_bin;

typedef struct device_sums {
    ts_sketch seconds;
    ts_sketch errors[TS_MAX_OUTPUTS];
} device_sums;

typedef struct kernel_charts {
    size_bin *bins[TS_MAX_DIMS + 1][OCTAVES];
    device_sums *devices;
} kernel_charts;

struct ts_charts {
    const ts_manifest *manifest;
    ts_arena *arena;
    ts_words devices;
    int *device_of_origin;
    ts_setting_groups *settings; /* for each suite */
    kernel_charts ***slots;      /* for each suite, by kernel, dtype and params */
};

ts_charts *ts_charts_start(const ts_manifest *manifest, ts_words by, ts_arena *arena) {
    ts_charts *charts = TS_TAKE(arena, ts_charts, 1);
    *charts = (ts_charts){manifest, arena, .settings = ts_group_settings(manifest, by, arena),
                          .slots = TS_TAKE(arena, kernel_charts **, manifest->suite_count)};
    charts->devices = ts_manifest_devices(manifest, arena, &charts->device_of_origin);
    for (int s = 0; s < manifest->suite_count; s++) {
        int count = ts_setting_slot_count(&charts->settings[s], &manifest->suites[s]);
        charts->slots[s] = TS_ZEROS(arena, kernel_charts *, count);
    }
    return charts;
}

static kernel_charts **slot_of(const ts_charts *charts, int suite, int kernel, ts_dtype dtype,
                               int group) {
    return &charts->slots[suite][ts_setting_slot(&charts->settings[suite], kernel, dtype, group)];
}

static size_bin *bin_of(kernel_charts *kernel, int row, int64_t size, ts_arena *arena) {
    size_bin **bin = &kernel->bins[row][ts_min(ts_octave_of(size), OCTAVES - 1)];
    if (!*bin) {
        *bin = TS_TAKE(arena, size_bin, 1);
        **bin = (size_bin){.low = size};
    }
    (*bin)->low = ts_min((*bin)->low, size);
    (*bin)->high = ts_max((*bin)->high, size);
    return *bin;
}

static void add_to_sizes(const ts_charts *charts, kernel_charts *kernel, const ts_record *record,
                         ts_answer answer) {
    const ts_suite_info *suite = &charts->manifest->suites[record->suite];
    ts_case_sizes sizes = ts_sizes_of(suite, record);
    ts_verdict verdict = ts_answer_worst(answer)->verdict;
    double logs[TS_MAX_OUTPUTS];
    for (int i = 0; i < answer.count; i++) {
        logs[i] = log(answer.results[i].metrics.max_abs_err);
    }
    for (int row = 0; row <= suite->dims.count; row++) {
        if (sizes.of[row] < 0) {
            continue;
        }
        size_bin *bin = bin_of(kernel, row, sizes.of[row], charts->arena);
        bin->cases++;
        bin->verdicts[verdict]++;
        for (int i = 0; i < answer.count; i++) {
            error_sums *sums = &bin->errors[answer.results[i].output];
            double error = answer.results[i].metrics.max_abs_err;
            if (isfinite(logs[i])) {
                *sums = (error_sums){sums->count + 1, sums->log_sum + logs[i],
                                     error > sums->largest ? error : sums->largest};
            }
        }
    }
}

static void add_to_device(device_sums *device, ts_answer answer, ts_arena *arena) {
    bool timed = false;
    for (int i = 0; i < answer.count; i++) {
        const ts_result *result = &answer.results[i];
        if (ts_verdict_is_measured(result->verdict)) {
            ts_sketch_add(&device->errors[result->output], result->metrics.rel_l2, arena);
            ts_sketch_add(&device->seconds, timed ? NAN : result->seconds, arena);
            timed = true;
        }
    }
}

void ts_charts_add(ts_charts *charts, const ts_record *record) {
    int group = charts->settings[record->suite].of_setting[record->setting];
    for (ts_answer answer = {0}; ts_next_answer(record, &answer);) {
        kernel_charts **kernel =
            slot_of(charts, record->suite, answer.kernel, record->dtype, group);
        if (!*kernel) {
            *kernel = TS_ZEROS(charts->arena, kernel_charts, 1);
            (*kernel)->devices = TS_ZEROS(charts->arena, device_sums, charts->devices.count);
        }
        add_to_sizes(charts, *kernel, record, answer);
        add_to_device(&(*kernel)->devices[charts->device_of_origin[record->origin]], answer,
                      charts->arena);
    }
}

/* Pairs of a value and the share of cases that reach it, closer together toward the tail. */
static json_t *curve_json(const ts_sketch *sketch) {
    static const double body[] = {0.99, 0.95, 0.85, 0.7};
    json_t *curve = json_array();
    double share = 1;
    for (int i = 0; share * (double)sketch->count > 1 || (i == 0 && sketch->count > 0); i++) {
        share = fmax(i < TS_COUNT(body) ? body[i] : share * 0.6, 1 / (double)sketch->count);
        double rank = 1 - share + 0.5 / (double)sketch->count;
        json_array_append_new(
            curve, json_pack("[o f]", ts_json_real(ts_sketch_quantile(sketch, rank)), share));
        share *= 1 - 1e-12; /* so that the last case ends the loop */
    }
    return curve;
}

static json_t *bin_json(const size_bin *bin, int output_count) {
    json_t *verdicts = json_object();
    for (int verdict = 0; verdict < TS_VERDICT_COUNT; verdict++) {
        if (bin->verdicts[verdict] > 0) {
            json_object_set_new(verdicts, ts_verdicts[verdict].name,
                                json_integer(bin->verdicts[verdict]));
        }
    }
    json_t *errors = json_array();
    for (int i = 0; i < output_count; i++) {
        error_sums sums = bin->errors[i];
        json_array_append_new(errors,
                              json_pack("[o o]", ts_json_real(exp(sums.log_sum / sums.count)),
                                        ts_json_real(sums.largest)));
    }
    return json_pack("{si sI sI sI so so}", "octave", ts_octave_of(bin->high), "low",
                     (json_int_t)bin->low, "high", (json_int_t)bin->high, "cases",
                     (json_int_t)bin->cases, "verdicts", verdicts, "errors", errors);
}

static json_t *sizes_json(const ts_suite_info *suite, const kernel_charts *kernel) {
    json_t *sizes = json_array();
    for (int row = 0; row <= suite->dims.count; row++) {
        json_t *bins = json_array();
        for (int k = 0; k < OCTAVES; k++) {
            if (kernel->bins[row][k]) {
                json_array_append_new(bins, bin_json(kernel->bins[row][k], suite->outputs.count));
            }
        }
        json_array_append_new(
            sizes,
            json_pack("{so so}", "name", ts_json_text(ts_size_name(suite, row)), "bins", bins));
    }
    return sizes;
}

static json_t *device_json(const char *name, const device_sums *device, int output_count) {
    json_t *errors = json_array();
    for (int i = 0; i < output_count; i++) {
        const ts_sketch *sketch = &device->errors[i];
        json_array_append_new(errors,
                              json_pack("[o o o]", ts_json_real(ts_sketch_quantile(sketch, 0.5)),
                                        ts_json_real(ts_sketch_quantile(sketch, 0.99)),
                                        ts_json_real(ts_sketch_quantile(sketch, 1))));
    }
    return json_pack("{so sI so so}", "name", ts_json_text(name), "cases",
                     (json_int_t)device->seconds.count, "seconds",
                     ts_json_real(ts_sketch_quantile(&device->seconds, 0.5)), "errors", errors);
}

json_t *ts_charts_json(const ts_charts *charts, const ts_kernel_summary *kernel) {
    const ts_suite_info *suite = &charts->manifest->suites[kernel->suite];
    int group = ts_setting_group_named(&charts->settings[kernel->suite], kernel->params);
    const kernel_charts *own =
        *slot_of(charts, kernel->suite, kernel->kernel, kernel->dtype, group);
    json_t *curves = json_array();
    for (int i = 0; i < suite->outputs.count; i++) {
        const ts_sketch *measures = kernel->outputs[i].measures;
        json_array_append_new(curves, json_pack("{so so}", "max_abs_err",
                                                curve_json(&measures[TS_MAX_ABS_ERR]), "rel_l2",
                                                curve_json(&measures[TS_REL_L2])));
    }
    json_t *devices = json_array();
    for (int d = 0; d < charts->devices.count; d++) {
        if (own->devices[d].seconds.count > 0) {
            json_array_append_new(devices, device_json(charts->devices.items[d], &own->devices[d],
                                                       suite->outputs.count));
        }
    }
    return json_pack("{so so so so}", "outputs", ts_words_json(suite->outputs), "curves", curves,
                     "sizes", sizes_json(suite, own), "devices", devices);
}

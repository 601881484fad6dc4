#include "analysis/store/record.h"

#include <math.h>
#include <string.h>

_Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "journals are little-endian");

/* These structs are the format. They have no padding, and must never change. */
typedef struct packed_case {
    uint64_t input_hash;
    int64_t elements;
    uint16_t dtype, setting;
    uint32_t result_count;
} packed_case;

typedef struct packed_result {
    uint16_t kernel;
    uint8_t output, dtype, verdict, reason, low_flags, hull_size;
    uint64_t output_hash;
    float seconds, score;
    uint32_t message_size; /* with its zero byte; 0 for none */
    uint16_t passed;       /* a bit for each rule */
    uint16_t high_flags;
    char metrics[TS_FORMAT_1_METRICS_BYTES];
} packed_result;

typedef struct packed_outcome {
    int64_t mismatches;
    double max_diff;
} packed_outcome;

_Static_assert(TS_MAX_RULES <= 16, "each rule has a bit in the journal");
_Static_assert(sizeof(packed_result) == 144 && sizeof(ts_asserted) == 32,
               "the journal's format is fixed");
_Static_assert(offsetof(ts_metrics, base_rms_err) + sizeof(double) == TS_FORMAT_1_METRICS_BYTES,
               "a new field goes at the end of ts_metrics");

static void pack_result(const ts_result *result, const ts_suite_info *suite, ts_buffer *bytes) {
    int rule_count = suite->rule_count;
    packed_result packed = {
        .kernel = (uint16_t)result->kernel,
        .output = (uint8_t)result->output,
        .dtype = (uint8_t)result->dtype,
        .verdict = (uint8_t)result->verdict,
        .reason = (uint8_t)result->reason,
        .low_flags = (uint8_t)result->flags,
        .high_flags = (uint16_t)(result->flags >> 8),
        .hull_size = (uint8_t)result->hull.size,
        .output_hash = result->output_hash,
        .seconds = result->seconds,
        .score = result->score,
        .message_size = result->message ? (uint32_t)strlen(result->message) + 1 : 0,
    };
    memcpy(packed.metrics, &result->metrics, sizeof packed.metrics);
    packed_outcome outcomes[TS_MAX_RULES];
    for (int i = 0; i < rule_count; i++) {
        packed.passed |= (uint16_t)(result->rules[i].pass << i);
        outcomes[i] = (packed_outcome){result->rules[i].mismatches, result->rules[i].max_diff};
    }
    ts_buffer_append(bytes, &packed, sizeof packed);
    ts_buffer_append(bytes, &result->asserted, suite->is_pytest ? sizeof(ts_asserted) : 0);
    ts_buffer_append(bytes, result->hull.points, packed.hull_size * sizeof(ts_point));
    ts_buffer_append(bytes, outcomes, (size_t)rule_count * sizeof(packed_outcome));
    ts_buffer_append(bytes, result->message, packed.message_size);
}

void ts_record_pack_cell(const ts_metric *metric, const ts_result *result, ts_buffer *bytes) {
    char cell[TS_CELL_BYTES] = {0};
    memcpy(cell, (const char *)result + offsetof(ts_result, metrics) + metric->offset,
           ts_formats[metric->dtype].size);
    ts_buffer_append(bytes, cell, sizeof cell);
}

void ts_record_pack(const ts_record *record, const ts_suite_info *suite, ts_buffer *bytes) {
    packed_case packed = {record->input_hash, record->elements, (uint16_t)record->dtype,
                          (uint16_t)record->setting, (uint32_t)record->result_count};
    ts_buffer_append(bytes, &packed, sizeof packed);
    ts_buffer_append(bytes, record->dims, (size_t)suite->dims.count * sizeof(int64_t));
    ts_buffer_append(bytes, record->options, (size_t)suite->options.count * sizeof(double));
    ts_buffer_append(bytes, &record->quantisation_error, suite->is_quantised ? sizeof(float) : 0);
    for (int i = 0; i < record->result_count; i++) {
        pack_result(&record->results[i], suite, bytes);
    }
    for (int i = 0; i < record->result_count; i++) {
        for (int m = 0; m < ts_added_metrics.count; m++) {
            ts_record_pack_cell(&ts_added_metrics.items[m], &record->results[i], bytes);
        }
    }
}

static bool take(const char **at, const char *end, void *to, size_t size) {
    if (size > (size_t)(end - *at)) {
        return false;
    }
    memcpy(to, *at, size);
    *at += size;
    return true;
}

static bool is_valid(const packed_result *packed, const ts_suite_info *suite) {
    return packed->kernel < suite->kernels.count && packed->output < suite->outputs.count &&
           packed->dtype < TS_DTYPE_COUNT && packed->verdict < TS_VERDICT_COUNT &&
           packed->reason < TS_REASON_COUNT && packed->hull_size <= TS_HULL_SIZE;
}

static bool unpack_result(const char **at, const char *end, const ts_suite_info *suite,
                          ts_result *result) {
    packed_result packed;
    if (!take(at, end, &packed, sizeof packed) || !is_valid(&packed, suite) ||
        !take(at, end, &result->asserted, suite->is_pytest ? sizeof(ts_asserted) : 0) ||
        !take(at, end, result->hull.points, packed.hull_size * sizeof(ts_point))) {
        return false;
    }
    for (int i = 0; i < suite->rule_count; i++) {
        packed_outcome outcome;
        if (!take(at, end, &outcome, sizeof outcome)) {
            return false;
        }
        result->rules[i] =
            (ts_rule_outcome){packed.passed >> i & 1, outcome.mismatches, outcome.max_diff};
    }
    size_t message_size = packed.message_size;
    if (message_size > (size_t)(end - *at) || (message_size > 0 && (*at)[message_size - 1])) {
        return false;
    }
    result->message = message_size > 0 ? *at : NULL;
    *at += message_size;
    result->kernel = packed.kernel;
    result->output = packed.output;
    result->dtype = packed.dtype;
    result->verdict = packed.verdict;
    result->reason = packed.reason;
    result->flags = packed.low_flags | (unsigned)packed.high_flags << 8;
    result->hull.size = packed.hull_size;
    result->output_hash = packed.output_hash;
    result->seconds = packed.seconds;
    result->score = packed.score;
    memcpy(&result->metrics, packed.metrics, sizeof packed.metrics);
    return true;
}

bool ts_record_unpack_format_1(const char **at, const char *end, const ts_suite_info *suite,
                               ts_arena *arena, ts_record *record) {
    for (int i = 0; i < TS_MAX_DIMS; i++) {
        record->dims[i] = TS_ABSENT;
    }
    memset(record->options, 0, sizeof record->options);
    record->quantisation_error = NAN;
    packed_case packed;
    if (!take(at, end, &packed, sizeof packed) || packed.dtype >= TS_DTYPE_COUNT ||
        packed.setting >= ts_max(suite->settings.count, 1) ||
        packed.result_count > (uint32_t)(suite->kernels.count * suite->outputs.count) ||
        !take(at, end, record->dims, (size_t)suite->dims.count * sizeof(int64_t)) ||
        !take(at, end, record->options, (size_t)suite->options.count * sizeof(double)) ||
        !take(at, end, &record->quantisation_error, suite->is_quantised ? sizeof(float) : 0)) {
        return false;
    }
    record->input_hash = packed.input_hash;
    record->elements = packed.elements;
    record->dtype = packed.dtype;
    record->setting = packed.setting;
    record->result_count = (int)packed.result_count;
    record->results = TS_TAKE(arena, ts_result, record->result_count);
    for (int i = 0; i < record->result_count; i++) {
        if (!unpack_result(at, end, suite, &record->results[i])) {
            return false;
        }
    }
    return true;
}

bool ts_record_unpack(const char **at, const char *end, const ts_suite_info *suite, ts_arena *arena,
                      ts_record *record) {
    if (!ts_record_unpack_format_1(at, end, suite, arena, record)) {
        return false;
    }
    for (int i = 0; i < record->result_count; i++) {
        for (int m = 0; m < ts_added_metrics.count; m++) {
            const ts_metric *metric = &ts_added_metrics.items[m];
            char cell[TS_CELL_BYTES];
            if (!take(at, end, cell, sizeof cell)) {
                return false;
            }
            memcpy((char *)&record->results[i] + offsetof(ts_result, metrics) + metric->offset,
                   cell, ts_formats[metric->dtype].size);
        }
    }
    return true;
}

#include "analysis/assertions/export.h"

#include "analysis/assertions/study.h"

typedef struct exporting {
    ts_study study;
    ts_table_writer table;
    int64_t rows;
} exporting;

static void put_row(exporting *out, const ts_assertion *a, const char *device, int64_t trial,
                    const ts_result *result) {
    ts_table_writer *table = &out->table;
    bool failed = (result->flags & TS_ASSERTION_FAILED) != 0;
    bool is_skipped = result->verdict == TS_UNSUPPORTED;
    ts_start_row(table);
    ts_put_text(table, "test", a->test);
    ts_put_text(table, "file", a->file);
    ts_put_integer(table, "line", a->line, true);
    ts_put_text(table, "form", ts_form_names[a->form]);
    ts_put_text(table, "state", ts_state_names[a->state]);
    ts_put_text(table, "output_dtype", ts_json_text_at(a->description, "dtype"));
    ts_put_text(table, "device", device);
    ts_put_integer(table, "trial", trial, true);
    ts_put_bare(table, "failed", is_skipped ? NULL : failed ? "true" : "false");
    ts_put_real(table, "atol", result->asserted.atol, TS_DOUBLE_DIGITS);
    ts_put_real(table, "rtol", result->asserted.rtol, TS_DOUBLE_DIGITS);
    ts_put_real(table, "value", result->asserted.value, TS_DOUBLE_DIGITS);
    ts_put_real(table, "max_abs_err", result->metrics.max_abs_err, TS_DOUBLE_DIGITS);
    ts_put_real(table, "max_ref", result->metrics.max_ref, TS_DOUBLE_DIGITS);
    ts_put_integer(table, "elements", result->metrics.elements, a->form >= TS_FORM_EXACT);
    ts_put_real(table, "seconds", a->form == TS_FORM_TEST ? result->seconds : NAN, TS_FLOAT_DIGITS);
    ts_put_integer(table, "flags", result->flags, true);
    ts_put_hash(table, "output_hash", result->output_hash);
    ts_put_text(table, "message", result->message);
    ts_put_text(table, "replay", failed ? ts_study_replay(&out->study, a, trial) : NULL);
    ts_end_row(table);
}

static bool put_record(void *context, const ts_record *record, ts_error *error) {
    exporting *out = context;
    ts_mark mark = ts_arena_mark(out->study.arena);
    const char *device = out->study.run->manifest->suites[record->suite].name;
    for (int i = 0; i < record->result_count; i++) {
        const ts_result *result = &record->results[i];
        put_row(out, &out->study.assertions[result->kernel], device, record->index, result);
    }
    out->rows += record->result_count;
    ts_arena_rewind(out->study.arena, mark);
    return ts_table_flush(&out->table, false, error);
}

bool ts_export_trials(ts_run_file *run, const ts_export_request *request, ts_arena *arena,
                      int64_t *rows, ts_error *error) {
    exporting out = {.table = {request->format, request->sink, request->context, arena}};
    bool fine = ts_study_open(&out.study, run, arena, error);
    if (fine && request->format == TS_CSV) {
        out.table.heading = true;
        put_row(&out, &(ts_assertion){0}, NULL, 0, &(ts_result){0});
        out.table.heading = false;
    }
    fine = fine && ts_run_file_walk(run, TS_ALL_PARTS, put_record, &out, error) &&
           ts_table_flush(&out.table, true, error);
    *rows = out.rows;
    ts_buffer_free(&out.table.text);
    ts_study_close(&out.study);
    return fine;
}

#include "analysis/report/report.h"
#include "cli/tolerance_common.h"
#include "core/json.h"
#include "core/output_file.h"

#include <string.h>

static ts_exit write_report(ts_reading *reading, const ts_args *args, ts_error *error) {
    ts_arena *arena = reading->arena;
    const char *path = ts_arg(args, "output") ? ts_arg(args, "output") : "report.html";
    ts_tolerance_request request;
    ts_calibration calibration;
    ts_words checked;
    if (!ts_check_output(reading, path, "a report", ts_is_report, error) ||
        !ts_arg_by_params(args, reading, &checked, error) ||
        !ts_request_from_args(args, "allclose", reading, &request, error) ||
        !ts_calibrate(&reading->run, &request, arena, &calibration, error)) {
        return TS_EXIT_FAILED;
    }
    if (calibration.groups.count == 0) {
        return ts_fail_empty(reading, error);
    }
    const ts_defect_runs *runs = ts_run_defects(reading, args, &calibration, true, error);
    ts_report report;
    if (!runs ||
        !ts_report_make(&calibration, runs, ts_reading_replayer(reading), arena, &report, error) ||
        !ts_write_file(path, report.page, strlen(report.page), error)) {
        return TS_EXIT_FAILED;
    }
    const char *gaps = ts_run_file_gaps(&reading->run, arena);
    if (args->json) {
        ts_give_json(args,
                     json_pack("{so sI so so}", "output", ts_json_text(path), "bytes",
                               (json_int_t)strlen(report.page), "text", ts_json_text(report.answer),
                               "unfinished", ts_json_text(gaps)));
    } else {
        ts_print_paragraph(0, "%s%s%s", report.answer, gaps ? " " : "", gaps ? gaps : "");
        ts_print_paragraph(0, "Wrote %s (%s). Open it in a browser; it needs no network.", path,
                           ts_show_bytes((double)strlen(report.page)).text);
    }
    return TS_EXIT_FINE;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(write_report, args, arena, error);
}

const ts_command ts_report_command = {
    .name = "report",
    .summary = "Write a run's answer and charts as one offline HTML file",
    .operands = "run.h5 -o report.html",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {{"output", "FILE", "where to write (default: report.html)", 'o'},
              TS_BY_PARAMS_FLAG,
              TS_PROMISE_FLAGS},
    .example = "tolsweep report run.h5 -o report.html",
    .run = run,
};

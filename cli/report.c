#include "analysis/report/report.h"
#include "cli/pytest_run.h"
#include "cli/tolerance_common.h"
#include "core/output_file.h"

#include <string.h>

static ts_exit write_report(ts_reading *reading, const ts_args *args, ts_error *error) {
    if (reading->run.manifest->is_pytest) {
        return ts_pytest_report(reading, args, error);
    }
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
    ts_tell_of_report(args, path, report.page, report.answer,
                      ts_run_file_gaps(&reading->run, arena));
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

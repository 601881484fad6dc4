#include "analysis/assertions/export.h"
#include "cli/pytest_run.h"
#include "core/json.h"
#include "core/output_file.h"
#include "core/system.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

typedef struct destination {
    const char *name;
    int fd;
} destination;

static bool write_piece(void *context, const char *text, size_t size, ts_error *error) {
    const destination *to = context;
    return ts_write_all(to->fd, text, size) ||
           ts_fail_errno(error, TS_SYSTEM, "cannot write %s", to->name);
}

static const char *const format_names[] = {[TS_CSV] = "csv", [TS_JSON_LINES] = "jsonl"};

/* `path` is NULL for the standard output, where --json asks for the rows themselves as JSON. */
static bool read_format(const ts_args *args, const char *path, ts_table_format *format,
                        ts_error *error) {
    const char *name = ts_arg(args, "format");
    const char *ending = path ? strrchr(path, '.') : NULL;
    bool is_csv = ending && strcasecmp(ending, ".csv") == 0;
    bool is_json = ending && !strchr(ending, '/') && strstr(ending, "json");
    int row = is_json || (args->json && !is_csv) ? TS_JSON_LINES : TS_CSV;
    if (name && !ts_parse_name("format", name, TS_ALL_NAMES(format_names), &row, error)) {
        return ts_fail_in(error, "--format");
    }
    *format = (ts_table_format)row;
    return path || !args->json || row == TS_JSON_LINES ||
           ts_fail(error, TS_BAD_INPUT, "--json keeps the output for JSON; add -o results.csv");
}

static bool export_rows(ts_reading *reading, const ts_export_request *request, int64_t *rows,
                        ts_error *error) {
    return (reading->run.manifest->is_pytest ? ts_export_trials : ts_export)(
        &reading->run, request, reading->arena, rows, error);
}

/* An export of nothing leaves the last one in place. */
static bool export_to(const char *path, ts_reading *reading, ts_export_request request,
                      int64_t *rows, ts_error *error) {
    ts_output_file file;
    if (!ts_check_output(reading, path, "an exported table", ts_is_export, error) ||
        !ts_output_file_open(&file, path, reading->arena, error)) {
        return false;
    }
    request.context = &(destination){path, file.fd};
    bool written = export_rows(reading, &request, rows, error);
    if (written && *rows > 0) {
        return ts_output_file_commit(&file, error);
    }
    ts_output_file_abandon(&file);
    return written;
}

static ts_exit export_run(ts_reading *reading, const ts_args *args, ts_error *error) {
    const char *path = ts_arg(args, "output");
    path = path && strcmp(path, "-") != 0 ? path : NULL;
    destination out = {"the output", STDOUT_FILENO};
    ts_export_request request = {
        .replayer = ts_reading_replayer(reading), .sink = write_piece, .context = &out};
    if (!read_format(args, path, &request.format, error) ||
        (reading->run.manifest->is_pytest && !ts_check_pytest_flags(args, error))) {
        return TS_EXIT_FAILED;
    }
    int64_t rows;
    if (!(path ? export_to(path, reading, request, &rows, error)
               : export_rows(reading, &request, &rows, error))) {
        return TS_EXIT_FAILED;
    }
    if (rows == 0) {
        return ts_fail_empty(reading, error);
    }
    const char *gaps = ts_run_file_gaps(&reading->run, reading->arena);
    if (path && args->json) {
        ts_give_json(args, json_pack("{so ss sI so}", "output", ts_json_text(path), "format",
                                     format_names[request.format], "rows", (json_int_t)rows,
                                     "unfinished", ts_json_text(gaps)));
    } else if (gaps) {
        fprintf(stderr, "%s\n", gaps);
    }
    return TS_EXIT_FINE;
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    return ts_with_run(export_run, args, arena, error);
}

const ts_command ts_export_command = {
    .name = "export",
    .summary = "Write a run's results as CSV or JSON Lines, a row for each",
    .operands = "run.h5",
    .least_operands = 1,
    .most_operands = 1,
    .flags = {{"output", "FILE", "where to write (default: standard output)", 'o'},
              {"format", "NAME", "csv or jsonl (default: by the file's ending, else csv)"},
              TS_SELECTION_FLAGS},
    .example = "tolsweep export run.h5 -o results.csv",
    .run = run,
};

/* tolsweep export */
#include "analysis/export.h"
#include "cli/reading.h"
#include "core/system.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/stat.h>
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

static bool read_format(const ts_args *args, ts_table_format *format, ts_error *error) {
    static const char *const names[] = {[TS_CSV] = "csv", [TS_JSON_LINES] = "jsonl"};
    const char *name = ts_arg(args, "format");
    const char *ending = ts_arg(args, "output") ? strrchr(ts_arg(args, "output"), '.') : NULL;
    bool is_csv = ending && strcasecmp(ending, ".csv") == 0;
    int row =
        (args->json && !is_csv) || (ending && strstr(ending, "json")) ? TS_JSON_LINES : TS_CSV;
    if (name && !ts_parse_name("format", name, TS_ALL_NAMES(names), &row, error)) {
        return ts_fail_in(error, "--format");
    }
    *format = (ts_table_format)row;
    return true;
}

/* A file takes its name only when it is whole. A pipe, a device or a link is written in place. */
static bool export_to(const char *path, ts_reading *reading, ts_export_request request,
                      ts_error *error) {
    struct stat status;
    bool in_place = lstat(path, &status) == 0 && !S_ISREG(status.st_mode);
    const char *target =
        in_place ? path : ts_arena_format(reading->arena, "%s.%d.tmp", path, (int)getpid());
    destination to = {path, open(target, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666)};
    if (to.fd < 0) {
        return ts_fail_errno(error, TS_BAD_INPUT, "cannot write %s", path);
    }
    request.context = &to;
    bool written = ts_export(&reading->run, &request, reading->arena, error);
    close(to.fd);
    if (!in_place && !written) {
        unlink(target);
    }
    return written && (in_place || ts_replace_file(target, path, error));
}

static ts_exit export_run(ts_reading *reading, const ts_args *args, ts_error *error) {
    const char *path = ts_arg(args, "output");
    destination out = {"the output", STDOUT_FILENO};
    ts_export_request request = {
        .replayer = ts_reading_replayer(reading), .sink = write_piece, .context = &out};
    if (!read_format(args, &request.format, error)) {
        return TS_EXIT_FAILED;
    }
    bool written =
        path && strcmp(path, "-") != 0
            ? ts_check_output(reading, path, error) && export_to(path, reading, request, error)
            : ts_export(&reading->run, &request, reading->arena, error);
    const char *gaps = written ? ts_run_file_gaps(&reading->run, reading->arena) : NULL;
    if (gaps) {
        fprintf(stderr, "%s\n", gaps);
    }
    return written ? TS_EXIT_FINE : TS_EXIT_FAILED;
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
              {"format", "NAME", "csv or jsonl (default: by the file's ending, else csv)", 0},
              TS_SELECTION_FLAGS},
    .example = "tolsweep export run.h5 -o results.csv",
    .run = run,
};

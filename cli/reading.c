#include "cli/reading.h"

#include "core/kernel_name.h"
#include "core/system.h"
#include "sweep/custom/declaration.h"
#include "sweep/draw.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum {
    LINE_WIDTH = 100,
    MOST_COLUMNS = 32,
    MOST_SUSPECTS = 5 /* that lead a command's output */
};

bool ts_reading_open(const char *path, const ts_args *args, ts_arena *arena, ts_reading *reading,
                     ts_error *error) {
    *reading = (ts_reading){.arena = arena};
    ts_selection selection = {ts_arg(args, "suite"), ts_arg(args, "kernel"), ts_arg(args, "dtype")};
    if (!ts_run_file_open(path, selection, arena, &reading->run, error)) {
        return false;
    }
    const ts_manifest *manifest = reading->run.manifest;
    ts_error ignored;
    reading->has_config = ts_config_parse(path, manifest->config, strlen(manifest->config), arena,
                                          &reading->config, &ignored) &&
                          reading->config.suite_count == manifest->suite_count;
    return true;
}

void ts_reading_close(ts_reading *reading) {
    ts_run_file_close(&reading->run);
}

ts_exit ts_with_run(ts_reading_job job, const ts_args *args, ts_arena *arena, ts_error *error) {
    ts_reading reading;
    ts_exit status = ts_reading_open(args->operands[0], args, arena, &reading, error)
                         ? job(&reading, args, error)
                         : TS_EXIT_FAILED;
    ts_reading_close(&reading);
    return status;
}

/* A path in "provider:PATH:NAME" starts at the config's folder, but replay's at the working one. */
static const char *kernel_word(const ts_reading *reading, const char *kernel) {
    ts_arena *arena = reading->arena;
    return ts_shell_word(arena, ts_kernel_rebase(kernel, reading->config.folder, arena));
}

static const char *replay_line(void *context, const ts_example *example, const ts_rule *rule) {
    const ts_reading *reading = context;
    if (!reading->has_config) {
        return NULL;
    }
    ts_arena *arena = reading->arena;
    const ts_manifest *manifest = reading->run.manifest;
    const ts_suite_info *suite = &manifest->suites[example->suite];
    ts_case recipe = ts_draw_case(&reading->config, example->suite, example->index);
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep replay %s --kernel %s",
                    ts_shell_word(arena, ts_case_text(&recipe, arena)),
                    kernel_word(reading, suite->kernels.items[example->kernel]));
    if (ts_custom_of(recipe.outline.op)) {
        ts_buffer_print(&line, " --config %s", ts_shell_word(arena, reading->run.path));
    }
    if (strcmp(suite->against, "reference") != 0) {
        ts_buffer_print(&line, " --against %s", kernel_word(reading, suite->against));
    }
    if (rule) {
        ts_buffer_print(&line, " --rule %s", ts_shell_word(arena, ts_rule_show(rule, arena)));
    }
    double timeout = reading->config.suites[example->suite].lineup.timeout;
    if (timeout != TS_USUAL_TIMEOUT) {
        ts_buffer_print(&line, " --timeout %ss", ts_show_real(timeout).text);
    }
    if (strcmp(manifest->device, "cuda") == 0) {
        ts_buffer_print(&line, " --device cuda");
    }
    return ts_buffer_finish(&line, arena);
}

ts_replayer ts_reading_replayer(ts_reading *reading) {
    return (ts_replayer){replay_line, reading};
}

ts_words ts_listed_words(const ts_args *args, const char *flag, ts_arena *arena) {
    ts_buffer words = {0};
    int cursor = 0;
    for (const char *at; (at = ts_arg_next(args, flag, &cursor));) {
        for (size_t size; *(at += strspn(at, ", ")); at += size) {
            size = strcspn(at, ", ");
            *TS_PUSH(&words, const char *) = ts_arena_copy_text(arena, at, size);
        }
    }
    int count = (int)TS_LENGTH(&words, const char *);
    return (ts_words){count, ts_buffer_finish(&words, arena)};
}

bool ts_check_output(const ts_reading *reading, const char *path, ts_error *error) {
    const char *ending = strrchr(path, '.');
    bool is_run = ts_same_file(path, reading->run.path) ||
                  (ending && (strcmp(ending, ".h5") == 0 || strcmp(ending, ".journal") == 0));
    return !is_run ||
           ts_fail(error, TS_BAD_INPUT,
                   "-o %s names a run, which must not be written over; choose another name", path);
}

ts_exit ts_fail_empty(const ts_reading *reading, ts_error *error) {
    const ts_run_file *run = &reading->run;
    int64_t held = 0;
    for (int s = 0; s < run->manifest->suite_count; s++) {
        held += run->coverage[s].held;
    }
    const char *gaps = ts_run_file_gaps(run, reading->arena);
    ts_error_set(error, TS_TOO_LITTLE, "%s holds no %s.%s%s", run->path,
                 held > 0 ? "measured case of the kind asked for" : "cases", gaps ? " " : "",
                 gaps ? gaps : "");
    return TS_EXIT_FAILED;
}

/* In characters, not bytes. */
static int width_of(const char *text, size_t size) {
    int width = 0;
    for (size_t i = 0; i < size; i++) {
        width += (text[i] & 0xc0) != 0x80;
    }
    return width;
}

static const char *plain_format(ts_arena *arena, const char *format, va_list args) {
    char *text = NULL;
    const char *plain = vasprintf(&text, format, args) < 0 ? NULL : ts_plain_text(arena, text);
    if (plain) {
        free(text);
    }
    return plain ? plain : "";
}

void ts_print_paragraph(int indent, const char *format, ...) {
    ts_arena arena = {0};
    va_list args;
    va_start(args, format);
    const char *at = plain_format(&arena, format, args);
    va_end(args);
    for (int column = 0; *at; at += strspn(at, " ")) {
        size_t size = strcspn(at, " ");
        if (column > 0 && column + 1 + width_of(at, size) > LINE_WIDTH) {
            putchar('\n');
            column = 0;
        }
        int gap = column > 0 ? 1 : indent;
        printf("%*s%.*s", gap, "", (int)size, at);
        column += gap + width_of(at, size);
        at += size;
    }
    putchar('\n');
    ts_arena_free(&arena);
}

void ts_print_code(int indent, const char *lines) {
    ts_arena arena = {0};
    while (lines && *lines) {
        size_t size = strcspn(lines, "\n");
        printf("%*s%s\n", indent, "",
               ts_plain_text(&arena, ts_arena_copy_text(&arena, lines, size)));
        lines += size + (lines[size] == '\n');
    }
    ts_arena_free(&arena);
}

void ts_print_replay(ts_reading *reading, int indent, const ts_example *example,
                     const ts_rule *rule) {
    ts_print_code(indent, replay_line(reading, example, rule));
}

void ts_print_alarms(ts_reading *reading, ts_alarms alarms) {
    int suspects = 0;
    for (int i = 0; i < alarms.count; i++) {
        const ts_alarm *alarm = &alarms.items[i];
        if (alarm->verdict != TS_SUSPECT || ++suspects <= MOST_SUSPECTS) {
            ts_print_paragraph(0, "%s", alarm->sentence);
            ts_print_replay(reading, 2, &alarm->counts->worst[alarm->verdict], NULL);
        }
    }
    if (suspects > MOST_SUSPECTS) {
        ts_print_paragraph(0, "%d more groups have suspects, at fewer sigma; --json lists them.",
                           suspects - MOST_SUSPECTS);
    }
    const char *gaps = ts_run_file_gaps(&reading->run, reading->arena);
    if (gaps) {
        ts_print_paragraph(0, "%s", gaps);
    }
}

void ts_print_next(const ts_reading *reading, const char *command, const char *rest) {
    putchar('\n');
    ts_print_code(0, ts_arena_format(reading->arena, "Next: tolsweep %s %s%s%s", command,
                                     ts_shell_word(reading->arena, reading->run.path),
                                     *rest ? " " : "", rest));
}

void ts_table_cell(ts_table *table, const char *format, ...) {
    va_list args;
    va_start(args, format);
    *TS_PUSH(&table->cells, const char *) = plain_format(table->arena, format, args);
    va_end(args);
}

void ts_table_end_row(ts_table *table) {
    *TS_PUSH(&table->cells, const char *) = NULL;
}

void ts_table_headings(ts_table *table, const char *headings) {
    for (const char *at = headings; *at;) {
        size_t size = strcspn(at, "|");
        ts_table_cell(table, "%.*s", (int)size, at);
        at += size + (at[size] == '|');
    }
    ts_table_end_row(table);
}

void ts_table_print(ts_table *table, int indent) {
    const char **cells = TS_ITEMS(&table->cells, const char *);
    int64_t count = TS_LENGTH(&table->cells, const char *);
    int widths[MOST_COLUMNS] = {0};
    for (int64_t i = 0, column = 0; i < count; column = cells[i++] ? column + 1 : 0) {
        if (cells[i] && column < MOST_COLUMNS) {
            widths[column] = (int)ts_max(widths[column], width_of(cells[i], strlen(cells[i])));
        }
    }
    int gap = indent;
    for (int64_t i = 0, column = 0; i < count; column = cells[i++] ? column + 1 : 0) {
        if (cells[i]) {
            printf("%*s%s", gap, "", cells[i]);
            gap = 2 + (column < MOST_COLUMNS ? widths[column] - width_of(cells[i], strlen(cells[i]))
                                             : 0);
        } else {
            putchar('\n');
            gap = indent;
        }
    }
    ts_buffer_free(&table->cells);
}

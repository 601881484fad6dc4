#include "cli/run_common.h"

#include "analysis/store/param_groups.h"
#include "cases/config/custom_op.h"
#include "cases/config/draw.h"
#include "core/system.h"
#include "runner/replay_command.h"
#include "sweep/run_writer.h"

#include <stdio.h>
#include <string.h>

enum {
    MOST_SUSPECTS = 5 /* that lead a command's output */
};

bool ts_reading_open(const char *path, const ts_args *args, ts_arena *arena, ts_reading *reading,
                     ts_error *error) {
    *reading = (ts_reading){.arena = arena};
    ts_selection selection = {ts_arg(args, "suite"), ts_arg(args, "kernel"), ts_arg(args, "dtype")};
    if (!ts_run_file_open(path, selection, arena, &reading->run, error)) {
        return false;
    }
    if (reading->run.ignored_journal) {
        fprintf(stderr, "%s\n", ts_plain_text(arena, reading->run.ignored_journal));
    }
    const ts_manifest *manifest = reading->run.manifest;
    ts_error ignored;
    reading->has_config = ts_config_of_run(manifest, path, arena, &reading->config, &ignored) &&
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

static const char *replay_line(void *context, const ts_example *example, const ts_rule *rule) {
    const ts_reading *reading = context;
    if (!reading->has_config) {
        return NULL;
    }
    ts_arena *arena = reading->arena;
    const ts_manifest *manifest = reading->run.manifest;
    const ts_suite_info *suite = &manifest->suites[example->suite];
    ts_case recipe = ts_draw_case(&reading->config, example->suite, example->index);
    ts_replay replay = {.subject = ts_case_text(&recipe, arena),
                        .kernel = suite->kernels.items[example->kernel],
                        .against = ts_is_against_reference(suite) ? NULL : suite->against,
                        .rule = rule,
                        .config = ts_custom_of(recipe.spec.op) ? reading->run.path : NULL,
                        .folder = reading->config.folder,
                        .timeout = reading->config.suites[example->suite].kernel_set.timeout,
                        .device = strcmp(manifest->device, "cuda") == 0 ? TS_CUDA : TS_CPU};
    return ts_replay_line(&replay, arena);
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

bool ts_arg_by_params(const ts_args *args, const ts_reading *reading, ts_words *by,
                      ts_error *error) {
    *by = ts_listed_words(args, "by", reading->arena);
    for (int i = 0; i < by->count; i++) {
        if (!ts_names_params(reading->run.manifest, by->items[i])) {
            return ts_fail(error, TS_BAD_INPUT,
                           "--by %s: no suite has that under `params`; give a parameter's name, or "
                           "params for them all",
                           by->items[i]);
        }
    }
    return true;
}

bool ts_check_output(const ts_reading *reading, const char *path, const char *kind,
                     ts_is_own_output *is_own, ts_error *error) {
    const char *ending = strrchr(path, '.');
    bool is_run = ts_same_file(path, reading->run.path) ||
                  (ending && (strcmp(ending, ".h5") == 0 || strcmp(ending, ".journal") == 0));
    if (is_run) {
        return ts_fail(error, TS_BAD_INPUT,
                       "-o %s names a run, which must not be written over; choose another name",
                       path);
    }
    return ts_check_replaceable(path, kind, is_own, error);
}

void ts_tell_of_report(const ts_args *args, const char *path, const char *page, const char *answer,
                       const char *gaps) {
    if (args->json) {
        ts_give_json(args, json_pack("{so sI so so}", "output", ts_json_text(path), "bytes",
                                     (json_int_t)strlen(page), "text", ts_json_text(answer),
                                     "unfinished", ts_json_text(gaps)));
    } else {
        ts_print_paragraph(0, "%s%s%s", answer, gaps ? " " : "", gaps ? gaps : "");
        ts_print_paragraph(0, "Wrote %s (%s). Open it in a browser; it needs no network.", path,
                           ts_show_bytes((double)strlen(page)).text);
    }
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

void ts_print_replay(ts_reading *reading, int indent, const ts_example *example,
                     const ts_rule *rule) {
    ts_print_code(indent, replay_line(reading, example, rule));
}

/* The worst case comes first, and then the worst of each other reason. */
static void print_alarm(ts_reading *reading, const ts_alarm *alarm) {
    const ts_example *worst = &alarm->counts->worst[alarm->verdict];
    const char *traceback = worst->message ? strchr(worst->message, '\n') : NULL;
    ts_print_coloured(ts_verdict_is_finding(alarm->verdict, false) ? TS_RED : TS_YELLOW, 0, "%s",
                      alarm->sentence);
    ts_print_code(4, traceback ? traceback + 1 : NULL);
    ts_print_replay(reading, 2, worst, NULL);
    for (ts_reason reason = 0; reason < TS_REASON_COUNT; reason++) {
        if (reason != worst->reason && ts_has_reason(alarm->counts, alarm->verdict, reason)) {
            ts_print_paragraph(2, "A case in which %s:", ts_reasons[reason].meaning);
            ts_print_replay(reading, 2, &alarm->counts->worst_by_reason[reason], NULL);
        }
    }
}

void ts_print_alarms(ts_reading *reading, ts_alarms alarms) {
    int suspects = 0;
    for (int i = 0; i < alarms.count; i++) {
        const ts_alarm *alarm = &alarms.items[i];
        if (ts_verdict_is_finding(alarm->verdict, false) || ++suspects <= MOST_SUSPECTS) {
            print_alarm(reading, alarm);
        }
    }
    if (suspects > MOST_SUSPECTS) {
        ts_print_paragraph(0, "%d more groups are not `ok`, with no finding; --json lists them.",
                           suspects - MOST_SUSPECTS);
    }
    const char *gaps = ts_run_file_gaps(&reading->run, reading->arena);
    if (gaps) {
        ts_print_coloured(TS_YELLOW, 0, "%s", gaps);
    }
}

static bool is_carried(const ts_args *args, const char *command, const char *flag) {
    static const char *const always[] = {"suite",      "kernel",     "dtype",   "rate",
                                         "confidence", "test-cases", "headroom"};
    static const char *const to_itself[] = {"rule", "by", "across"};
    return ts_name_find(TS_ALL_NAMES(always), flag) >= 0 ||
           (strcmp(args->command, command) == 0 &&
            ts_name_find(TS_ALL_NAMES(to_itself), flag) >= 0);
}

void ts_print_next(const ts_reading *reading, const ts_args *args, const char *command,
                   const char *rest) {
    ts_arena *arena = reading->arena;
    ts_buffer line = {0};
    ts_buffer_print(&line, "tolsweep %s %s", command, ts_shell_word(arena, reading->run.path));
    for (int i = 0; i < args->given_count; i++) {
        ts_given given = args->given[i];
        if (is_carried(args, command, given.name)) {
            ts_buffer_print(&line, " --%s %s", given.name, ts_shell_word(arena, given.value));
        }
    }
    ts_buffer_print(&line, "%s%s", rest ? " " : "", rest ? rest : "");
    ts_print_next_line(ts_buffer_finish(&line, arena));
}

bool ts_print_replay_next(ts_reading *reading, ts_alarms alarms) {
    if (alarms.count == 0 || !ts_verdict_is_finding(alarms.items[0].verdict, false)) {
        return false;
    }
    const ts_alarm *gravest = &alarms.items[0];
    const char *line = replay_line(reading, &gravest->counts->worst[gravest->verdict], NULL);
    if (line) {
        ts_print_next_line(line);
    }
    return line != NULL;
}

void ts_print_verbose_hint(void) {
    ts_print_coloured(TS_FAINT, 0, "Details: add --verbose.");
}

/* A run holds its config, so the lines that replay its cases need no other file. */
bool ts_arg_custom_ops(const ts_args *args, ts_arena *arena, ts_config *config, ts_error *error) {
    const char *path = ts_arg(args, "config");
    *config = (ts_config){0};
    if (!path || !ts_is_run_file(path, arena)) {
        return !path || ts_config_load_ops(path, arena, config, error);
    }
    ts_run_file run;
    bool read = ts_run_file_open(path, (ts_selection){0}, arena, &run, error) &&
                ts_config_of_run(run.manifest, path, arena, config, error);
    ts_run_file_close(&run);
    return read;
}

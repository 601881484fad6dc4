#include "sweep/merge.h"

#include "cli/startup_flags.h"
#include "core/json.h"

#include <inttypes.h>
#include <limits.h>
#include <stdio.h>

enum {
    GAPS_SHOWN = 20
};

/* The trials of one device: the first that has a gap. */
static void print_pytest_command(const ts_merged *merged, const char *output, ts_arena *arena) {
    const ts_suite_info *device = &merged->suites[merged->gaps[0].suite];
    printf("To compute them, on that device: tolsweep pytest -o %s --trials %" PRId64
           " --device-name %s %s\n",
           output, device->cases - 1, ts_shell_word(arena, device->name), merged->pytest_arguments);
}

static void print_text(const ts_merged *merged, const char *output, ts_arena *arena) {
    const char *noun = merged->pytest_arguments ? "trial" : "case";
    printf("%s %s in %s", ts_show_counted(merged->cases, noun).text,
           merged->cases == 1 ? "is" : "are", output);
    if (merged->duplicates > 0) {
        printf("; %s duplicates were dropped", ts_show_count(merged->duplicates).text);
    }
    printf(".\n");
    if (merged->conflicts > 0) {
        printf("The copies of %s differ. The one with more findings was kept, or else the first.\n",
               ts_show_counted(merged->conflicts, noun).text);
    }
    printf("%s", merged->gap_count > 0 ? "Missing:\n" : "");
    for (int64_t i = 0; i < ts_min(merged->gap_count, GAPS_SHOWN); i++) {
        const ts_span *gap = &merged->gaps[i];
        printf("  %s: %ss %" PRId64 "..%" PRId64 "\n", merged->suites[gap->suite].name, noun,
               gap->first, gap->first + gap->count - 1);
    }
    if (merged->gap_count > GAPS_SHOWN) {
        printf("  and %" PRId64 " more gaps, which --json lists\n", merged->gap_count - GAPS_SHOWN);
    }
    const char *word = ts_shell_word(arena, output);
    if (merged->gap_count > 0 && merged->pytest_arguments) {
        print_pytest_command(merged, word, arena);
    } else if (merged->gap_count > 0) {
        printf("To compute them: tolsweep sweep CONFIG -o %s\n", word);
    } else {
        printf("Next: tolsweep summary %s\n", word);
    }
}

static json_t *merged_json(const ts_merged *merged, const char *output) {
    json_t *gaps = json_array();
    for (int64_t i = 0; i < merged->gap_count; i++) {
        const ts_span *gap = &merged->gaps[i];
        json_array_append_new(
            gaps, json_pack("{so sI sI}", "suite", ts_json_text(merged->suites[gap->suite].name),
                            "first", (json_int_t)gap->first, "cases", (json_int_t)gap->count));
    }
    return json_pack("{so sI sI sI sb so}", "output", ts_json_text(output), "cases",
                     (json_int_t)merged->cases, "duplicates", (json_int_t)merged->duplicates,
                     "conflicts", (json_int_t)merged->conflicts, "complete", merged->gap_count == 0,
                     "gaps", gaps);
}

static ts_exit run(const ts_args *args, ts_arena *arena, ts_error *error) {
    const char *output = ts_arg(args, "output");
    if (!output) {
        ts_error_set(error, TS_BAD_INPUT, "merge needs a file for the whole run; add -o run.h5");
        return TS_EXIT_FAILED;
    }
    ts_merged merged;
    ts_stale_policy policy = ts_read_stale_policy(args, arena);
    if (!ts_merge(args->operands, args->operand_count, output, &policy, arena, &merged, error)) {
        return TS_EXIT_FAILED;
    }
    if (args->json) {
        ts_give_json(args, merged_json(&merged, output));
    } else {
        print_text(&merged, output, arena);
    }
    return TS_EXIT_FINE;
}

const ts_command ts_merge_command = {
    .name = "merge",
    .summary = "Join runs of one config, such as a job array's shards, and name any gaps",
    .operands = "RUN... -o run.h5",
    .least_operands = 1,
    .most_operands = INT_MAX,
    .flags = {{"output", "FILE", "the whole run; cases that it already holds stay", 'o'},
              {"mix-builds", NULL, "join them although a kernel's code differs"},
              TS_REPLACE_STALE_FLAG},
    .example = "tolsweep merge shard-*.h5 -o run.h5",
    .run = run,
};

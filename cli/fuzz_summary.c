/* A search's closing lines. They are read from findings.json's document, so that the two agree. */
#include "analysis/summary/phrase.h"
#include "cli/fuzz_progress.h"
#include "cli/printing.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

enum {
    SUSPECTS_SHOWN = 3,
    LABEL_WIDTH = 9
};

static void print_field(const char *label, const char *text) {
    if (text) {
        ts_print_labelled(3, LABEL_WIDTH, label, TS_PLAIN, text);
    }
}

/* It is not wrapped, so that it can be pasted. */
static void print_code_field(const char *label, const char *code) {
    if (code) {
        ts_colour_start(TS_FAINT);
        printf("   %-*s", LABEL_WIDTH, label);
        ts_colour_end(TS_FAINT);
        ts_print_code(0, code);
    }
}

/* Text that a kernel wrote keeps its lines, and loses whatever could steer a terminal. */
static void print_lines(const char *indent, const char *text) {
    ts_arena arena = {0};
    for (const char *at = text; *at;) {
        size_t length = strcspn(at, "\n");
        printf("%s%s\n", indent, ts_plain_text(&arena, ts_arena_copy_text(&arena, at, length)));
        at += length + (at[length] == '\n');
    }
    ts_arena_free(&arena);
}

/* What the finding's text does not tell of the kernel's message, such as a traceback. */
static void print_rest_of_message(const json_t *finding) {
    const char *message = ts_json_text_at(finding, "message");
    if (message) {
        size_t first = strcspn(message, "\n");
        const char *text = ts_json_text_at(finding, "text");
        bool is_told = memmem(text, strlen(text), message, first) != NULL;
        print_lines("      ", is_told ? message + first + (message[first] == '\n') : message);
    }
}

static void print_other_triggers(const json_t *finding) {
    const json_t *triggers = json_object_get(finding, "other_triggers");
    const json_t *replays = json_object_get(finding, "other_replays");
    if (json_array_size(triggers) > 0) {
        printf("   Similar failures, which may have another cause. Replay them after a fix:\n");
    }
    for (size_t i = 0; i < json_array_size(triggers); i++) {
        const char *replay = json_string_value(json_array_get(replays, i));
        const char *when = json_string_value(json_array_get(triggers, i));
        printf("      %s\n", ts_after(when, "only ") ? when + strlen("only ") : when);
        ts_print_code(9, replay);
    }
}

static const char *size_phrase(const json_t *finding, ts_arena *arena) {
    const char *origin =
        json_is_true(json_object_get(finding, "shrunk"))
            ? ts_arena_format(arena, "from %s",
                              ts_show_count(ts_json_integer_at(finding, "elements_at_first")).text)
            : "not yet shrunk";
    return ts_arena_format(
        arena, "%s, %s; found after %s",
        ts_show_counted(ts_json_integer_at(finding, "elements"), "element").text, origin,
        ts_show_counted(ts_json_integer_at(finding, "found_after"), "case").text);
}

static void print_what_failed(const json_t *finding, ts_arena *arena) {
    bool is_rule =
        strcmp(ts_json_text_at(finding, "at_fault"), ts_blames[TS_BLAME_KERNEL].name) != 0;
    putchar('\n');
    ts_print_coloured(TS_RED, 0, "%d. %s: %s, %s, %s", (int)ts_json_integer_at(finding, "number"),
                      is_rule ? "broken rule" : ts_json_text_at(finding, "verdict"),
                      ts_json_text_at(finding, "suite"), ts_json_text_at(finding, "kernel"),
                      ts_json_text_at(finding, "dtype"));
    if (ts_json_text_at(finding, "undeclared_text")) {
        ts_print_paragraph(3, "An undeclared precision would explain it: %s.",
                           ts_json_text_at(finding, "undeclared_text"));
    }
    const char *text = ts_json_text_at(finding, "text");
    bool has_stop = *text && text[strlen(text) - 1] == '.';
    print_lines("   ", ts_arena_format(arena, "%s%s", text, has_stop ? "" : "."));
    print_rest_of_message(finding);
}

/* A finding that does not fail every time has another kind of cause, so that is always told. */
static bool always_repeats(const json_t *finding) {
    const json_t *repeats = json_object_get(finding, "repeats");
    return ts_json_integer_at(repeats, "failures") == ts_json_integer_at(repeats, "runs");
}

static void print_finding(const ts_fuzz_state *state, const json_t *finding, bool is_verbose) {
    ts_arena arena = {0};
    print_what_failed(finding, &arena);
    print_field("Shows", ts_json_text_at(finding, "needs"));
    if (is_verbose || !always_repeats(finding)) {
        print_field("Repeats", ts_json_text_at(finding, "repeats_text"));
    }
    if (is_verbose) {
        print_code_field("Case", ts_json_text_at(finding, "case"));
        print_field("Size", size_phrase(finding, &arena));
    }
    print_code_field("Script", ts_arena_format(&arena, "%s/%s", state->folder.path,
                                               ts_json_text_at(finding, "script")));
    print_code_field("Replay", ts_json_text_at(finding, "replay"));
    int64_t similar = (int64_t)json_array_size(json_object_get(finding, "other_triggers"));
    if (is_verbose) {
        print_other_triggers(finding);
    } else if (similar > 0) {
        print_field("Also", ts_arena_format(&arena, "%s, which may have another cause",
                                            ts_show_counted(similar, "similar failure").text));
    }
    ts_arena_free(&arena);
}

static void print_suspects(const json_t *suspects, size_t most) {
    if (json_array_size(suspects) > 0) {
        putchar('\n');
        ts_print_coloured(TS_YELLOW, 0, "The worst %s, which rounding could make but rarely does:",
                          most > 1 ? "suspects" : "suspect");
    }
    ts_arena arena = {0};
    for (size_t i = 0; i < json_array_size(suspects) && i < most; i++) {
        const json_t *suspect = json_array_get(suspects, i);
        const json_t *score = json_object_get(suspect, "score");
        /* An f64 error can be more sigmas than a float holds, and JSON has no infinity. */
        ts_print_paragraph(
            3, "%s, %s: %s in %s", ts_json_text_at(suspect, "suite"),
            ts_json_text_at(suspect, "kernel"),
            ts_score_phrase(json_is_null(score) ? INFINITY : json_number_value(score), &arena),
            ts_json_text_at(suspect, "output"));
        ts_print_code(6, ts_json_text_at(suspect, "replay"));
    }
    ts_arena_free(&arena);
}

/* "f32 1,200, bf16 980": the members that are not zero. */
static void print_counts(const char *label, json_t *counts, const char *between) {
    const char *key;
    json_t *value;
    int shown = 0;
    json_object_foreach(counts, key, value) {
        if (json_integer_value(value) > 0) {
            printf("%s%s%s%s", shown++ ? ", " : label, key, between,
                   ts_show_count(json_integer_value(value)).text);
        }
    }
    printf("%s", shown ? "\n" : "");
}

static void print_coverage_table(const json_t *targets, ts_arena *arena) {
    ts_table table = {arena};
    ts_table_headings(&table, "suite|kernel|cases|unjudged|unsupported");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        const json_t *verdicts = json_object_get(target, "verdicts");
        double cases = (double)ts_max(ts_json_integer_at(target, "cases"), 1);
        ts_table_cell(&table, "%s", ts_json_text_at(target, "suite"));
        ts_table_cell(&table, "%s", ts_json_text_at(target, "kernel"));
        ts_table_cell(&table, "%s", ts_show_count(ts_json_integer_at(target, "cases")).text);
        ts_table_cell(&table, "%s",
                      ts_show_share((double)ts_json_integer_at(verdicts, "unjudged") / cases).text);
        ts_table_cell(
            &table, "%s",
            ts_show_share((double)ts_json_integer_at(verdicts, "unsupported") / cases).text);
        ts_table_end_row(&table);
    }
    putchar('\n');
    ts_table_print(&table, 3);
    putchar('\n');
}

static void print_gaps(const json_t *target, const char *label) {
    int64_t imprecise = ts_json_integer_at(json_object_get(target, "verdicts"), "imprecise");
    const char *unmeasured = ts_json_text_at(target, "unmeasured_because");
    const char *declined = ts_json_text_at(target, "declined_because");
    json_t *unvaried = json_object_get(target, "unvaried_options");
    if (imprecise > 0 || unmeasured || declined || json_object_size(unvaried) > 0) {
        ts_print_coloured(TS_YELLOW, 0, "%s:", label);
    }
    if (imprecise > 0) {
        printf("   imprecise in %s, which is no finding; `precision: fused` would make it one\n",
               ts_show_counted(imprecise, "case").text);
    }
    if (unmeasured || declined) {
        fputs(unmeasured ? "   not measured: " : "   last declined: ", stdout);
        print_lines("", unmeasured ? unmeasured : declined);
    }
    const char *name;
    json_t *why;
    json_object_foreach(unvaried, name, why) {
        print_lines("   ", json_string_value(why));
    }
}

static void print_what_was_covered(const json_t *target, const char *label) {
    ts_print_paragraph(
        0, "%s: the nearest miss used %s of the error that is allowed.", label,
        ts_show_share(json_number_value(json_object_get(target, "best_margin"))).text);
    print_counts("   ", json_object_get(target, "answered"), " ");
    print_counts("   ", json_object_get(target, "longest"), " up to ");
}

static void print_coverage(const json_t *targets, bool is_verbose) {
    ts_arena arena = {0};
    print_coverage_table(targets, &arena);
    for (size_t i = 0; i < json_array_size(targets); i++) {
        const json_t *target = json_array_get(targets, i);
        const char *label = ts_arena_format(&arena, "%s, %s", ts_json_text_at(target, "suite"),
                                            ts_json_text_at(target, "kernel"));
        print_gaps(target, label);
        if (is_verbose) {
            print_what_was_covered(target, label);
        }
    }
    ts_arena_free(&arena);
}

void ts_fuzz_print_closing(const ts_fuzz_state *state, const json_t *document, bool is_verbose) {
    const json_t *findings = json_object_get(document, "findings");
    size_t count = json_array_size(findings);
    ts_print_coloured(count > 0 ? TS_RED : TS_BOLD, 0, "%s in %s, after %s%s.",
                      count > 0 ? ts_show_counted((int64_t)count, "finding").text : "No finding",
                      ts_show_counted(state->cases, "case").text,
                      ts_show_duration(state->seconds).text, state->resumed > 0 ? " more" : "");
    for (size_t i = 0; i < count; i++) {
        print_finding(state, json_array_get(findings, i), is_verbose);
    }
    print_suspects(json_object_get(document, "suspects"), is_verbose ? SUSPECTS_SHOWN : 1);
    print_coverage(json_object_get(document, "coverage"), is_verbose);
    ts_print_coloured(TS_FAINT, 0, "Details: %s%s/findings.json.",
                      is_verbose ? "" : "add --verbose, or read ", state->folder.path);
    if (count > 0) {
        ts_print_next_line(ts_json_text_at(json_array_get(findings, 0), "replay"));
    } else {
        printf("\nNext: the same command, with %s, searches further.\n",
               state->stop == TS_COMPLETE ? "more --cases" : "any --time");
    }
}

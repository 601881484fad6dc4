/* A search's closing lines. They are read from findings.json's document, so that the two agree. */
#include "analysis/summary/phrase.h"
#include "cli/fuzz_progress.h"

#include <math.h>
#include <stdio.h>

enum {
    SUSPECTS_SHOWN = 3
};

static const char *text_of(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static int64_t count_of(const json_t *object, const char *key) {
    return json_integer_value(json_object_get(object, key));
}

static void print_field(const char *label, const char *text) {
    if (text) {
        printf("   %-8s %s\n", label, text);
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
    const char *message = text_of(finding, "message");
    if (message) {
        size_t first = strcspn(message, "\n");
        const char *text = text_of(finding, "text");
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
        print_lines("         ", replay ? replay : "");
    }
}

static void print_finding(const ts_fuzz_state *state, const json_t *finding) {
    ts_arena arena = {0};
    bool is_rule = strcmp(text_of(finding, "at_fault"), ts_blames[TS_BLAME_KERNEL].name) != 0;
    printf("\n%d. %s: %s, %s, %s\n", (int)count_of(finding, "number"),
           is_rule ? "broken rule" : text_of(finding, "verdict"), text_of(finding, "suite"),
           text_of(finding, "kernel"), text_of(finding, "dtype"));
    if (text_of(finding, "undeclared_text")) {
        printf("   An undeclared precision would explain it: %s.\n",
               text_of(finding, "undeclared_text"));
    }
    print_lines("   ", ts_arena_format(&arena, "%s.", text_of(finding, "text")));
    print_rest_of_message(finding);
    print_field("Shows", text_of(finding, "needs"));
    print_field("Repeats", text_of(finding, "repeats_text"));
    print_field("Case", text_of(finding, "case"));
    print_field("Size", ts_arena_format(
                            &arena, "%s, %s; found after %s",
                            ts_show_counted(count_of(finding, "elements"), "element").text,
                            json_is_true(json_object_get(finding, "shrunk"))
                                ? ts_arena_format(
                                      &arena, "from %s",
                                      ts_show_count(count_of(finding, "elements_at_first")).text)
                                : "not yet shrunk",
                            ts_show_counted(count_of(finding, "found_after"), "case").text));
    print_field("Script",
                ts_arena_format(&arena, "%s/%s", state->folder.path, text_of(finding, "script")));
    print_field("Replay", text_of(finding, "replay"));
    print_other_triggers(finding);
    ts_arena_free(&arena);
}

static void print_suspects(const json_t *suspects) {
    if (json_array_size(suspects) > 0) {
        printf("\nThe worst suspects, which rounding could make but rarely does:\n");
    }
    for (size_t i = 0; i < json_array_size(suspects) && i < SUSPECTS_SHOWN; i++) {
        const json_t *suspect = json_array_get(suspects, i);
        const json_t *score = json_object_get(suspect, "score");
        /* An f64 error can be more sigmas than a float holds, and JSON has no infinity. */
        printf("   %.3g sigma in %s of %s, %s\n      %s\n",
               json_is_null(score) ? INFINITY : json_number_value(score),
               text_of(suspect, "output"), text_of(suspect, "suite"), text_of(suspect, "kernel"),
               text_of(suspect, "replay"));
    }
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

static void print_coverage(const json_t *target, bool in_detail) {
    const json_t *verdicts = json_object_get(target, "verdicts");
    double percent = 100.0 / (double)ts_max(count_of(target, "cases"), 1);
    printf("   %s, %s: %s, %.1f%% unjudged, %.1f%% unsupported, best margin %.2g\n",
           text_of(target, "suite"), text_of(target, "kernel"),
           ts_show_counted(count_of(target, "cases"), "case").text,
           percent * (double)count_of(verdicts, "unjudged"),
           percent * (double)count_of(verdicts, "unsupported"),
           json_number_value(json_object_get(target, "best_margin")));
    if (in_detail) {
        print_counts("      ", json_object_get(target, "answered"), " ");
        print_counts("      ", json_object_get(target, "longest"), " up to ");
    }
    json_int_t imprecise =
        json_integer_value(json_object_get(json_object_get(target, "verdicts"), "imprecise"));
    if (imprecise > 0) {
        printf("      imprecise in %s, which is no finding; `precision: fused` would make it one\n",
               ts_show_counted(imprecise, "case").text);
    }
    ts_arena arena = {0};
    const char *unmeasured = text_of(target, "unmeasured_because");
    const char *declined = in_detail ? text_of(target, "declined_because") : NULL;
    if (unmeasured || declined) {
        print_lines("      ",
                    ts_arena_format(&arena, unmeasured ? "not measured: %s" : "last declined: %s",
                                    unmeasured ? unmeasured : declined));
    }
    ts_arena_free(&arena);
    const char *name;
    json_t *why;
    json_object_foreach(json_object_get(target, "unvaried_options"), name, why) {
        print_lines("      ", json_string_value(why));
    }
}

void ts_fuzz_print_closing(const ts_fuzz_state *state, const json_t *document) {
    const json_t *findings = json_object_get(document, "findings");
    const json_t *targets = json_object_get(document, "coverage");
    size_t count = json_array_size(findings);
    if (count > 0) {
        printf("%s", ts_show_counted((int64_t)count, "finding").text);
    } else {
        printf("No finding");
    }
    printf(" in %s, after %s%s.\n", ts_show_counted(state->cases, "case").text,
           ts_show_duration(state->seconds).text, state->resumed > 0 ? " more" : "");
    for (size_t i = 0; i < count; i++) {
        print_finding(state, json_array_get(findings, i));
    }
    print_suspects(json_object_get(document, "suspects"));
    printf("\nCovered:\n");
    for (size_t i = 0; i < json_array_size(targets); i++) {
        print_coverage(json_array_get(targets, i), count == 0);
    }
    if (count > 0) {
        printf("\nAll of this is in %s/findings.json.\nNext: %s\n", state->folder.path,
               text_of(json_array_get(findings, 0), "replay"));
    } else {
        printf("\nNext: the same command, with %s, searches further.\n",
               state->stop == TS_COMPLETE ? "more --cases" : "any --time");
    }
}

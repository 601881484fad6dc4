#include "cli/fuzz_progress.h"

#include "analysis/summary/phrase.h"
#include "cli/terminal.h"
#include "fuzz/search/finding_text.h"

#include <math.h>
#include <stdio.h>

enum {
    OTHER_LINES = 8, /* that are neither a target nor a finding */
    MARGIN_BAR = 10
};

#define SCREEN_SECONDS 0.2

static void introduce(const ts_fuzz_state *state) {
    int targets = state->search_state.target_count;
    if (state->folder.journal.frames.unlocked) {
        ts_warn_of_no_locks();
    }
    fprintf(stderr, "Fuzzing %s on ", ts_show_counted(targets, "kernel").text);
    ts_print_ranks(state->ranks, state->jobs);
    if (state->resumed > 0) {
        fprintf(stderr, "; resuming after %s", ts_show_counted(state->resumed, "case").text);
    }
    fprintf(stderr, "\n");
}

static void describe_run(const ts_fuzz_screen *screen, const ts_fuzz_state *state,
                         ts_buffer *text) {
    double rate = (double)(state->cases - state->resumed) / fmax(state->seconds, 1e-3);
    double best = 0;
    for (int i = 0; i < state->search_state.target_count; i++) {
        best = fmax(best, state->search_state.targets[i].coverage.best_margin);
    }
    int found = ts_listed_count(&state->search_state);
    ts_buffer_print(text, "%.0f s", state->seconds);
    if (screen->settings->seconds > 0) {
        ts_buffer_print(text, " of %s", ts_show_duration(screen->settings->seconds).text);
    }
    ts_buffer_print(
        text, "  %s  %s/s  nearest miss %.0f%%  %s%s\n", ts_show_counted(state->cases, "case").text,
        ts_show_count((int64_t)ceil(rate)).text, 100 * best, ts_show_counted(found, "finding").text,
        state->is_searching ? "" : "  finishing");
}

static void describe_target(const ts_search_state *search_state, int row, ts_buffer *text) {
    const ts_coverage *done = &search_state->targets[row].coverage;
    double percent = 100.0 / fmax((double)done->cases, 1);
    int filled = (int)fmin(MARGIN_BAR, ceil(done->best_margin * MARGIN_BAR));
    ts_buffer_print(text, "%-15.15s %-16.16s %11s %7.0f%% %7.0f%%  %.*s%.*s %.0f%%\n",
                    ts_target_suite(search_state, row)->name, ts_target_kernel(search_state, row),
                    ts_show_count(done->cases).text, percent * (double)done->verdicts[TS_UNJUDGED],
                    percent * (double)done->verdicts[TS_UNSUPPORTED], filled, "##########",
                    MARGIN_BAR - filled, "..........", 100 * done->best_margin);
}

static void describe_finding(const ts_search_state *search_state, const ts_finding *finding,
                             ts_buffer *text) {
    ts_arena arena = {0};
    ts_buffer_print(text, "%d. %s, %s%s: %s\n", finding->number,
                    ts_target_suite(search_state, finding->target)->name,
                    ts_target_kernel(search_state, finding->target),
                    finding->stage == TS_AWAITS_TRIAGE ? " (shrinking)" : "",
                    ts_plain_text(&arena, ts_finding_summary(search_state, finding, &arena)));
    ts_arena_free(&arena);
}

/* A list too long for the window turns its pages, so that every row is seen in time. */
static void describe_all(const ts_fuzz_screen *screen, const ts_fuzz_state *state, int rows,
                         ts_buffer *text) {
    const ts_search_state *search_state = &state->search_state;
    int room = (int)ts_max(2, rows - OTHER_LINES);
    int findings = (int)ts_min(ts_listed_count(search_state), room / 2);
    int targets = (int)ts_min(search_state->target_count, room - findings);
    int pages = (search_state->target_count + targets - 1) / targets;
    int first = (int)(state->seconds / 3) % pages * targets;
    describe_run(screen, state, text);
    ts_buffer_print(text, "\n%-15s %-16s %11s %8s %8s  %s\n", "suite", "kernel", "cases",
                    "unjudged", "declined", "nearest miss");
    for (int row = first; row < ts_min(first + targets, search_state->target_count); row++) {
        describe_target(search_state, row, text);
    }
    ts_buffer_print(text, findings > 0 ? "\n" : "");
    for (int i = ts_search_state_length(search_state) - 1; i >= 0 && findings > 0; i--) {
        if (ts_finding_is_listed(ts_finding_at(search_state, i))) {
            describe_finding(search_state, ts_finding_at(search_state, i), text);
            findings--;
        }
    }
}

static void draw(ts_fuzz_screen *screen, const ts_fuzz_state *state) {
    ts_window window = ts_terminal_window();
    ts_buffer text = {0};
    ts_buffer frame = {0};
    describe_all(screen, state, window.rows, &text);
    if (screen->lines_up > 0) {
        ts_buffer_print(&frame, "\033[%dA", screen->lines_up);
    }
    screen->lines_up = 0;
    for (const char *line = text.data; *line; line = strchr(line, '\n') + 1, screen->lines_up++) {
        ts_buffer_print(&frame, "\r%.*s\033[K\n",
                        (int)ts_min((int64_t)strcspn(line, "\n"), window.columns - 1), line);
    }
    fprintf(stderr, "%s\033[J", frame.data);
    ts_buffer_free(&text);
    ts_buffer_free(&frame);
}

static void log_news(ts_fuzz_screen *screen, const ts_fuzz_state *state) {
    ts_buffer text = {0};
    for (int i = 0; i < ts_search_state_length(&state->search_state); i++) {
        const ts_finding *finding = ts_finding_at(&state->search_state, i);
        while (screen->told.size <= (size_t)finding->number) {
            *TS_PUSH(&screen->told, bool) = false;
        }
        bool *told = &TS_ITEMS(&screen->told, bool)[finding->number];
        if (finding->stage == TS_SHRUNK && !*told) {
            ts_buffer_print(&text, "Finding ");
            describe_finding(&state->search_state, finding, &text);
            *told = true;
        }
    }
    if (state->seconds >= screen->next) {
        describe_run(screen, state, &text);
        screen->next = ts_next_log_time(state->seconds);
    }
    fputs(ts_buffer_text(&text), stderr);
    ts_buffer_free(&text);
}

void ts_fuzz_screen_show(void *context, const ts_fuzz_state *state) {
    ts_fuzz_screen *screen = context;
    if (!screen->started) {
        screen->started = true;
        screen->is_terminal = ts_has_terminal();
        screen->next = screen->is_terminal ? 0 : ts_next_log_time(0);
        introduce(state);
    }
    if (!screen->is_terminal) {
        log_news(screen, state);
    } else if (state->seconds >= screen->next) {
        draw(screen, state);
        screen->next = state->seconds + SCREEN_SECONDS;
    }
}

void ts_fuzz_screen_close(ts_fuzz_screen *screen) {
    if (screen->lines_up > 0) {
        fprintf(stderr, "\033[%dA\r\033[J", screen->lines_up);
    }
    screen->lines_up = 0;
    ts_buffer_free(&screen->told);
}

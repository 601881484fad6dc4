#include "cli/progress.h"

#include "cli/terminal.h"

#include <math.h>
#include <stdio.h>

enum {
    BAR_WIDTH = 20
};

#define BAR_SECONDS 0.1

static void introduce(const ts_sweep_state *state, const char *noun) {
    if (state->unlocked) {
        ts_warn_of_no_locks();
    }
    if (state->damaged_bytes > 0) {
        fprintf(stderr,
                "warning: %s of the journal are damaged; their %ss will be computed again\n",
                ts_show_bytes((double)state->damaged_bytes).text, noun);
    }
    if (state->replaced) {
        fprintf(stderr, "The earlier results were stale, and have been discarded.\n");
    }
    if (state->stop != TS_RUNNING) {
        return;
    }
    fprintf(stderr, "Sweeping %s on ", ts_show_counted(state->wanted, noun).text);
    ts_print_ranks(state->ranks, state->jobs);
    if (state->resumed > 0) {
        fprintf(stderr, "; resuming after %s", ts_show_count(state->resumed).text);
    }
    fprintf(stderr, "\n");
}

static void note_results(ts_progress_view *view, const ts_sweep_state *state) {
    if (state->done > ts_max(view->last.done, state->resumed)) {
        view->last = (ts_progress_mark){state->done, state->seconds};
        view->first = view->first.done > 0 ? view->first : view->last;
    }
}

/* Starting the workers can take far longer than a case, so the rate is timed from the first result.
 * The jobs' first results come together, so it is 0 until each may have given another. */
static double rate_of(const ts_progress_view *view, const ts_sweep_state *state) {
    int64_t timed = view->last.done - view->first.done;
    return timed < state->jobs
               ? 0
               : (double)timed / fmax(view->last.seconds - view->first.seconds, 1e-3);
}

static void describe_pace(const ts_progress_view *view, const ts_sweep_state *state, double rate,
                          ts_buffer *line) {
    if (rate >= 10) {
        ts_buffer_print(line, "  %s/s", ts_show_count((int64_t)rate).text);
    } else if (rate >= 1) {
        ts_buffer_print(line, "  %.1f/s", rate);
    } else {
        ts_buffer_print(line, "  one every %s", ts_show_duration(1 / rate).text);
    }
    double left =
        (double)(state->wanted - state->done) / rate - (state->seconds - view->last.seconds);
    left = view->limit > 0 ? fmin(left, view->limit - state->seconds) : left;
    ts_buffer_print(line, "  %s left", ts_show_duration(fmax(ceil(left), 1)).text);
}

static void describe(const ts_progress_view *view, const ts_sweep_state *state, ts_buffer *line) {
    double rate = rate_of(view, state);
    ts_buffer_print(
        line, "%3.0f%%  %s of %s", floor(100.0 * (double)state->done / (double)state->wanted),
        ts_show_count(state->done).text, ts_show_counted(state->wanted, view->noun).text);
    if (state->stop != TS_RUNNING) {
        ts_buffer_print(line, "  writing the results");
    } else if (rate > 0) {
        describe_pace(view, state, rate, line);
    } else {
        ts_buffer_print(line, "  starting");
    }
    if (state->findings > 0) {
        ts_buffer_print(line, "  %s with findings", ts_show_count(state->findings).text);
    }
}

static void draw_bar(const ts_sweep_state *state, const ts_buffer *line) {
    int columns = ts_terminal_window().columns;
    int width = (int)ts_max(0, ts_min(BAR_WIDTH, columns - (int)line->size - 4));
    int filled = (int)((double)width * (double)state->done / (double)state->wanted);
    fprintf(stderr, "\r[%.*s%*s] %.*s\033[K", filled, "####################", width - filled, "",
            (int)ts_max(0, columns - width - 4), line->data);
}

void ts_progress_show(void *context, const ts_sweep_state *state) {
    ts_progress_view *view = context;
    if (!view->started) {
        view->started = true;
        view->next = ts_has_terminal() ? 0 : ts_next_log_time(0);
        introduce(state, view->noun);
    }
    note_results(view, state);
    bool due = state->seconds >= view->next || (state->stop != TS_RUNNING && view->bar_is_up);
    if (!due || state->wanted == 0) {
        return;
    }
    ts_buffer line = {0};
    describe(view, state, &line);
    if (ts_has_terminal()) {
        draw_bar(state, &line);
        view->bar_is_up = true;
        view->next = state->seconds + BAR_SECONDS;
    } else {
        fprintf(stderr, "%s\n", line.data);
        view->next = ts_next_log_time(state->seconds);
    }
    ts_buffer_free(&line);
}

void ts_progress_clear(ts_progress_view *view) {
    if (view->bar_is_up) {
        fprintf(stderr, "\r\033[K");
    }
    view->bar_is_up = false;
}

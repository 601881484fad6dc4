#include "runner/pytest/trials.h"

#include "core/system.h"

#include <string.h>

enum {
    /* A test that has never passed may be flaky, so it gets this many runs. */
    MOST_FAILURES = 10,
    /* It gets fewer if it crashes or hangs, since each of those costs a worker. */
    MOST_LOSSES = 3,
    /* One that ends as written, and hangs under every other seed, gets this many trials. */
    MOST_HANGS = 5,
    /* Trial 0 is replayed after 2 trials, and again whenever their number has grown this much. */
    REPLAY_GROWTH = 8
};

/* Replaying failures alone may take this long, and this share of the trials' own time. */
#define REPLAY_SECONDS 60.0
#define REPLAY_SHARE 0.25
/* A kernel that is not deterministic moves the expected values by rounding at most. */
#define MOST_DRIFT 0.02

/* Enough to tell two runs of a test apart. */
typedef struct digest {
    uint64_t hash;
    double magnitude; /* NAN for a run that a failure cut short */
} digest;

typedef struct history {
    uint64_t id;
    int failures, losses;
    int hangs;
    bool has_passed;
    bool has_ended; /* in some trial other than trial 0 */
    bool is_lost_as_written;
    bool has_digest;
    digest as_written; /* in the present worker's first trial */
    bool needs_replay; /* alone, when it next fails */
    unsigned flags;    /* that the checks have given it */
} history;

/* The pointer lasts until a test is added. */
static history *history_of(ts_trials *trials, uint64_t id) {
    int64_t low = 0;
    int64_t count = TS_LENGTH(&trials->tests, history);
    for (int64_t high = count; low < high;) {
        int64_t middle = (low + high) / 2;
        bool is_before = TS_ITEMS(&trials->tests, history)[middle].id < id;
        low = is_before ? middle + 1 : low;
        high = is_before ? high : middle;
    }
    if (low == count || TS_ITEMS(&trials->tests, history)[low].id != id) {
        TS_PUSH(&trials->tests, history);
        history *at = TS_ITEMS(&trials->tests, history) + low;
        memmove(at + 1, at, (size_t)(count - low) * sizeof *at);
        *at = (history){id, .needs_replay = true};
    }
    return &TS_ITEMS(&trials->tests, history)[low];
}

/* Steps through the outcomes of the tests among packed results. Start `at` at 0. */
static ts_result *next_outcome(const ts_buffer *results, size_t *at, uint64_t *id) {
    for (ts_pytest_message *message; (message = ts_pytest_next(results, at));) {
        if (ts_is_outcome(ts_pytest_result(message))) {
            *id = message->id;
            return ts_pytest_result(message);
        }
    }
    return NULL;
}

static digest digest_of(const ts_result *outcome) {
    return (digest){outcome->output_hash,
                    outcome->verdict == TS_OK ? outcome->metrics.mean_ref : NAN};
}

static bool is_lost(const ts_result *outcome) {
    return ts_verdict_is_fatal(outcome->verdict);
}

static bool is_cut_short(ts_pytest_ending ending) {
    return ending == TS_PYTEST_LOST_TEST || ending == TS_PYTEST_LOST_WORKER;
}

static bool is_dropped(const history *test) {
    bool never_passes =
        !test->has_passed && (test->failures >= MOST_FAILURES || test->losses >= MOST_LOSSES);
    return never_passes || (!test->has_ended && test->hangs >= MOST_HANGS);
}

/* The tests that a trial need not run, or has run already. */
static ts_buffer tests_to_skip(const ts_trials *trials, int64_t trial, const ts_buffer *done) {
    ts_buffer ids = {0};
    for (int64_t i = 0; i < TS_LENGTH(&trials->tests, history); i++) {
        const history *test = &TS_ITEMS(&trials->tests, history)[i];
        if (trial == 0 ? test->is_lost_as_written : is_dropped(test)) {
            *TS_PUSH(&ids, uint64_t) = test->id;
        }
    }
    uint64_t id;
    for (size_t at = 0; next_outcome(done, &at, &id);) {
        *TS_PUSH(&ids, uint64_t) = id;
    }
    return ids;
}

static ts_pytest_ending run_the_rest(ts_trials *trials, int64_t trial, ts_buffer *results,
                                     ts_error *error) {
    ts_buffer skipped = tests_to_skip(trials, trial, results);
    ts_pytest_ending ending =
        ts_pytest_worker_run(&trials->main, trial, &skipped, false, results, error);
    ts_buffer_free(&skipped);
    return ending;
}

static void count_outcomes(ts_trials *trials, int64_t trial, const ts_buffer *results) {
    uint64_t id;
    size_t at = 0;
    for (const ts_result *outcome; (outcome = next_outcome(results, &at, &id));) {
        history *test = history_of(trials, id);
        bool is_as_expected = outcome->verdict == TS_OK || (outcome->flags & TS_EXPECTED_TO_FAIL);
        test->has_passed |= is_as_expected;
        test->failures += !is_as_expected;
        test->losses += is_lost(outcome);
        test->hangs += outcome->verdict == TS_TIMEOUT;
        test->has_ended |= trial > 0 && outcome->verdict != TS_TIMEOUT;
    }
}

/* A worker that has run only the end of the trial is stopped, so that the next runs all of it. */
static ts_pytest_ending run_as_written(ts_trials *trials, ts_buffer *results, ts_error *error) {
    ts_pytest_ending ending;
    bool is_whole = true;
    while (is_cut_short(ending = run_the_rest(trials, 0, results, error))) {
        is_whole = false;
    }
    uint64_t id;
    size_t at = 0;
    for (const ts_result *outcome; (outcome = next_outcome(results, &at, &id));) {
        history *test = history_of(trials, id);
        test->is_lost_as_written = is_lost(outcome);
        test->has_digest = !is_lost(outcome);
        test->as_written = digest_of(outcome);
        test->needs_replay &= !(outcome->flags & TS_ASSERTION_FAILED);
    }
    if (ending == TS_PYTEST_FINISHED && !is_whole) {
        ts_worker_process_stop(&trials->main.process);
    }
    return ending;
}

ts_pytest_ending ts_trials_warm_up(ts_trials *trials, ts_error *error) {
    const ts_worker_process *process = &trials->main.process;
    ts_pytest_ending ending = TS_PYTEST_FINISHED;
    while (ending == TS_PYTEST_FINISHED &&
           !(process->pid > 0 && process->generation == trials->warm_generation)) {
        bool is_first = trials->warm_generation == 0;
        ts_buffer results = {0};
        ending = run_as_written(trials, &results, error);
        trials->warm_generation = process->generation;
        if (is_first && ending == TS_PYTEST_FINISHED) {
            count_outcomes(trials, 0, &results);
            ts_buffer_append(&trials->as_written, results.data, results.size);
        }
        ts_buffer_free(&results);
    }
    return ending;
}

static const ts_result *outcome_of(const ts_buffer *results, uint64_t wanted) {
    uint64_t id;
    size_t at = 0;
    for (const ts_result *outcome; (outcome = next_outcome(results, &at, &id));) {
        if (id == wanted) {
            return outcome;
        }
    }
    return NULL;
}

static void run_alone(ts_trials *trials, int64_t trial, const ts_buffer *ids, ts_buffer *results) {
    do {
        ts_buffer_clear(results);
    } while (ts_pytest_worker_run(&trials->alone, trial, ids, true, results, &(ts_error){0}) ==
             TS_PYTEST_LOST_WORKER);
}

/* These tests have given two answers to one trial. If they do so in two fresh processes too, they
 * are not deterministic. Otherwise what ran before them was the cause, and they get that flag. */
static void find_cause(ts_trials *trials, int64_t trial, const ts_buffer *ids,
                       const ts_buffer *first, unsigned flag) {
    ts_buffer second = {0};
    run_alone(trials, trial, ids, &second);
    for (int64_t i = 0; i < TS_LENGTH(ids, uint64_t); i++) {
        uint64_t id = TS_ITEMS(ids, uint64_t)[i];
        const ts_result *a = outcome_of(first, id);
        const ts_result *b = outcome_of(&second, id);
        history_of(trials, id)->flags |=
            a && b && a->output_hash != b->output_hash ? TS_NONDETERMINISTIC : flag;
    }
    ts_buffer_free(&second);
}

static void look_for_leaks(ts_trials *trials) {
    ts_buffer again = {0};
    ts_buffer changed = {0};
    run_the_rest(trials, 0, &again, &(ts_error){0});
    uint64_t id;
    size_t at = 0;
    for (const ts_result *outcome; (outcome = next_outcome(&again, &at, &id));) {
        history *test = history_of(trials, id);
        digest now = digest_of(outcome);
        if (!test->has_digest || now.hash == test->as_written.hash) {
            continue;
        }
        if (fabs(now.magnitude - test->as_written.magnitude) > MOST_DRIFT * now.magnitude) {
            test->flags |= TS_LEAKS;
        } else if (!(test->flags & (TS_LEAKS | TS_NONDETERMINISTIC))) {
            *TS_PUSH(&changed, uint64_t) = id;
        }
    }
    if (changed.size > 0) {
        run_alone(trials, 0, &changed, &again);
        find_cause(trials, 0, &changed, &again, TS_LEAKS);
    }
    ts_buffer_free(&changed);
    ts_buffer_free(&again);
}

/* Does what a user will do with a failure: runs that test alone, with that trial's seeds. */
static void replay_failure(ts_trials *trials, int64_t trial, uint64_t id, ts_result *outcome) {
    double start = ts_now();
    ts_buffer ids = {0};
    ts_buffer results = {0};
    *TS_PUSH(&ids, uint64_t) = id;
    run_alone(trials, trial, &ids, &results);
    const ts_result *again = outcome_of(&results, id);
    if (again && again->verdict != TS_OK && again->verdict != TS_UNSUPPORTED) {
        outcome->flags |= TS_REPEATED;
    } else if (again) {
        find_cause(trials, trial, &ids, &results, TS_DID_NOT_REPEAT);
    }
    ts_buffer_free(&results);
    ts_buffer_free(&ids);
    trials->replay_seconds += ts_now() - start;
}

static bool is_time_to_look_for_leaks(int64_t count) {
    int64_t due = 2;
    while (due < count) {
        due *= REPLAY_GROWTH;
    }
    return due == count;
}

static void check(ts_trials *trials, int64_t trial, bool is_last, const ts_buffer *results) {
    if (is_last || is_time_to_look_for_leaks(trials->count)) {
        look_for_leaks(trials);
    }
    uint64_t id;
    size_t at = 0;
    for (ts_result *outcome; (outcome = next_outcome(results, &at, &id));) {
        bool is_finding =
            (outcome->flags & (TS_ASSERTION_FAILED | TS_EXPECTED_TO_FAIL)) == TS_ASSERTION_FAILED;
        bool has_time = trials->replay_seconds < REPLAY_SECONDS + REPLAY_SHARE * trials->seconds;
        history *test = history_of(trials, id);
        if (is_finding && test->needs_replay && has_time && outcome->verdict != TS_TIMEOUT &&
            !(test->flags & TS_LEAKS)) {
            test->needs_replay = false;
            replay_failure(trials, trial, id, outcome);
        }
        outcome->flags |= history_of(trials, id)->flags;
    }
}

ts_pytest_ending ts_trials_run(ts_trials *trials, int64_t trial, bool is_last, ts_buffer *results,
                               ts_error *error) {
    double start = ts_now();
    ts_buffer_clear(results);
    ts_pytest_ending ending;
    do {
        ending = ts_trials_warm_up(trials, error);
        ending =
            ending == TS_PYTEST_FINISHED ? run_the_rest(trials, trial, results, error) : ending;
    } while (is_cut_short(ending));
    if (ending != TS_PYTEST_FINISHED) {
        return ending;
    }
    trials->count++;
    trials->seconds += ts_now() - start;
    count_outcomes(trials, trial, results);
    check(trials, trial, is_last, results);
    ts_buffer_clear(&trials->main.excused);
    ts_buffer_clear(&trials->alone.excused);
    /* A check that was cut short would blame the test. */
    const atomic_bool *cancel = trials->main.process.cancel;
    return cancel && atomic_load(cancel) ? TS_PYTEST_CANCELLED : TS_PYTEST_FINISHED;
}

void ts_trials_start(ts_trials *trials, ts_worker_process process, double timeout) {
    ts_pytest_worker model = {process, timeout, &trials->descriptions};
    *trials = (ts_trials){model, model};
}

void ts_trials_close(ts_trials *trials) {
    ts_worker_process_dismiss(&trials->alone.process);
    ts_pytest_worker_close(&trials->main);
    ts_pytest_worker_close(&trials->alone);
    ts_buffer_free(&trials->descriptions);
    ts_buffer_free(&trials->as_written);
    ts_buffer_free(&trials->tests);
}

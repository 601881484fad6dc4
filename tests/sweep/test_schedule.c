/* The schedule, under simulated jobs and a simulated clock. */
#include "core/random.h"
#include "sweep/schedule.h"
#include "tests/support/check.h"

enum {
    SUITES = 3,
    CASES = 5000,
    JOBS = 7
};

typedef struct simulation {
    ts_arena arena;
    ts_schedule schedule;
    ts_span held[JOBS];
    int computed[SUITES][CASES];
    int64_t credited;
    double now;
} simulation;

static simulation s;

static void start(const ts_span *done, int done_count) {
    static const ts_span wanted[SUITES] = {{0, 0, 0, CASES}, {1, 0, 0, CASES}, {2, 0, 1000, 500}};
    memset(&s, 0, sizeof s);
    ts_buffer held = {(char *)done, (size_t)done_count * sizeof *done};
    s.schedule = ts_schedule_start(wanted, SUITES, &held, JOBS, &s.arena);
}

static void end(void) {
    ts_schedule_free(&s.schedule);
    ts_arena_free(&s.arena);
}

/* The job asks for work, or reports a part of what it holds. */
static void step(int job, ts_random *random) {
    ts_span *held = &s.held[job];
    s.now += 0.01;
    if (held->count == 0) {
        ts_schedule_next(&s.schedule, job, s.now, held);
        return;
    }
    ts_span part = *held;
    part.count = ts_random_between(random, 1, held->count);
    for (int64_t i = part.first; i < part.first + part.count; i++) {
        s.computed[part.suite][i]++;
    }
    s.credited += ts_schedule_credit(&s.schedule, job, &part, 0.004 * (double)part.count, s.now);
    held->first += part.count;
    held->count -= part.count;
}

static void run_to_the_end(int first_job, ts_random *random) {
    for (int steps = 0; s.schedule.owed > 0; steps++) {
        CHECK(steps < 100000, "%d cases are never handed out", (int)s.schedule.owed);
        step(first_job + steps % (JOBS - first_job), random);
    }
}

TEST(each_missing_case_is_computed_once) {
    static const ts_span done[] = {
        {0, 0, 0, 10}, {0, 0, 700, 1}, {1, 0, 4000, 1000}, {2, 0, 0, 1100}};
    ts_random random = ts_random_start(1, 0);
    start(done, TS_COUNT(done));
    assert_int_equal(s.schedule.owed, 4989 + 4000 + 400);
    run_to_the_end(0, &random);
    for (int i = 0; i < CASES; i++) {
        assert_int_equal(s.computed[0][i], i >= 10 && i != 700);
        assert_int_equal(s.computed[1][i], i < 4000);
        assert_int_equal(s.computed[2][i], i >= 1100 && i < 1500);
    }
    end();
}

TEST(suites_advance_together) {
    ts_random random = ts_random_start(2, 0);
    start(NULL, 0);
    for (int steps = 0; s.schedule.owed > s.schedule.wanted / 2; steps++) {
        step(steps % JOBS, &random);
    }
    assert_true(s.computed[0][1500] && s.computed[1][1500] && s.computed[2][1150]);
    assert_true(!s.computed[0][3500] && !s.computed[1][3500] && !s.computed[2][1400]);
    end();
}

TEST(a_stalled_jobs_cases_go_to_another_and_count_once) {
    ts_random random = ts_random_start(3, 0);
    start(NULL, 0);
    for (int steps = 0; steps < 100 || s.held[0].count == 0; steps++) {
        step(steps % JOBS, &random);
    }
    run_to_the_end(1, &random);
    while (s.held[0].count > 0) {
        step(0, &random);
    }
    assert_int_equal(s.credited, 2 * CASES + 500);
    assert_int_equal(s.schedule.owed, 0);
    end();
}

/* When job 0, silent since time 0, loses its case to job 1. */
static double time_of_relief(double alive_until) {
    static const ts_span done[] = {{0, 0, 1, CASES - 1}, {1, 0, 0, CASES}, {2, 0, 1000, 500}};
    start(done, TS_COUNT(done));
    s.schedule.timeout = 300;
    assert_true(ts_schedule_next(&s.schedule, 0, s.now, &s.held[0]));
    while (!ts_schedule_next(&s.schedule, 1, s.now, &s.held[1])) {
        CHECK(++s.now < 1e4, "it never does");
        if (s.now <= alive_until) {
            ts_schedule_heartbeat(&s.schedule, 0, s.now);
        }
    }
    end();
    return s.now;
}

TEST(a_living_job_has_time_to_report_a_timeout) {
    assert_true(time_of_relief(0) < 10);
    assert_true(time_of_relief(100) > 100 && time_of_relief(100) < 110);
    assert_true(time_of_relief(INFINITY) > 300);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(each_missing_case_is_computed_once),
        cmocka_unit_test(suites_advance_together),
        cmocka_unit_test(a_stalled_jobs_cases_go_to_another_and_count_once),
        cmocka_unit_test(a_living_job_has_time_to_report_a_timeout),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Results need not come from an op. Here they are of an assertion in a user's test, with no dims,
 * no options and a config that is no sweep's. The commands read them from a journal and a run. */
#include "analysis/measure/measure.h"
#include "analysis/store/journal.h"
#include "analysis/store/record.h"
#include "core/random.h"
#include "core/system.h"
#include "tests/support/check.h"

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
    TRIALS = 2000,
    ELEMENTS = 16
};

static ts_suite_info suite = {.name = "tests/test_moe.py::test_routing[bf16]",
                              .op = "assert_close",
                              .cases = TRIALS,
                              .kernels = {1, (const char *[]){"test_moe.py:41"}},
                              .outputs = {1, (const char *[]){"actual"}},
                              .against = "expected",
                              .rule_count = 1,
                              .rules = {{TS_RULE_ALLCLOSE, 1e-3, 1e-3, NAN, NAN, NAN}}};
static ts_origin origin = {"host", "processor"};
static const ts_manifest manifest = {"0.1", "{\"pytest\": []}", "cpu", 1, &suite, 1, &origin};
static char folder[] = "no-op-XXXXXX";
static const char *tolsweep;
static ts_arena arena;
static ts_error error;

static void pack_trial(int64_t index, ts_buffer *batch) {
    ts_random random = ts_random_start(1, (uint64_t)index);
    double expected[ELEMENTS];
    float actual[ELEMENTS];
    for (int i = 0; i < ELEMENTS; i++) {
        expected[i] = ts_random_unit(&random);
        actual[i] = (float)(expected[i] + 1e-5 * ts_random_unit(&random));
    }
    ts_observed observed = {
        .tensor = {
            .data = actual, .dtype = TS_F32, .rank = 1, .shape = {ELEMENTS}, .strides = {1}}};
    ts_result result = {.verdict = TS_OK};
    ts_measure(&(ts_comparison){expected, .rule_count = 1, .rules = suite.rules}, &observed,
               &result, &arena);
    ts_record record = {
        .input_hash = (uint64_t)index, .elements = ELEMENTS, .result_count = 1, .results = &result};
    ts_record_pack(&record, &suite, batch);
}

static void store(void) {
    ts_buffer batch = {0};
    *TS_PUSH(&batch, ts_span) = (ts_span){.count = TRIALS};
    for (int64_t index = 0; index < TRIALS; index++) {
        pack_trial(index, &batch);
    }
    ts_journal *journal = ts_journal_lock("stopped.h5", 0, &error);
    CHECK_OK(journal && ts_journal_put_manifest(journal, &manifest, &error) &&
             ts_journal_put_batch(journal, &manifest, batch.data, batch.size, &error));
    ts_store_writer *writer = ts_store_create("run.h5", &manifest, &error);
    CHECK_OK(writer && ts_journal_walk(journal, ts_store_append, writer, &error) &&
             ts_store_commit(writer, &error));
    ts_journal_close(journal);
    ts_buffer_free(&batch);
}

/* The command succeeds, and the file holds the text. Its standard output goes to "said". */
static void check_command(const char *const words[3], const char *run, const char *file,
                          const char *text) {
    const char *arguments[] = {tolsweep, words[0], run, words[1], words[2], NULL};
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, "said", O_WRONLY | O_CREAT | O_TRUNC,
                                     0600);
    pid_t child = 0;
    int status = -1;
    assert_int_equal(posix_spawn(&child, tolsweep, &actions, NULL, (char **)arguments, environ), 0);
    posix_spawn_file_actions_destroy(&actions);
    waitpid(child, &status, 0);
    ts_buffer said = {0};
    CHECK_OK(ts_read_file(file, 1 << 24, &said, &error));
    CHECK(status == 0 && strstr(ts_buffer_text(&said), text) &&
              !strstr(ts_buffer_text(&said), "(null)"),
          "%s %s: status %d\n%.2000s", words[0], run, status, ts_buffer_text(&said));
    ts_buffer_free(&said);
    unlink(file);
}

TEST(every_command_reads_a_run_of_no_op) {
    static const struct {
        const char *words[3], *file, *text;
    } commands[] = {
        {{"summary"}, "said", "test_routing"},
        {{"summary", "--json"}, "said", "assert_close"},
        {{"recommend"}, "said", "atol"},
        {{"recommend", "--json"}, "said", "assert_close"},
        {{"audit", "--rule", "torch"}, "said", "test_routing"},
        {{"diff", "run.h5"}, "said", "No regression"},
        {{"diff", "run.h5", "--json"}, "said", "assert_close"},
        {{"export"}, "said", "assert_close,1999,f32"},
        {{"report", "-o", "report.html"}, "report.html", "test_routing"},
    };
    store();
    for (int i = 0; i < TS_COUNT(commands); i++) {
        check_command(commands[i].words, "run.h5", commands[i].file, commands[i].text);
        check_command(commands[i].words, "stopped.h5", commands[i].file, commands[i].text);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_command_reads_a_run_of_no_op)};
    char self[4096] = {0};
    if (readlink("/proc/self/exe", self, sizeof self - 1) < 0 || !mkdtemp(folder) ||
        chdir(folder) != 0) {
        return 1;
    }
    tolsweep =
        ts_arena_format(&arena, "%.*s/../bin/tolsweep", (int)(strrchr(self, '/') - self), self);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    if (!failed) {
        unlink("said");
        unlink("run.h5");
        unlink("stopped.h5.journal");
        rmdir(ts_arena_format(&arena, "../%s", folder));
    }
    ts_arena_free(&arena);
    return failed;
}

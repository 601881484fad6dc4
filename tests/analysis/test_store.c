/* run.h5 gives back what it was given, and refuses whatever is not a whole run. */
#include "analysis/store/store.h"
#include "core/random.h"
#include "core/system.h"
#include "tests/support/check.h"

#include <signal.h>
#include <stdio.h>
#include <sys/resource.h>
#include <unistd.h>

#define WORDS(...)                                                    \
    {                                                                 \
        TS_COUNT(((const char *[]){__VA_ARGS__})), (const char *[]) { \
            __VA_ARGS__                                               \
        }                                                             \
    }

/* The suites share a dim, and an option that is a choice in one and a number in the other. */
static ts_suite_info suites[] = {
    {.name = "na\xc3\xafve",
     .op = "softmax",
     .kernels = WORDS("fused", "fused+h100"),
     .outputs = WORDS("y", "yy"),
     .dims = WORDS("rows", "a/b"),
     .options = WORDS("mode", "eps"),
     .choices = {WORDS("false", "true")},
     .against = "reference",
     .rule_count = 2,
     .rules = {{TS_RULE_TORCH, NAN, NAN, NAN, NAN, NAN},
               {TS_RULE_ALLCLOSE, 0.1, 1e-3, NAN, NAN, NAN}}},
    {.name = "empty", .op = "sum", .kernels = WORDS("fused"), .outputs = WORDS("y")},
    {.name = "other",
     .op = "custom",
     .kernels = WORDS("torch:mine.py:f"),
     .outputs = WORDS("out"),
     .dims = WORDS("rows"),
     .options = WORDS("mode")},
};
static ts_origin origins[] = {{"one", "cpu", "avx2", WORDS("fused"), WORDS("0.1")}, {"two"}};
static const ts_manifest manifest = {"0.1", "{}", "cpu", 3, suites, 2, origins};

static char path[64];
static ts_error error;

static void draw_result(ts_random *random, const ts_suite_info *suite, ts_result *result) {
    result->dtype = (ts_dtype)ts_random_between(random, 0, TS_DTYPE_COUNT - 1);
    result->verdict = (ts_verdict)ts_random_between(random, 0, TS_VERDICT_COUNT - 1);
    result->reason = (ts_reason)ts_random_between(random, 0, TS_REASON_COUNT - 1);
    result->flags = (unsigned)ts_random_between(random, 0, 15);
    result->output_hash = ts_random_bits(random);
    result->seconds = (float)ts_random_unit(random);
    result->score = (float)ts_random_unit(random);
    for (size_t i = 0; i < TS_FORMAT_1_METRICS_BYTES; i++) {
        ((unsigned char *)&result->metrics)[i] = (unsigned char)ts_random_bits(random);
    }
    for (int i = 0; i < ts_added_metrics.count; i++) {
        const ts_metric *added = &ts_added_metrics.items[i];
        memcpy((char *)&result->metrics + added->offset, &(uint64_t){ts_random_bits(random)},
               ts_formats[added->dtype].size);
    }
    result->hull.size = (int)ts_random_between(random, 0, TS_HULL_SIZE);
    for (int i = 0; i < result->hull.size; i++) {
        result->hull.points[i] = (ts_point){ts_random_unit(random), ts_random_unit(random)};
    }
    for (int i = 0; i < suite->rule_count; i++) {
        result->rules[i].pass = ts_random_chance(random, 0.5);
        result->rules[i].mismatches = ts_random_between(random, 0, 1000);
        result->rules[i].max_diff = ts_random_unit(random);
    }
    static const char *const messages[] = {NULL, NULL, "", "signal 11 \xff"};
    result->message = messages[ts_random_between(random, 0, 3)];
}

static ts_record draw_record(int s, int64_t index, ts_result *results) {
    const ts_suite_info *suite = &suites[s];
    ts_random random = ts_random_start((uint64_t)s, (uint64_t)index);
    ts_record record = {.suite = s, .index = index, .results = results};
    record.origin = (int)ts_random_between(&random, 0, 1);
    record.input_hash = ts_random_bits(&random);
    record.dtype = (ts_dtype)ts_random_between(&random, 0, 3);
    record.elements = ts_random_between(&random, 0, INT64_C(1) << 40);
    for (int i = 0; i < suite->dims.count; i++) {
        record.dims[i] = ts_random_between(&random, TS_ABSENT, 99);
    }
    for (int i = 0; i < suite->options.count; i++) {
        record.options[i] = suite->choices[i].count ? (double)ts_random_between(&random, 0, 1)
                                                    : ts_random_unit(&random);
    }
    for (int i = 0; i < suite->kernels.count * suite->outputs.count; i++) {
        if (ts_random_chance(&random, 0.8)) {
            ts_result *result = &results[record.result_count++];
            *result = (ts_result){i / suite->outputs.count, i % suite->outputs.count};
            draw_result(&random, suite, result);
        }
    }
    return record;
}

/* Indices step by 2, as in a shard. */
static bool write_run(int64_t cases) {
    ts_store_writer *writer = ts_store_create(path, &manifest, &error);
    for (int64_t i = 0; writer && i < 2 * cases; i++) {
        ts_result results[4];
        ts_record record = draw_record(i < cases ? 0 : 2, 2 * (i % cases), results);
        if (!ts_store_append(writer, &record, &error)) {
            ts_store_abandon(writer);
            return false;
        }
    }
    return writer && ts_store_commit(writer, &error);
}

static bool same_bytes(const void *a, const void *b, size_t size) {
    return memcmp(a, b, size) == 0;
}

static void compare_results(const ts_suite_info *suite, const ts_result *a, const ts_result *b) {
    assert_true(a->kernel == b->kernel && a->output == b->output && a->dtype == b->dtype);
    assert_true(a->verdict == b->verdict && a->reason == b->reason && a->flags == b->flags);
    assert_true(a->output_hash == b->output_hash && a->seconds == b->seconds);
    assert_true(a->score == b->score && same_bytes(&a->metrics, &b->metrics, sizeof a->metrics));
    assert_int_equal(a->hull.size, b->hull.size);
    assert_true(same_bytes(a->hull.points, b->hull.points, a->hull.size * sizeof(ts_point)));
    for (int i = 0; i < suite->rule_count; i++) {
        assert_true(a->rules[i].pass == b->rules[i].pass &&
                    a->rules[i].mismatches == b->rules[i].mismatches &&
                    a->rules[i].max_diff == b->rules[i].max_diff);
    }
    assert_string_equal(a->message ? a->message : "none", b->message ? b->message : "none");
}

static bool compare(void *seen, const ts_record *got, __attribute__((unused)) ts_error *unused) {
    ts_result results[4];
    ts_record want = draw_record(got->suite, got->index, results);
    assert_true(got->origin == want.origin && got->input_hash == want.input_hash);
    assert_true(got->dtype == want.dtype && got->elements == want.elements);
    assert_true(same_bytes(got->dims, want.dims, sizeof want.dims));
    assert_true(same_bytes(got->options, want.options, sizeof want.options));
    assert_int_equal(got->result_count, want.result_count);
    for (int i = 0; i < want.result_count; i++) {
        compare_results(&suites[got->suite], &got->results[i], &results[i]);
    }
    ++*(int64_t *)seen;
    return true;
}

/* The number of records, all of them as written, or -1 for a refusal. */
static int64_t read_run(void) {
    ts_store_reader *reader = ts_store_open(path, &error);
    int64_t seen = 0;
    bool read = reader && ts_store_walk(reader, compare, &seen, &error);
    ts_store_close(reader);
    assert_true(read || error.fault == TS_BAD_INPUT);
    return read ? seen : -1;
}

#ifdef TS_SANITIZE
#include <sanitizer/lsan_interface.h>

/* HDF5 leaks a file's cache when it cannot flush it, which one test here brings about. */
const char *__lsan_default_suppressions(void) {
    return "leak:libhdf5\n";
}
#endif

TEST(every_field_comes_back) {
    static const int64_t sizes[] = {0, 1, 10, 8192, 9000}; /* about a chunk's edge */
    for (int i = 0; i < TS_COUNT(sizes); i++) {
        CHECK_OK(write_run(sizes[i]));
        CHECK_OK(read_run() == 2 * sizes[i]);
    }
}

typedef struct sampling {
    ts_store_reader *reader;
    int64_t seen;
} sampling;

static bool fill_some(void *context, const ts_record *got, ts_error *failure) {
    sampling *with = context;
    if (got->index % 1000 != 998) {
        return true;
    }
    ts_store_fill(with->reader, TS_PART_HULLS);
    ts_store_fill(with->reader, TS_ALL_PARTS);
    return compare(&with->seen, got, failure);
}

TEST(parts_can_be_read_for_only_some_records) {
    CHECK_OK(write_run(9000));
    sampling with = {ts_store_open(path, &error)};
    CHECK_OK(with.reader &&
             ts_store_walk_parts(with.reader, TS_PART_TIMES, fill_some, &with, &error));
    assert_int_equal(with.seen, 36);
    ts_store_close(with.reader);
}

TEST(the_manifest_comes_back) {
    CHECK_OK(write_run(3));
    ts_store_reader *reader = ts_store_open(path, &error);
    CHECK_OK(reader);
    const ts_manifest *got = ts_store_manifest(reader);
    assert_string_equal(got->suites[0].name, suites[0].name);
    assert_string_equal(got->suites[0].choices[0].items[1], "true");
    assert_true(got->suites[0].rules[1].atol == 0.1 && isnan(got->suites[0].rules[0].atol));
    assert_string_equal(got->origins[0].versions.items[0], "0.1");
    assert_true(ts_store_case_count(reader, 1) == 0 && ts_store_case_count(reader, 2) == 3);
    ts_store_close(reader);
}

TEST(a_wrong_manifest_is_refused) {
    ts_arena arena = {0};
    ts_manifest got;
    CHECK_FAILS(ts_manifest_read("{\"format_version\": 3}", &arena, &got, &error), "newer");
    CHECK_FAILS(ts_manifest_read("{\"format_version\": 1}", &arena, &got, &error), "damaged");
    CHECK_FAILS(ts_manifest_read("[", &arena, &got, &error), "damaged");
    ts_arena_free(&arena);
}

static void overwrite(const void *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file && fwrite(bytes, 1, size, file) == size && fclose(file) == 0, "cannot write");
}

TEST(damage_is_refused_or_harmless) {
    CHECK_OK(write_run(100));
    ts_buffer whole = {0};
    CHECK_OK(ts_read_file(path, 1 << 30, &whole, &error));
    overwrite(whole.data, whole.size - 1);
    CHECK_FAILS(read_run() >= 0, "is cut short");
    overwrite(whole.data, 20);
    CHECK_FAILS(read_run() >= 0, "is cut short");
    overwrite("seed: 1\n", 8);
    CHECK_FAILS(read_run() >= 0, "not a run");

    ts_random random = ts_random_start(1, 0);
    int refused = 0;
    for (int trial = 0; trial < 200; trial++) {
        unsigned char *byte =
            (unsigned char *)whole.data + ts_random_between(&random, 0, (int64_t)whole.size - 1);
        unsigned bit = 1U << ts_random_between(&random, 0, 7);
        *byte ^= bit;
        overwrite(whole.data, whole.size);
        *byte ^= bit;
        int64_t seen = read_run();
        assert_true(seen == -1 || seen == 200);
        refused += seen == -1;
    }
    assert_true(refused > 100);
    ts_buffer_free(&whole);
}

TEST(a_failed_write_leaves_the_old_file) {
    CHECK_OK(write_run(2));
    signal(SIGXFSZ, SIG_IGN);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    for (rlim_t bytes = 10; bytes < 8000000; bytes *= 7) {
        setrlimit(RLIMIT_FSIZE, &(struct rlimit){bytes, usual.rlim_max});
        bool written = write_run(9000);
        setrlimit(RLIMIT_FSIZE, &usual);
        CHECK_FAILS(written, "File too large");
        assert_int_equal(error.fault, TS_SYSTEM);
        CHECK_OK(read_run() == 4);
    }
    char temporary[80];
    snprintf(temporary, sizeof temporary, "%s.tolsweep-tmp", path);
    assert_int_not_equal(access(temporary, F_OK), 0);
}

int main(void) {
    snprintf(path, sizeof path, "store-%d.h5", (int)getpid());
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_field_comes_back),
        cmocka_unit_test(parts_can_be_read_for_only_some_records),
        cmocka_unit_test(the_manifest_comes_back),
        cmocka_unit_test(a_wrong_manifest_is_refused),
        cmocka_unit_test(damage_is_refused_or_harmless),
        cmocka_unit_test(a_failed_write_leaves_the_old_file),
    };
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    return failed;
}

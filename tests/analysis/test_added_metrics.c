/* Releases with different metrics share journals and runs. Each one here is a list of added
 * metrics, which are kept in the last points of a result's hull, since these results have no hull.
 */
#include "analysis/store/journal.h"
#include "analysis/store/record.h"
#include "analysis/store/same_run.h"
#include "tests/support/check.h"

#include <unistd.h>

#define SPARE(point) (offsetof(ts_result, hull.points[point]) - offsetof(ts_result, metrics))

enum {
    SHARE = 1,
    COUNT = 2,
    CASES_PER_BATCH = 3
};

static const ts_metric metrics[] = {{"share", SPARE(14), TS_F32, NAN, TS_PART_THE_REST},
                                    {"count", SPARE(15), TS_I64, TS_ABSENT, TS_PART_THE_REST}};

/* A release's number has a bit for each metric that it has. */
static const ts_metric_list releases[] = {
    {metrics, 0}, {metrics, 1}, {metrics + 1, 1}, {metrics, 2}};

static ts_suite_info suite = {.name = "sum",
                              .op = "sum",
                              .cases = 12,
                              .kernels = {2, (const char *[]){"fused", "unfused"}},
                              .outputs = {1, (const char *[]){"y"}}};
static ts_origin origin;
static const ts_manifest manifest = {"9", "{}", "cpu", 1, &suite, 1, &origin};
static char run[] = "added-XXXXXX";
static ts_arena arena;
static ts_error error;

/* Each release in turn opens the journal, and adds the batch that has its number. */
static ts_journal *write_journal(void) {
    ts_journal *journal = NULL;
    unlink(ts_journal_path(run, &arena));
    for (int64_t release = 0; release < TS_COUNT(releases); release++) {
        ts_added_metrics = releases[release];
        ts_journal_close(journal);
        journal = ts_journal_lock(run, 0, &error);
        CHECK_OK(journal && ts_journal_put_manifest(journal, &manifest, &error));
        ts_buffer batch = {0};
        ts_span span = {.first = release * CASES_PER_BATCH, .count = CASES_PER_BATCH};
        ts_buffer_append(&batch, &span, sizeof span);
        for (int64_t index = span.first; index < span.first + span.count; index++) {
            ts_result results[2] = {{.kernel = 0, .message = "a note"}, {.kernel = 1}};
            for (int i = 0; i < 2; i++) {
                int64_t value = 10 * index + i;
                results[i].metrics.base_rms_err = (double)value;
                memcpy(&results[i].hull.points[14], &(float){(float)value}, sizeof(float));
                memcpy(&results[i].hull.points[15], &value, sizeof value);
            }
            ts_record_pack(&(ts_record){.result_count = (int)(index % 3), .results = results},
                           &suite, &batch);
        }
        CHECK_OK(ts_journal_put_batch(journal, &manifest, batch.data, batch.size, &error));
        ts_buffer_free(&batch);
    }
    return journal;
}

typedef struct reading {
    int reader;
    int kept; /* the metrics that survived the way from the journal */
    int64_t cases;
} reading;

static bool check_record(void *context, const ts_record *record, ts_error *unused) {
    (void)unused;
    reading *with = context;
    int present = with->kept & (int)(record->index / CASES_PER_BATCH);
    assert_int_equal(record->index, with->cases++);
    assert_int_equal(record->result_count, record->index % 3);
    for (int i = 0; i < record->result_count; i++) {
        const ts_result *result = &record->results[i];
        int64_t value = 10 * record->index + i;
        assert_true(result->metrics.base_rms_err == (double)value);
        assert_string_equal(result->message ? result->message : "none", i ? "none" : "a note");
        if (with->reader & SHARE) {
            float share;
            memcpy(&share, &result->hull.points[14], sizeof share);
            assert_true(present & SHARE ? share == (float)value : isnan(share));
        }
        if (with->reader & COUNT) {
            int64_t count;
            memcpy(&count, &result->hull.points[15], sizeof count);
            assert_int_equal(count, present & COUNT ? value : TS_ABSENT);
        }
    }
    return true;
}

TEST(every_release_reads_every_batch) {
    ts_journal *journal = write_journal();
    for (int reader = 0; reader < TS_COUNT(releases); reader++) {
        ts_added_metrics = releases[reader];
        reading with = {reader, SHARE | COUNT};
        CHECK_OK(ts_journal_walk(journal, check_record, &with, &error));
        assert_int_equal(with.cases, suite.cases);
        bool goes_on = ts_manifest_check_records(ts_journal_manifest(journal), &manifest, &error);
        assert_int_equal(goes_on, reader == (SHARE | COUNT));
    }
    ts_journal_close(journal);
}

TEST(every_release_reads_every_run_and_adds_to_it_if_no_column_is_lost) {
    ts_journal *journal = write_journal();
    for (int writer = 0; writer < TS_COUNT(releases); writer++) {
        ts_added_metrics = releases[writer];
        ts_store_writer *out = ts_store_create(run, &manifest, &error);
        CHECK_OK(out && ts_journal_walk(journal, ts_store_append, out, &error) &&
                 ts_store_commit(out, &error));
        for (int reader = 0; reader < TS_COUNT(releases); reader++) {
            ts_added_metrics = releases[reader];
            ts_store_reader *in = ts_store_open(run, &error);
            reading with = {reader, writer};
            CHECK_OK(in && ts_store_walk(in, check_record, &with, &error));
            assert_int_equal(with.cases, suite.cases);
            assert_int_equal(ts_manifest_check_records(ts_store_manifest(in), &manifest, &error),
                             (writer & ~reader) == 0);
            ts_store_close(in);
        }
    }
    ts_journal_close(journal);
}

TEST(the_table_starts_with_the_fields_of_format_1) {
    size_t bytes = sizeof(int64_t); /* of `elements` */
    for (int i = 0; i < TS_COUNT(ts_metric_table); i++) {
        const ts_metric *metric = &ts_metric_table[i];
        bool is_added = i >= TS_FORMAT_1_METRICS;
        CHECK(is_added == (metric->offset >= TS_FORMAT_1_METRICS_BYTES),
              "a new row goes at the end of the table");
        CHECK(!is_added ||
                  (metric->dtype == TS_I64 ? metric->absent == TS_ABSENT : isnan(metric->absent)),
              "an added metric is absent as NAN or TS_ABSENT");
        bytes += is_added ? 0 : ts_formats[metric->dtype].size;
    }
    assert_int_equal(bytes, TS_FORMAT_1_METRICS_BYTES);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_release_reads_every_batch),
        cmocka_unit_test(every_release_reads_every_run_and_adds_to_it_if_no_column_is_lost),
        cmocka_unit_test(the_table_starts_with_the_fields_of_format_1),
    };
    close(mkstemp(run));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(ts_journal_path(run, &arena));
    unlink(run);
    ts_arena_free(&arena);
    return failed;
}

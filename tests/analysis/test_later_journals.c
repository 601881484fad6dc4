/* What docs/run-file.md promises about journals that a later release wrote. */
#include "analysis/store/journal.h"
#include "analysis/store/record.h"
#include "core/framed_log.h"
#include "core/system.h"
#include "tests/support/check.h"

#include <unistd.h>

enum {
    MANIFEST = 1,
    BATCH = 2,
    UNKNOWN = 77
};

static ts_suite_info suite = {.name = "sum", .op = "sum", .cases = 3};
static char run[] = "later-XXXXXX";
static const char *path;
static ts_arena arena;
static ts_error error;

/* One case, with a new key in the manifest, a new kind of frame, and bytes after the case. */
static void write_later_journal(int version) {
    json_t *manifest = json_loads(
        ts_manifest_write(&(ts_manifest){"9", "{}", "cpu", 1, &suite, 1, &(ts_origin){0}}, &arena),
        0, NULL);
    json_object_set_new(manifest, "format_version", json_integer(version));
    json_object_set_new(manifest, "new", json_true());
    const char *text = ts_json_finish(manifest, &arena);
    ts_buffer batch = {0};
    *TS_PUSH(&batch, ts_span) = (ts_span){.first = 2, .count = 1};
    ts_record_pack(&(ts_record){.input_hash = 42}, &suite, &batch);
    ts_buffer_print(&batch, "more");

    ts_framed_log frames;
    CHECK_OK(ts_framed_log_lock(&frames, path, 0, &error));
    CHECK_OK(ts_framed_log_append(&frames, MANIFEST, text, strlen(text), &error));
    CHECK_OK(ts_framed_log_append(&frames, UNKNOWN, text, strlen(text), &error));
    CHECK_OK(ts_framed_log_append(&frames, BATCH, batch.data, batch.size, &error));
    ts_framed_log_close(&frames);
    ts_buffer_free(&batch);
}

static bool count_case(void *context, const ts_record *record, ts_error *unused) {
    (void)unused;
    assert_true(record->index == 2 && record->input_hash == 42);
    ++*(int *)context;
    return true;
}

TEST(additions_are_passed_over) {
    write_later_journal(TS_FORMAT_VERSION);
    ts_journal *journal = ts_journal_open(run, &error);
    CHECK_OK(journal != NULL);
    int cases = 0;
    CHECK_OK(ts_journal_walk(journal, count_case, &cases, &error));
    assert_int_equal(cases, 1);
    assert_int_equal(ts_journal_damage(journal), 0);
    ts_journal_close(journal);
}

TEST(a_later_version_is_refused_and_left_as_it_is) {
    write_later_journal(TS_FORMAT_VERSION + 1);
    ts_buffer before = {0};
    ts_buffer after = {0};
    CHECK_OK(ts_read_file(path, 1 << 16, &before, &error));
    CHECK_FAILS(ts_journal_lock(run, 0, &error) != NULL, "upgrade");
    CHECK_OK(ts_read_file(path, 1 << 16, &after, &error));
    assert_int_equal(after.size, before.size);
    assert_memory_equal(after.data, before.data, before.size);
    ts_buffer_free(&before);
    ts_buffer_free(&after);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(additions_are_passed_over),
        cmocka_unit_test(a_later_version_is_refused_and_left_as_it_is),
    };
    close(mkstemp(run));
    path = ts_journal_path(run, &arena);
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    unlink(run);
    ts_arena_free(&arena);
    return failed;
}

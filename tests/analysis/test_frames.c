/* The journal's file, cut at every length and damaged at every byte. */
#include "core/framed_log.h"
#include "core/system.h"
#include "tests/support/check.h"

#include <stdio.h>
#include <unistd.h>

enum {
    FRAMES = 5
};

static char path[] = "frames-XXXXXX";
static ts_buffer whole;
static size_t ends[FRAMES];

static void fill_payload(uint32_t number, ts_buffer *payload) {
    ts_buffer_clear(payload);
    for (uint32_t i = 0; i <= number * 3; i++) {
        ts_buffer_print(payload, "frame %u.", number);
    }
}

static bool note(void *context, uint32_t kind, int64_t offset, const ts_buffer *payload,
                 ts_error *error) {
    (void)offset, (void)error;
    ts_buffer expected = {0};
    fill_payload(kind, &expected);
    assert_string_equal(payload->data, expected.data);
    ts_buffer_free(&expected);
    *(unsigned *)context |= 1U << kind;
    return true;
}

static void append(ts_framed_log *frames, uint32_t number) {
    ts_error error = {0};
    ts_buffer payload = {0};
    fill_payload(number, &payload);
    CHECK_OK(ts_framed_log_append(frames, number, payload.data, payload.size, &error));
    ts_buffer_free(&payload);
}

/* Returns a bit for each frame that is there. */
static unsigned open_and_scan(ts_framed_log *frames) {
    ts_error error = {0};
    unsigned seen = 0;
    CHECK_OK(ts_framed_log_lock(frames, path, 0, &error));
    CHECK_OK(ts_framed_log_scan(frames, note, &seen, &error));
    return seen;
}

static void write_bytes(const char *bytes, size_t size) {
    FILE *file = fopen(path, "wb");
    CHECK(file, "cannot write %s", path);
    fwrite(bytes, 1, size, file);
    fclose(file);
}

static int write_frames(void **state) {
    (void)state;
    close(mkstemp(path));
    ts_framed_log frames;
    open_and_scan(&frames);
    for (uint32_t i = 0; i < FRAMES; i++) {
        append(&frames, i);
        ends[i] = (size_t)frames.end;
    }
    ts_framed_log_close(&frames);
    ts_error error;
    return !ts_read_file(path, 1 << 20, &whole, &error);
}

static int remove_frames(void **state) {
    (void)state;
    ts_buffer_free(&whole);
    return unlink(path);
}

TEST(a_cut_keeps_every_whole_frame_and_appending_goes_on) {
    for (size_t length = 0; length <= whole.size; length++) {
        unsigned expected = 0;
        for (int i = 0; i < FRAMES; i++) {
            expected |= (unsigned)(ends[i] <= length) << i;
        }
        write_bytes(whole.data, length);
        ts_framed_log frames;
        assert_int_equal(open_and_scan(&frames), expected);
        append(&frames, FRAMES);
        ts_framed_log_close(&frames);
        assert_int_equal(open_and_scan(&frames), expected | 1U << FRAMES);
        assert_int_equal(frames.damaged, 0);
        ts_framed_log_close(&frames);
    }
}

TEST(a_damaged_byte_costs_only_its_own_frame) {
    for (size_t at = 0, frame = 0; at < whole.size; at++) {
        frame += at == ends[frame];
        whole.data[at] ^= 0x10;
        write_bytes(whole.data, whole.size);
        whole.data[at] ^= 0x10;
        ts_framed_log frames;
        assert_int_equal(open_and_scan(&frames), ((1U << FRAMES) - 1) & ~(1U << frame));
        size_t size = ends[frame] - (frame > 0 ? ends[frame - 1] : 0);
        assert_int_equal(frames.damaged, frame == FRAMES - 1 ? 0 : size);
        ts_framed_log_close(&frames);
    }
}

TEST(a_second_writer_and_a_strangers_file_are_refused) {
    ts_error error = {0};
    ts_framed_log first;
    ts_framed_log second;
    write_bytes("my notes", 8);
    CHECK_OK(ts_framed_log_lock(&first, path, 0, &error));
    CHECK_FAILS(ts_framed_log_lock(&second, path, 0, &error), "another run is writing");
    CHECK_FAILS(ts_framed_log_scan(&first, note, NULL, &error), "not a tolsweep journal");
    ts_framed_log_close(&first);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_cut_keeps_every_whole_frame_and_appending_goes_on),
        cmocka_unit_test(a_damaged_byte_costs_only_its_own_frame),
        cmocka_unit_test(a_second_writer_and_a_strangers_file_are_refused),
    };
    return cmocka_run_group_tests(tests, write_frames, remove_frames);
}

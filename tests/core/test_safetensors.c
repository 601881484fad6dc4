#include "core/output_file.h"
#include "core/safetensors.h"
#include "core/system.h"
#include "tests/support/check.h"
#include "tests/support/tensor_files.h"

#include <unistd.h>

static char path[] = "/tmp/tolsweep-safetensors-XXXXXX";
static ts_arena arena;
static ts_error error;
static ts_safetensors file;

/* Reads a file made of this header and these bytes of data. */
static bool read_made(const char *header, const void *data, size_t size) {
    ts_buffer bytes = {0};
    uint64_t length = strlen(header);
    ts_buffer_append(&bytes, &length, sizeof length);
    ts_buffer_append(&bytes, header, length);
    ts_buffer_append(&bytes, data, size);
    CHECK_OK(ts_write_file(path, bytes.data, bytes.size, &error));
    ts_buffer_free(&bytes);
    return read_safetensors(path, &arena, &file, &error);
}

TEST(a_strided_tensor_comes_back_dense) {
    float values[] = {1, 2, 3, 4, 5, 6};
    uint8_t byte = 0x38;
    ts_tensor tensors[] = {{"one", &byte, 1, TS_E4M3, 0},
                           {"transposed", values, 1, TS_F32, 2, {3, 2}, {1, 3}},
                           {"empty", values, 1, TS_F64, 2, {0, 4}, {4, 1}}};
    ts_metadatum metadata[] = {{"op", "\"quoted\""}};
    CHECK_OK(ts_safetensors_write(path, &(ts_safetensors){3, tensors, NULL, 1, metadata}, &error));
    CHECK_OK(read_safetensors(path, &arena, &file, &error));
    assert_string_equal(ts_safetensors_metadatum(&file, "op"), "\"quoted\"");
    assert_null(ts_safetensors_metadatum(&file, "eps"));
    assert_memory_equal(file.tensors[find_tensor(&file, "transposed")].data,
                        ((float[]){1, 4, 2, 5, 3, 6}), sizeof values);
    assert_true(ts_tensor_get(&file.tensors[find_tensor(&file, "one")], 0) == 1);
    assert_int_equal(file.tensors[find_tensor(&file, "empty")].shape[1], 4);
}

TEST(integers_are_widened_and_strange_dtypes_set_aside) {
    CHECK_OK(read_made("{\"t\":{\"dtype\":\"I16\",\"shape\":[2],\"data_offsets\":[0,4]},"
                       "\"z\":{\"dtype\":\"C64\",\"shape\":[],\"data_offsets\":[4,12]}}  ",
                       (int16_t[6]){-100, 7}, 12));
    assert_memory_equal(file.tensors[0].data, ((int64_t[]){-100, 7}), 16);
    assert_false(file.tensors[1].present);
    assert_non_null(strstr(file.unusable[1], "C64"));
}

TEST(malformed_headers_say_what_was_expected) {
    static const char *const faults[][2] = {
        {"{\"x\":", "JSON object"},
        {"{\"x\":3}", "\"dtype\""},
        {"{\"__metadata__\":{\"eps\":1}}", "expected a string"},
        {"{\"x\":{\"dtype\":\"F32\",\"shape\":[-1],\"data_offsets\":[0,4]}}", "whole numbers"},
        {"{\"x\":{\"dtype\":\"F32\",\"shape\":[4294967296,4294967296],\"data_offsets\":[0,0]}}",
         "too large"},
        {"{\"x\":{\"dtype\":\"F32\",\"shape\":[1],\"data_offsets\":[4,0]}}", "[begin, end]"},
        {"{\"x\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,8]}}", "expected 12 bytes"},
        {"{\"x\":{\"dtype\":\"F32\",\"shape\":[3],\"data_offsets\":[0,12]}}", "truncated"},
        {"{\"x\":{\"dtype\":\"F64\",\"shape\":[],\"data_offsets\":[0,8]},"
         "\"y\":{\"dtype\":\"F64\",\"shape\":[],\"data_offsets\":[0,8]}}",
         "overlaps"},
    };
    for (int i = 0; i < TS_COUNT(faults); i++) {
        CHECK_FAILS(read_made(faults[i][0], &(double){0}, 8), faults[i][1]);
    }
}

TEST(every_truncation_is_refused) {
    ts_tensor tensor = {"x", (float[]){1, 2}, 1, TS_F32, 1, {2}, {1}};
    ts_buffer whole = {0};
    CHECK_OK(ts_safetensors_write(path, &(ts_safetensors){1, &tensor}, &error));
    CHECK_OK(ts_read_file(path, 4096, &whole, &error));
    for (size_t size = whole.size; size-- > 0;) {
        assert_int_equal(truncate(path, (off_t)size), 0);
        CHECK_FAILS(read_safetensors(path, &arena, &file, &error), "truncated");
    }
    ts_buffer_free(&whole);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_strided_tensor_comes_back_dense),
        cmocka_unit_test(integers_are_widened_and_strange_dtypes_set_aside),
        cmocka_unit_test(malformed_headers_say_what_was_expected),
        cmocka_unit_test(every_truncation_is_refused),
    };
    close(mkstemp(path));
    int failed = cmocka_run_group_tests(tests, NULL, NULL);
    unlink(path);
    ts_arena_free(&arena);
    return failed;
}

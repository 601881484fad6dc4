/* Dot products measured on real GPUs by Khattak and Mikaitis, through the matmul of `fused+CARD`.
 * A file is a 24-byte header and then samples of a[K], b[K], c and d, each in its own format. */
#include "core/simd.h"
#include "tests/kernels/fused/calls.h"

#include <glob.h>
#include <stdio.h>

typedef struct header {
    char magic[4];
    uint32_t samples;
    uint16_t k;
    uint8_t operands, accumulator, instruction, unused[3];
    char gpu[8];
} header;

enum {
    CODE_TF32 = 2,
    CODE_F16 = 3,
    CODE_WGMMA = 3
};

static const ts_dtype dtypes[] = {[1] = TS_F32, TS_F32, TS_F16, TS_BF16, TS_E4M3, TS_E5M2};

static const char *kernel_for(const header *head) {
    static const char *const twins[][2] = {{"a2", "a100"}, {"l40s", "ada"}, {"h200", "h100"}};
    const char *card = ts_arena_copy_text(&test_arena, head->gpu, strnlen(head->gpu, 8));
    for (int i = 0; i < TS_COUNT(twins); i++) {
        card = strcasecmp(card, twins[i][0]) == 0 ? twins[i][1] : card;
    }
    return ts_arena_format(&test_arena, "fused+%s%s%s%s", card,
                           head->operands == CODE_TF32 ? "+tf32" : "",
                           head->accumulator == CODE_F16 ? "+f16-acc" : "",
                           head->instruction == CODE_WGMMA ? "+wgmma" : "");
}

static void read_sample(FILE *file, const ts_tensor *tensor, int64_t sample) {
    size_t bytes = (size_t)tensor->strides[0] * ts_formats[tensor->dtype].size;
    CHECK(fread((char *)tensor->data + (size_t)sample * bytes, bytes, 1, file) == 1, "cut short");
}

/* A batch of 1 x K by K x 1 products. Returns how many there were. */
static int64_t check_file(const char *path) {
    FILE *file = fopen(path, "rb");
    header head;
    CHECK(file && fread(&head, sizeof head, 1, file) == 1 && head.samples > 0, "cannot read %s",
          path);
    assert_memory_equal(head.magic, "TCV1", 4);
    int64_t count = head.samples;
    ts_dtype in = dtypes[head.operands];
    ts_dtype out = dtypes[head.accumulator];
    operands it = {.inputs = {TENSOR(in, count, 1, head.k), TENSOR(in, count, head.k, 1),
                              TENSOR(out, count, 1, 1)}};
    ts_tensor measured = TENSOR(out, count, 1, 1);
    for (int64_t sample = 0; sample < count; sample++) {
        for (int input = 0; input < 3; input++) {
            read_sample(file, &it.inputs[input], sample);
        }
        read_sample(file, &measured, sample);
    }
    fclose(file);
    for (ts_simd path_in_use = 0; path_in_use < TS_SIMD_COUNT; path_in_use++) {
        if (ts_simd_available(path_in_use)) {
            ts_simd_force(path_in_use);
            it.outputs[TS_MATMUL_D] = TENSOR(out, count, 1, 1);
            assert_int_equal(call_kernel(kernel_for(&head), "matmul", &it), TS_DONE);
            CHECK(memcmp(it.outputs[0].data, measured.data, ts_tensor_bytes(&measured)) == 0,
                  "%s differs from %s", kernel_for(&head), path);
        }
    }
    return count;
}

static const char *folder;

TEST(every_measured_result_is_reproduced) {
    glob_t files;
    assert_int_equal(glob(ts_arena_format(&test_arena, "%s/*.tcv", folder), 0, NULL, &files), 0);
    int64_t count = 0;
    for (size_t i = 0; i < files.gl_pathc; i++) {
        count += check_file(files.gl_pathv[i]);
    }
    globfree(&files);
    assert_int_equal(count, 96000);
}

int main(void) {
    folder = test_data_path("tensor-core/vectors");
    const struct CMUnitTest tests[] = {cmocka_unit_test(every_measured_result_is_reproduced)};
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}

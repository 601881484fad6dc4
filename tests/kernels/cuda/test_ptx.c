/* nvcc's PTX of every fused kernel, interpreted, against the host's build of the same source. */
#include "core/op_operands.h"
#include "core/system.h"
#include "kernels/fused/fused.h"
#include "tests/kernels/cuda/ptx/ptx.h"
#include "tests/kernels/fused/problems.h"

#include <stdio.h>

#define KERNEL_NAME(name, parameters) #name,
#define KERNEL_SIZE(name, parameters) sizeof(parameters),
static const char *const kernel_names[] = {TS_FUSED_KERNELS(KERNEL_NAME)};
static const size_t parameter_sizes[] = {TS_FUSED_KERNELS(KERNEL_SIZE)};

/* The interpreted card. Index 1 is for the wide kernels. */
static struct {
    ts_arena arena;
    char *texts[2];
    const ptx_kernel *kernels[2][TS_FUSED_KERNEL_COUNT];
    ts_card card;
    ts_buffer allocations;
    ts_error error;
} device;

static void use_ptx(int architecture) {
    ts_arena_free(&device.arena);
    memset(device.kernels, 0, sizeof device.kernels);
    for (int wide = 0; wide < 2; wide++) {
        ts_error error;
        ts_buffer text = {0};
        const char *path = ts_arena_format(&device.arena, "%s/kernels_f%d.%d.ptx", PTX_FOLDER,
                                           wide ? 64 : 32, architecture);
        CHECK_OK(ts_read_file(path, SIZE_MAX / 2, &text, &error));
        device.texts[wide] = ts_buffer_finish(&text, &device.arena);
    }
}

static ts_status interpret(ts_call *call, const ts_kernel_launch *launch) {
    const ptx_kernel **kernel = &device.kernels[launch->wide][launch->kernel];
    if (!*kernel) {
        const char *name = ts_arena_format(&device.arena, "ts_%s_f%d", kernel_names[launch->kernel],
                                           launch->wide ? 64 : 32);
        *kernel = ptx_load(device.texts[launch->wide], name, &device.arena, &device.error);
    }
    CHECK(*kernel, "%s", device.error.message);
    assert_int_equal(ptx_parameter_size(*kernel, 0), parameter_sizes[launch->kernel]);
    void *arguments[] = {(void *)launch->parameters};
    ptx_launch it = {*kernel, launch->blocks, launch->threads, arguments, device.card};
    return ptx_run(&it, &device.error) ? TS_DONE : ts_call_end(call, TS_FAILED, "a fault");
}

/* Each tensor and each piece of scratch has an allocation of just its size. */
static void *allocate(ts_call *call, size_t bytes) {
    (void)call;
    return *TS_PUSH(&device.allocations, void *) = ptx_allocate(bytes, NULL);
}

static size_t span_bytes(const ts_tensor *tensor) {
    return (size_t)ts_tensor_span(tensor) * ts_formats[tensor->dtype].size;
}

static void upload(ts_tensor *tensors, int count) {
    for (ts_tensor *it = tensors; it < tensors + count; it++) {
        if (it->present) {
            void *address = allocate(NULL, span_bytes(it));
            memcpy(ptx_bytes(address, span_bytes(it)), it->data, span_bytes(it));
            it->data = address;
        }
    }
}

static ts_status run_interpreted(ts_call *call) {
    call->scratch = allocate;
    return ts_fused_run(call->state, call);
}

static bool same_outputs(const operands *host, const operands *card) {
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *wanted = &host->outputs[i];
        ts_tensor got = card->outputs[i];
        got.data = got.present ? ptx_bytes(got.data, span_bytes(&got)) : NULL;
        for (int64_t j = 0; got.present && j < ts_tensor_count(wanted); j++) {
            if (!same_value(ts_tensor_get(wanted, j), ts_tensor_get(&got, j))) {
                return ts_fail(&device.error, TS_INTERNAL, "output %d differs at %d: %a, not %a", i,
                               (int)j, ts_tensor_get(&got, j), ts_tensor_get(wanted, j));
            }
        }
    }
    return true;
}

/* Whether the PTX gives the bits of the named kernel on the host. If not, see device.error. */
static bool agrees(const char *kernel, const char *op, operands *host) {
    /* Three blocks, so that some take several pieces of work while others take one. */
    static const ts_launcher launcher = {interpret, .resident_blocks = 3};
    ts_error error;
    ts_fused fused;
    CHECK_OK(ts_fused_parse(kernel, op, &fused, &error));
    fused.launcher = &launcher;
    device.card = fused.card;
    operands card = *host;
    upload(card.inputs, TS_MAX_INPUTS);
    upload(card.outputs, TS_MAX_OUTPUTS);
    assert_int_equal(call_kernel(kernel, op, host), TS_DONE);
    bool same = call_opened(&(ts_kernel){run_interpreted, &fused}, op, &card) == TS_DONE &&
                same_outputs(host, &card);
    for (int64_t i = 0; i < TS_LENGTH(&device.allocations, void *); i++) {
        ptx_free(TS_ITEMS(&device.allocations, void *)[i]);
    }
    ts_buffer_free(&device.allocations);
    return same;
}

static const ts_op *op_named(const char *name) {
    ts_error error;
    const ts_op *op;
    CHECK_OK(ts_op_find(name, &op, &error));
    return op;
}

/* A few elements become ones that take the rare branches of a conversion or a reduction. */
static void add_extremes(const ts_problem *problem, ts_random *random) {
    static const double extremes[] = {NAN, INFINITY, -INFINITY, -0.0, 1e-40, 3e-6, 6e4, -3e38};
    for (int i = 0; i < ts_op_input_count(problem->op); i++) {
        const ts_tensor *input = &problem->inputs[i];
        if (input->present && ts_formats[input->dtype].is_float && ts_tensor_count(input) > 0) {
            ts_tensor_set(input, ts_random_between(random, 0, ts_tensor_count(input) - 1),
                          extremes[ts_random_between(random, 0, TS_COUNT(extremes) - 1)]);
        }
    }
}

static void check(const char *kernel, const ts_problem_spec *spec, bool extreme,
                  ts_random *random) {
    ts_problem problem = fill_problem(spec, random);
    if (extreme) {
        add_extremes(&problem, random);
    }
    operands given = scattered_operands(&problem, random);
    CHECK(agrees(kernel, spec->op->name, &given), "%s on %s: %s", kernel, show_problem(&problem),
          device.error.message);
    ts_arena_clear(&test_arena);
}

/* Attention costs about a tile's work for each head, however small the head is. */
static ts_problem_spec affordable_spec(const ts_op *op, ts_dtype dtype, ts_random *random) {
    for (;;) {
        ts_problem_spec spec = draw_spec(op, dtype, random);
        bool is_attention = strncmp(op->name, "sdpa", 4) == 0;
        int64_t heads = is_attention ? spec.dims[0] * spec.dims[1] * spec.dims[2] : 1;
        if (ts_problem_spec_work(&spec) <= 12000 && heads <= 6) {
            return spec;
        }
    }
}

/* Some kernels run only under an op's default options, which a few draws may miss. */
static void check_defaults(const ts_op *op, ts_dtype dtype, ts_random *random) {
    ts_problem_spec spec = affordable_spec(op, dtype, random);
    memcpy(spec.options, ts_problem_spec_start(op, dtype).options, sizeof spec.options);
    check("fused", &spec, false, random);
}

static void check_every_op(int rounds, uint64_t seed) {
    for (int i = 0; ts_ops_with_kernels[i]; i++) {
        ts_random random = ts_random_start(seed, (uint64_t)i);
        check_defaults(ts_ops_with_kernels[i], TS_F32, &random);
        check_defaults(ts_ops_with_kernels[i], TS_F64, &random);
        for (int round = 0; round < rounds; round++) {
            for (ts_dtype dtype = 0; dtype < TS_I64; dtype++) {
                ts_problem_spec spec = affordable_spec(ts_ops_with_kernels[i], dtype, &random);
                check(round % 2 ? "fused+h100" : "fused", &spec, round % 3 == 2, &random);
            }
        }
    }
    for (int i = 0; i < 2 * TS_FUSED_KERNEL_COUNT; i++) {
        CHECK(device.kernels[i % 2][i / 2], "a %s kernel never ran", kernel_names[i / 2]);
    }
}

/* The op's last dims have these lengths, and the others are as few as can be. */
static ts_problem_spec spec_with(const char *name, ts_dtype dtype, int count, const int64_t *last) {
    ts_problem_spec spec = ts_problem_spec_start(op_named(name), dtype);
    int first = ts_op_dim_count(spec.op) - count;
    for (int i = 0; i < first + count; i++) {
        spec.dims[i] = i < first ? ts_min(spec.dims[i], 1) : last[i - first];
    }
    return spec;
}

#define SPEC(name, dtype, ...) \
    spec_with(name, dtype, TS_COUNT(((int64_t[]){__VA_ARGS__})), (int64_t[]){__VA_ARGS__})

static const struct {
    const char *kernel;
    ts_dtype dtype;
    const char *instruction;
} products[] = {
    {"fused+h100+tf32", TS_F32, "f32.tf32.tf32.f32"},
    {"fused+a100", TS_F16, "f32.f16.f16.f32"},
    {"fused+h100", TS_BF16, "f32.bf16.bf16.f32"},
    {"fused+ada", TS_E4M3, "f32.e4m3.e4m3.f32"},
    {"fused+b200", TS_E5M2, "f32.e5m2.e5m2.f32"},
    {"fused+h100+f16-acc", TS_F16, "f16.f16.f16.f16"},
    {"fused+h100+f16-acc", TS_E4M3, "f16.e4m3.e4m3.f16"},
    {"fused+ada+f16-acc", TS_E5M2, "f16.e5m2.e5m2.f16"},
    {"fused", TS_F32},
    {"fused+p-rounded", TS_BF16},
    {"fused", TS_F64},
};

/* One past a tile along each axis. Wide outputs keep every bit of the accumulator. */
static void check_products(int first, int step) {
    for (int i = first; i < TS_COUNT(products); i += step) {
        ts_random random = ts_random_start(2, (uint64_t)i);
        ts_dtype dtype = products[i].dtype;
        ts_problem_spec specs[] = {
            SPEC("matmul", dtype, 65, 9, 65),
            SPEC("matmul", dtype, 17, 65, 33),
            SPEC("sdpa", dtype, 33, 33, i % 2 ? 65 : 7, i % 3 ? TS_ABSENT : 66),
            SPEC("sdpa_backward", dtype, 2, 33, 33, 5, TS_ABSENT),
            SPEC("sdpa_backward", dtype, 3, 9, 65, i % 3 ? TS_ABSENT : 7),
            SPEC("sdpa_backward", dtype, 3, 9, 7, 65),
        };
        for (int j = 0; j < TS_COUNT(specs); j++) {
            specs[j].output_dtypes[0] = dtype == TS_F64 ? TS_F64 : TS_F32;
            check(products[i].kernel, &specs[j], false, &random);
        }
    }
}

/* Each scaling, one past a tile and a block along each axis. */
static void check_scalings(void) {
    for (int scaling = 0; scaling <= TS_SCALING_NVFP4; scaling++) {
        ts_random random = ts_random_start(4, (uint64_t)scaling);
        ts_problem_spec spec =
            SPEC("scaled_matmul", TS_F32, scaling % 2 ? 33 : 5, scaling % 2 ? 5 : 33, 65);
        spec.options[TS_SCALED_SCALING] = scaling;
        check("fused+h100", &spec, false, &random);
        check("fused", &spec, true, &random);
    }
}

/* Several tiles each way, so that some are skipped at both ends and some are cut short. */
static void check_narrowed_attention(void) {
    ts_random random = ts_random_start(4, 0);
    for (int i = 0; i < 6; i++) {
        ts_problem_spec spec = SPEC(i % 2 ? "sdpa" : "sdpa_backward", i < 2 ? TS_F64 : TS_BF16, 2,
                                    1, 1, 70, 100, 3, 5);
        spec.absent = 0;
        spec.options[TS_SDPA_CAUSAL] = i % 3;
        spec.options[TS_SDPA_WINDOW] = 9;
        spec.options[TS_SDPA_SOFTCAP] = i == 2 ? 0 : 1.5;
        check(i < 4 ? "fused" : "fused+h100", &spec, false, &random);
    }
}

TEST(every_kernel_gives_the_hosts_bits) {
    use_ptx(90);
    check_every_op(6, 1);
    check_products(0, 1);
    check_scalings();
    check_narrowed_attention();
}

/* From sm_100 on, nvcc has another code generator. */
TEST(so_does_the_ptx_for_blackwell) {
    use_ptx(100);
    check_every_op(3, 2);
    check_products(0, 2);
    check_scalings();
    check_narrowed_attention();
}

static bool mutant_agrees(const char *kernel, ts_problem_spec spec) {
    ts_random random = ts_random_start(3, 0);
    ts_problem problem = fill_problem(&spec, &random);
    operands given = dense_operands(&problem);
    return agrees(kernel, spec.op->name, &given);
}

/* Makes a comment of the kernel's nth barrier. False if it has no such one. */
static bool remove_barrier(const char *opening, int nth) {
    use_ptx(90);
    char *at = strstr(device.texts[0], opening);
    CHECK(at, "no %s", opening);
    const char *end = strstr(at, "\n}");
    for (int i = 0; at && i <= nth; i++) {
        at = strstr(at + 1, "bar.sync");
    }
    if (!at || at > end) {
        return false;
    }
    at[0] = at[1] = '/';
    return true;
}

/* A softmax of a long row uses each of its barriers, though the very last guards nothing. */
TEST(a_missing_barrier_is_caught) {
    int count = 0;
    int caught = 0;
    for (; remove_barrier(".entry ts_softmax_f32(", count); count++) {
        bool same = mutant_agrees("fused", SPEC("softmax", TS_F32, 1, 300));
        caught += !same && strstr(device.error.message, "a race in shared memory");
    }
    CHECK(count >= 3 && caught == count - 1, "%d of %d were caught", caught, count);
}

/* Exchanges registers 1 and 2 of fragment a, a slip that reads "rows, then k" for "k, then rows",
 * wherever this instruction stands. */
static void exchange_registers(const char *instruction) {
    use_ptx(90);
    ts_buffer text = {0};
    const char *at = device.texts[0];
    for (const char *found; (found = strstr(at, instruction));) {
        const char *second = strchr(strchr(strchr(found, '}'), '{'), ',');
        const char *third = strchr(second + 1, ',');
        const char *fourth = strchr(third + 1, ',');
        ts_buffer_append(&text, at, (size_t)(second - at));
        ts_buffer_append(&text, third, (size_t)(fourth - third));
        ts_buffer_append(&text, second, (size_t)(third - second));
        at = fourth;
    }
    ts_buffer_print(&text, "%s", at);
    device.texts[0] = ts_buffer_finish(&text, &device.arena);
}

TEST(a_wrong_fragment_layout_is_caught) {
    for (int i = 0; products[i].instruction; i++) {
        exchange_registers(products[i].instruction);
        bool same = mutant_agrees(products[i].kernel, SPEC("matmul", products[i].dtype, 16, 8, 32));
        CHECK(!same && strstr(device.error.message, "differs"), "%s", products[i].instruction);
    }
}

static ptx_kernel *load_body(const char *body, ts_error *error) {
    const char *text =
        ts_arena_format(&test_arena,
                        ".visible .entry k(\n.param .u64 p\n)\n{\n.reg .b64 %%r<3>;\n"
                        ".reg .pred %%p<1>;\nld.param.u64 %%r0, [p];\n%s\n}\n",
                        body);
    return ptx_load(text, "k", &test_arena, error);
}

TEST(what_is_not_known_is_refused) {
    static const char *const bodies[] = {
        "ex2.approx.f32 %r1, %r1;",      "add.f32 %r1, %r1, %r1;",
        "add.rn.ftz.f32 %r1, %r1, %r1;", "atom.global.add.u32 %r1, [%r0], 1;",
        "cvt.rn.f16.f32 %r1, %r1;",      "mov.b32 %r1, {%r2, %r2};",
        "mov.u32 %r1, %laneid;",         "mov.u32 %r3, 0;",
        ".local .b8 spill[8];",
    };
    for (int i = 0; i < TS_COUNT(bodies); i++) {
        ts_error error;
        CHECK_FAILS(load_body(bodies[i], &error), "k: line 8: unknown");
    }
}

TEST(faults_are_caught) {
    static const struct {
        int blocks, threads;
        const char *body, *fault;
    } cases[] = {
        {1, 1, "ld.global.u32 %r1, [%r0+8];", "out-of-bounds"},
        {1, 1, "ld.global.u32 %r1, [%r0+-4];", "out-of-bounds"},
        {1, 1, "ld.global.u32 %r1, [%r0+2];", "misaligned"},
        {1, 2, "st.global.u32 [%r0], 1;", "a race in global"},
        {2, 1, "st.global.u32 [%r0], 1;", "a race in global"},
        {1, 2, "bar.warp.sync 7;", "never come"},
        {1, 2, "setp.eq.u32 %p0, %tid.x, 0;\n@%p0 bar.sync 0;", "the same barrier"},
    };
    void *memory = ptx_allocate(8, NULL);
    for (int i = 0; i < TS_COUNT(cases); i++) {
        ts_error error;
        ptx_launch launch = {load_body(cases[i].body, &error), cases[i].blocks, cases[i].threads,
                             (void *[]){&memory}};
        CHECK_OK(launch.kernel);
        CHECK_FAILS(ptx_run(&launch, &error), cases[i].fault);
    }
    ptx_free(memory);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(what_is_not_known_is_refused),
        cmocka_unit_test(faults_are_caught),
        cmocka_unit_test(every_kernel_gives_the_hosts_bits),
        cmocka_unit_test(so_does_the_ptx_for_blackwell),
        cmocka_unit_test(a_missing_barrier_is_caught),
        cmocka_unit_test(a_wrong_fragment_layout_is_caught),
    };
    return cmocka_run_group_tests(tests, NULL, free_test_arena);
}

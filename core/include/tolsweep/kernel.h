/* The interface between tolsweep and a kernel under test. Built-in kernels, plugins and Python
 * callables all enter here. A kernel is one function: it reads call->inputs and call->options,
 * fills call->outputs, and returns a ts_status. tolsweep owns every pointer in the call, and none
 * of them outlives it. This header is valid C11, C++ and CUDA, and needs no library. */
#ifndef TOLSWEEP_KERNEL_H
#define TOLSWEEP_KERNEL_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

#ifdef __cplusplus
extern "C" {
#endif

/* A library that was built with this header works with every later tolsweep. So that it can:
 *   - ts_call grows only at its end, and this version rises each time. An earlier tolsweep, which
 *     lacks the field, then refuses the library.
 *   - ts_tensor, ts_option and ts_param come in arrays, and so never change.
 *   - Enums, an option's choices, and an op's inputs, outputs and options grow only at their ends.
 *     A kernel declines a dtype or a choice that it does not know. */
#define TS_ABI_VERSION 1

/* Every library built with this header carries the version, so that tolsweep can check it. */
extern __attribute__((weak, visibility("default"))) const int32_t tolsweep_abi_version;
const int32_t tolsweep_abi_version = TS_ABI_VERSION;

/* Begin a plugin's kernel, which then has the name `plugin:PATH:my_softmax`:
 *
 *     TS_KERNEL(my_softmax) { ... call->inputs ... return TS_DONE; }
 *
 * TS_CUDA_KERNEL is a host function too, but its tensors are on the card, and it launches its work
 * on call->stream. */
#ifdef __cplusplus
#define TS_EXPORT extern "C" __attribute__((visibility("default")))
#else
#define TS_EXPORT extern __attribute__((visibility("default")))
#endif
#define TS_KERNEL(name)                      \
    TS_EXPORT ts_status name(ts_call *call); \
    ts_status name(ts_call *call)
#define TS_CUDA_KERNEL(name)                      \
    TS_EXPORT const int32_t tolsweep_cuda_##name; \
    const int32_t tolsweep_cuda_##name = 1;       \
    TS_KERNEL(name)

/* Name the tuning parameters that a kernel reads. A suite that sets any other is refused:
 *
 *     TS_PARAMS(my_softmax, "BLOCK_M, num_warps"); */
#define TS_PARAMS(name, names)                     \
    TS_EXPORT const char tolsweep_params_##name[]; \
    const char tolsweep_params_##name[] = names

/* Name the extras of attention that a kernel has: any of q_lengths, kv_lengths, window, softcap and
 * v_head_dim. A case that needs another is `unsupported`, and the kernel never sees it. Whatever a
 * later release adds to an op will be such an extra.
 *
 *     TS_TAKES(my_attention, "window, softcap"); */
#define TS_TAKES(name, names)                     \
    TS_EXPORT const char tolsweep_takes_##name[]; \
    const char tolsweep_takes_##name[] = names

#define TS_MAX_RANK 8

typedef enum ts_dtype {
    TS_F32,
    TS_F16,
    TS_BF16,
    TS_F64,
    TS_E4M3, /* OCP: no infinity, largest value 448 */
    TS_E5M2,
    TS_I64,
    TS_E2M1, /* OCP's fp4, an element a byte: its code is the low four bits */
    TS_E8M0, /* OCP's scale: 2^(code - 127), and NaN for 255 */
    TS_I32,
    TS_I8,
    TS_U8
} ts_dtype;

typedef enum ts_device {
    TS_CPU,
    TS_CUDA
} ts_device;

typedef enum ts_status {
    TS_DONE,     /* the outputs are written, or queued on the call's stream */
    TS_DECLINED, /* this kernel does not take this case: reported as `unsupported` */
    TS_FAILED    /* it should have worked, and did not: reported as `error` */
} ts_status;

/* Element (i, j, ...) lies i * strides[0] + j * strides[1] + ... elements after data. An input may
 * have any strides that are not negative, zero included. An output has no gaps or overlaps. */
typedef struct ts_tensor {
    const char *name;
    void *data;
    int32_t present; /* 0 for an optional operand that this case leaves out */
    ts_dtype dtype;
    int32_t rank;
    int64_t shape[TS_MAX_RANK];
    int64_t strides[TS_MAX_RANK];
} ts_tensor;

typedef struct ts_option {
    const char *name;
    double value;       /* for a choice, its position: false is 0 and true is 1 */
    const char *text;   /* the choice's name, or NULL for a number */
    int32_t is_default; /* so a kernel that knows nothing of this option may ignore it */
} ts_option;

typedef struct ts_param {
    const char *name;
    double value;     /* false is 0 and true is 1; any other word that is no number is NaN */
    const char *text; /* the value as the config has it */
} ts_param;

typedef struct ts_call {
    const char *op;
    ts_device device; /* where the tensors' data lives */
    void *stream;     /* the cudaStream_t to launch on, for TS_CUDA */

    /* In the order of `tolsweep list OP`, absent operands included. */
    int32_t input_count;
    int32_t output_count;
    int32_t option_count;
    const ts_tensor *inputs;
    /* A kernel that does not compute an output clears its `present`. One that returns a saved
     * statistic in the storage dtype sets its `dtype`. It changes no other field. */
    ts_tensor *outputs;
    const ts_option *options;

    /* Uninitialised memory on the call's device, aligned to 64 bytes, that lasts as long as the
     * call's work. On the CPU it is never NULL. */
    void *(*scratch)(struct ts_call *call, size_t bytes);

    /* Negative on entry. A kernel that compiles or converts first may store the time of the
     * computation alone. */
    double seconds;

    /* Room to say why a call was declined or failed. */
    char *message;
    size_t message_size;

    /* The provider's own data for this kernel. NULL for a plugin. */
    void *state;

    /* The case's setting of the suite's `params`. */
    int32_t param_count;
    const ts_param *params;
} ts_call;

typedef ts_status (*ts_kernel_fn)(ts_call *call);

/* The named input, or NULL when the op or the case lacks it. */
static inline const ts_tensor *ts_call_input(const ts_call *call, const char *name) {
    for (int32_t i = 0; i < call->input_count; i++) {
        if (call->inputs[i].present && strcmp(call->inputs[i].name, name) == 0) {
            return &call->inputs[i];
        }
    }
    return NULL;
}

/* The named output, or NULL when the op or the case lacks it. */
static inline ts_tensor *ts_call_output(const ts_call *call, const char *name) {
    for (int32_t i = 0; i < call->output_count; i++) {
        if (call->outputs[i].present && strcmp(call->outputs[i].name, name) == 0) {
            return &call->outputs[i];
        }
    }
    return NULL;
}

/* The named option's value, or `fallback` when the op lacks it. */
static inline double ts_call_option(const ts_call *call, const char *name, double fallback) {
    for (int32_t i = 0; i < call->option_count; i++) {
        if (strcmp(call->options[i].name, name) == 0) {
            return call->options[i].value;
        }
    }
    return fallback;
}

/* The named parameter's value, or `fallback` when the case lacks it. */
static inline double ts_call_param(const ts_call *call, const char *name, double fallback) {
    for (int32_t i = 0; i < call->param_count; i++) {
        if (strcmp(call->params[i].name, name) == 0) {
            return call->params[i].value;
        }
    }
    return fallback;
}

/* Ends a call with a reason: `return ts_call_end(call, TS_DECLINED, "needs dense rows");` */
static inline ts_status ts_call_end(ts_call *call, ts_status status, const char *reason) {
    if (call->message_size > 0) {
        strncpy(call->message, reason, call->message_size - 1);
        call->message[call->message_size - 1] = '\0';
    }
    return status;
}

#ifdef __cplusplus
}
#endif

#endif

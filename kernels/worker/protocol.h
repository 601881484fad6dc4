/* What the judge and a worker say to each other. Requests and replies cross a socket; tensors lie
 * in a shared region. Both ends are of one build. The code under test can scribble on the region,
 * so the judge checks whatever it reads back. */
#ifndef TS_KERNELS_WORKER_PROTOCOL_H
#define TS_KERNELS_WORKER_PROTOCOL_H

#include "core/error.h"
#include "core/params.h"
#include "core/precision.h"
#include "kernels/cuda/handle.h"

#include <stdatomic.h>

enum {
    TS_WORKER_SOCKET = 3, /* the worker's descriptors */
    TS_WORKER_REGION = 4,
    TS_WORKER_CODE_LOG = 5, /* takes packed entries of core/code_list.h */
    TS_WIRE_NAME = 64,
    TS_WIRE_TEXT = 4096,
    TS_WIRE_LIST = 1024,
    TS_WIRE_CHOICES = 8
};

/* What outputs, and the memory that a kernel allocates, hold before a call. The first is a NaN, but
 * one that a kernel may also compute. So an element counts as unwritten only if a second call
 * leaves the other one there. */
enum {
    TS_POISON = 0xff,
    TS_OTHER_POISON = 0xa5
};

enum {
    TS_LARGE_GUARD = 1024,
    /* A tensor of this many bytes has its pages of the region to itself, guards included, so that a
     * worker can isolate it by mapping them elsewhere. A smaller one is copied. */
    TS_SMALLEST_MAPPED = 4 << 20,
    TS_LARGEST_PAGE = 65536
};

typedef enum ts_request_kind {
    TS_REQUEST_OPEN,      /* a ts_open_request follows; the reply is a ts_open_reply */
    TS_REQUEST_LIST,      /* the same; the reply is a uint64_t size, then names and descriptions */
    TS_REQUEST_LOG_AGAIN, /* a ts_code_request follows; the reply is one byte */
    TS_REQUEST_RUN        /* the reply is one byte */
} ts_request_kind;

typedef struct ts_request {
    ts_request_kind kind;
    int32_t slot;  /* the kernel, as opening it numbered it */
    int64_t count; /* calls in the region */
    uint64_t region_size;
    uint64_t data_start, data_end; /* the part of the region that holds tensors */
    int32_t poison;
    int32_t isolates;    /* the kernel is an outside one: see isolated.h */
    int32_t is_resident; /* the tensors lie on the card already, in the memory that this names: */
    ts_card_handle handle;
} ts_request;

typedef char ts_wire_name[TS_WIRE_NAME];

typedef struct ts_open_request {
    char kernel[TS_WIRE_TEXT];
    ts_wire_name op;
    ts_device device;
    bool logs_code;     /* the worker has the code log, and this kernel is an outside one */
    int32_t local_rank; /* among the ranks of this node, for choosing a card */
    int32_t input_count, output_count, option_count;
    ts_wire_name inputs[TS_MAX_INPUTS];
    ts_wire_name outputs[TS_MAX_OUTPUTS];
    ts_wire_name options[TS_MAX_OPTIONS];
    ts_wire_name choices[TS_MAX_OPTIONS][TS_WIRE_CHOICES]; /* empty for a number */
    /* A bit for each option that is a whole number, each that is a convention, each input that the
     * option `saved` gives or withholds, and each output that is a saved statistic. */
    uint32_t integer_options, conventions, saved_inputs, statistics;
    bool is_made; /* the kernel takes the arguments that a suite's `make_inputs` gave */
} ts_open_request;

/* Code that an earlier run loaded. The worker logs the version that it would load now. */
typedef struct ts_code_request {
    char name[TS_WIRE_TEXT];
    char path[TS_WIRE_TEXT];
} ts_code_request;

/* What a worker says of a kernel that it has opened. */
typedef struct ts_kernel_facts {
    ts_device device;
    ts_precision precision;
    uint32_t lacked_inputs, lacked_options; /* as in ts_kernel */
    char taken_params[TS_WIRE_LIST], needed_params[TS_WIRE_LIST];
    char taken_extras[TS_WIRE_LIST];
    char version[256];
    char card[256];         /* for a kernel on a GPU: its name, */
    char card_details[256]; /* and its UUID, driver and toolkit */
    char card_model[16];    /* the variant of `fused` that models it, or empty */
    int32_t card_count;     /* of the cards that the worker could see */
    int32_t card_index;     /* among those */
} ts_kernel_facts;

typedef struct ts_open_reply {
    int32_t slot; /* negative on failure */
    ts_kernel_facts facts;
    ts_error error;
} ts_open_reply;

/* The start of the region. It lets the judge charge a crash or a hang to one call. */
typedef struct ts_progress {
    _Atomic int32_t compiling; /* while it is 1, the call's timeout does not run */
    _Atomic int32_t current;   /* the call that is running, or -1 when that is not known */
    _Atomic int32_t finished;  /* calls whose outputs and status are final */
    _Atomic int32_t fatal;     /* a call whose status says why the worker ended, or -1 */
    _Atomic int32_t cancelled; /* the judge wants no more of the batch */
    _Atomic int32_t spoiled;   /* an overrun on the card may have reached what the kernel keeps */
    _Atomic int32_t refused;   /* the worker could not open a resident call's memory */
} ts_progress;

typedef struct ts_wire_call {
    ts_status status;
    int32_t has_message;
    uint32_t default_options; /* a bit for each */
    uint32_t mutated;         /* a bit for each input that the kernel may change */
    /* A bit for each output that the worker charges with a stray write. The message says where. */
    uint32_t strays;
    double seconds;
    double options[TS_MAX_OPTIONS];
    ts_setting setting;
    /* The inputs, then the outputs. `offsets` stands for their pointers, which mean nothing here.
     */
    uint64_t offsets[TS_MAX_INPUTS + TS_MAX_OUTPUTS];
    ts_tensor tensors[];
} ts_wire_call;

/* The region holds the progress, the calls, a message for each call, and then the tensors. */
static inline size_t ts_wire_call_offset(int operands, int64_t call) {
    return 64 + (size_t)call * (sizeof(ts_wire_call) + (size_t)operands * sizeof(ts_tensor));
}

static inline size_t ts_wire_message_offset(int operands, int64_t count, int64_t call) {
    return ts_wire_call_offset(operands, count) + (size_t)call * TS_WIRE_TEXT;
}

#endif

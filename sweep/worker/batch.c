#include "sweep/worker/batch.h"

#include "core/system.h"

/* The kernel gets its own copy of the call, outside the shared region. */
typedef struct local_call {
    ts_call call; /* first, so that take_scratch can find the rest */
    ts_arena *scratch;
    ts_tensor tensors[TS_MAX_INPUTS + TS_MAX_OUTPUTS];
    ts_option options[TS_MAX_OPTIONS];
    char message[TS_WIRE_TEXT];
} local_call;

static void *take_scratch(ts_call *call, size_t bytes) {
    return ts_arena_take(((local_call *)call)->scratch, bytes, 1);
}

/* `base` is where the kernel sees the start of the region. */
static void unpack_call(const ts_slot *slot, const ts_wire_call *wire, char *base,
                        local_call *local) {
    const ts_open_request *names = &slot->names;
    int inputs = names->input_count;
    for (int i = 0; i < inputs + names->output_count; i++) {
        ts_tensor *tensor = &local->tensors[i];
        *tensor = wire->tensors[i];
        tensor->name = i < inputs ? names->inputs[i] : names->outputs[i - inputs];
        tensor->data = tensor->present ? base + wire->offsets[i] : NULL;
    }
    for (int i = 0; i < names->option_count; i++) {
        double value = wire->options[i];
        const char *text = names->choices[i][0][0] ? names->choices[i][(int)value] : NULL;
        local->options[i] =
            (ts_option){names->options[i], value, text, (wire->default_options >> i & 1) != 0};
    }
    local->message[0] = '\0';
    local->call = (ts_call){.op = names->op,
                            .device = slot->kernel.device,
                            .input_count = inputs,
                            .output_count = names->output_count,
                            .option_count = names->option_count,
                            .inputs = local->tensors,
                            .outputs = local->tensors + inputs,
                            .options = local->options,
                            .scratch = take_scratch,
                            .seconds = -1,
                            .message = local->message,
                            .message_size = sizeof local->message,
                            .state = slot->kernel.state};
}

static void pack_answer(const ts_slot *slot, const local_call *local, ts_status status,
                        ts_wire_call *wire, char *message) {
    int inputs = slot->names.input_count;
    for (int i = inputs; i < inputs + slot->names.output_count; i++) {
        wire->tensors[i].present = local->tensors[i].present;
        wire->tensors[i].dtype = local->tensors[i].dtype;
    }
    wire->status = status;
    wire->has_message = status != TS_DONE && local->message[0];
    if (wire->has_message) {
        memcpy(message, local->message, TS_WIRE_TEXT);
    }
}

void ts_batch_run(const ts_slot *slot, const ts_request *request, char *region, ts_arena *scratch) {
    ts_progress *progress = (ts_progress *)region;
    int operands = slot->names.input_count + slot->names.output_count;
    local_call local;
    local.scratch = scratch;
    for (int i = 0; i < request->count; i++) {
        ts_wire_call *wire = (ts_wire_call *)(region + ts_wire_call_offset(operands, i));
        atomic_store_explicit(&progress->current, i, memory_order_release);
        ts_arena_clear(scratch);
        unpack_call(slot, wire, region, &local);
        double start = ts_now();
        ts_status status = slot->kernel.run(&local.call);
        double seconds = ts_now() - start;
        wire->seconds = local.call.seconds >= 0 ? local.call.seconds : seconds;
        pack_answer(slot, &local, status, wire,
                    region + ts_wire_message_offset(operands, request->count, i));
        atomic_store_explicit(&progress->finished, i + 1, memory_order_release);
    }
}

#include "kernels/worker/batch.h"

#include "core/system.h"
#include "kernels/cuda/device.h"
#include "kernels/worker/guarded.h"
#include "kernels/worker/isolated.h"
#include "kernels/worker/reserved.h"

#include <stdio.h>
#include <unistd.h>

/* The kernel gets its own copy of the call, outside the shared region. */
typedef struct local_call {
    ts_call call; /* first, so that take_scratch can find the rest */
    ts_arena *scratch;
    ts_tensor tensors[TS_MAX_INPUTS + TS_MAX_OUTPUTS];
    ts_option options[TS_MAX_OPTIONS];
    ts_param params[TS_MAX_PARAMS];
    ts_param_text param_texts[TS_MAX_PARAMS];
    char message[TS_WIRE_TEXT];
} local_call;

static void *take_scratch(ts_call *call, size_t bytes) {
    return ts_arena_take(((local_call *)call)->scratch, bytes, 1);
}

static void *take_isolated_scratch(ts_call *call, size_t bytes) {
    return ts_isolated_scratch(bytes, ((local_call *)call)->scratch);
}

static int unpack_params(const char *setting, local_call *local) {
    int count = 0;
    ts_param_text *text = local->param_texts;
    for (; count < TS_MAX_PARAMS && ts_setting_next(&setting, text); count++, text++) {
        local->params[count] = (ts_param){text->name, ts_param_number(text->value), text->value};
    }
    return count;
}

/* `data` is where the kernel sees the region's byte `data_start`. */
static void unpack_call(const ts_slot *slot, const ts_wire_call *wire, char *data,
                        size_t data_start, local_call *local) {
    const ts_open_request *names = &slot->names;
    int inputs = names->input_count;
    for (int i = 0; i < inputs + names->output_count; i++) {
        ts_tensor *tensor = &local->tensors[i];
        *tensor = wire->tensors[i];
        tensor->name = i < inputs ? names->inputs[i] : names->outputs[i - inputs];
        tensor->data = tensor->present ? data + (wire->offsets[i] - data_start) : NULL;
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
                            .state = slot->kernel.state,
                            .param_count = unpack_params(wire->setting.text, local),
                            .params = local->params};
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

typedef struct batch {
    const ts_slot *slot;
    const ts_request *request;
    char *region;
    ts_progress *progress;
    int operands;
} batch;

static ts_wire_call *wire_of(const batch *b, int call) {
    return (ts_wire_call *)(b->region + ts_wire_call_offset(b->operands, call));
}

static char *message_of(const batch *b, int call) {
    return b->region + ts_wire_message_offset(b->operands, b->request->count, call);
}

/* A failure keeps its own message, which says more. */
static void pack_strays(const batch *b, int call, const ts_strays *strays) {
    ts_wire_call *wire = wire_of(b, call);
    wire->strays = strays->outputs;
    if (strays->outputs && wire->status != TS_FAILED) {
        wire->has_message = true;
        memcpy(message_of(b, call), strays->text, sizeof strays->text);
    }
}

static void call_on_cpu(const batch *b, int call, local_call *local) {
    ts_wire_call *wire = wire_of(b, call);
    double start = ts_now();
    ts_status status = b->slot->kernel.run(&local->call);
    double seconds = ts_now() - start;
    wire->seconds = local->call.seconds >= 0 ? local->call.seconds : seconds;
    pack_answer(b->slot, local, status, wire, message_of(b, call));
}

static void call_isolated(const batch *b, int call, local_call *local) {
    ts_moved moved[TS_MAX_INPUTS + TS_MAX_OUTPUTS];
    ts_guarded_begin(b->request->poison);
    ts_isolate(wire_of(b, call), local->tensors, b->slot->names.input_count,
               b->slot->names.output_count, moved);
    local->call.scratch = take_isolated_scratch;
    call_on_cpu(b, call, local);
    ts_strays strays = ts_end_isolation(moved, b->operands);
    pack_strays(b, call, &strays);
}

static bool goes_on_to(const batch *b, int call) {
    return call < b->request->count && !atomic_load(&b->progress->cancelled);
}

static void run_on_cpu(const batch *b, ts_arena *scratch) {
    local_call local;
    local.scratch = scratch;
    for (int i = 0; goes_on_to(b, i); i++) {
        atomic_store_explicit(&b->progress->current, i, memory_order_release);
        ts_arena_clear(scratch);
        unpack_call(b->slot, wire_of(b, i), b->region, 0, &local);
        (b->request->isolates ? call_isolated : call_on_cpu)(b, i, &local);
        atomic_store_explicit(&b->progress->finished, i + 1, memory_order_release);
    }
}

static bool region_is_pinned;

void ts_batch_release_region(void) {
    if (region_is_pinned) {
        ts_cuda()->module->pin(NULL, 0); /* a failure is kept, and ends the next batch */
    }
    region_is_pinned = false;
}

static void *take_device_scratch(ts_call *call, size_t bytes) {
    (void)call;
    return ts_cuda()->module->scratch(bytes);
}

/* A PyTorch kernel allocates on the card, and may do so on the host as well. */
static bool check_allocations(const batch *b, int call) {
    ts_strays strays = ts_guarded_check();
    ts_cuda_overrun overrun;
    bool checked = ts_cuda()->module->check_allocations(&overrun);
    if (overrun.found) {
        ts_strays_note(&strays, TS_EVERY_OUTPUT, NULL, overrun.size, overrun.offset);
        atomic_fetch_or(&b->progress->spoiled, overrun.went_far);
    }
    pack_strays(b, call, &strays);
    return checked;
}

static bool queue_call(const batch *b, char *device_data, int call) {
    const ts_cuda_device *cuda = ts_cuda();
    ts_wire_call *wire = wire_of(b, call);
    local_call local;
    unpack_call(b->slot, wire, device_data, b->request->data_start, &local);
    local.call.stream = cuda->card.stream;
    local.call.scratch = take_device_scratch;
    atomic_store(&b->progress->current, call);
    if (!cuda->module->begin_call(call)) {
        return false;
    }
    ts_guarded_begin(b->request->poison);
    cuda->module->set_poison(b->request->poison);
    ts_status status = b->slot->kernel.run(&local.call);
    bool queued = cuda->module->end_call(call);
    wire->seconds = local.call.seconds;
    pack_answer(b->slot, &local, status, wire, message_of(b, call));
    return queued && check_allocations(b, call);
}

static char *put_on_card(const batch *b, char *data, size_t size) {
    const ts_cuda_module *module = ts_cuda()->module;
    int count = (int)b->request->count;
    if (b->request->is_resident) {
        char *tensors = module->open_resident(&b->request->handle, count);
        atomic_store(&b->progress->refused, !tensors);
        return tensors;
    }
    region_is_pinned = region_is_pinned || module->pin(b->region, b->request->region_size);
    return module->upload(data, size, count);
}

/* Unless it is resident, the whole batch crosses once in each direction, inputs and guards too, so
 * that the judge checks the card's memory as it does the host's. No call is final before all are.
 */
static bool run_on_card(const batch *b) {
    const ts_cuda_module *module = ts_cuda()->module;
    int count = (int)b->request->count;
    char *data = b->region + b->request->data_start;
    size_t size = b->request->data_end - b->request->data_start;
    char *device_data = put_on_card(b, data, size);
    if (!device_data) {
        return false;
    }
    for (int i = 0; goes_on_to(b, i) && queue_call(b, device_data, i); i++) {
    }
    if (atomic_load(&b->progress->cancelled)) {
        return module->wait();
    }
    atomic_store(&b->progress->current, -1);
    bool fine = module->wait() && module->download(data, b->request->is_resident ? 0 : size);
    for (int i = 0; fine && i < count; i++) {
        ts_wire_call *wire = wire_of(b, i);
        fine = wire->seconds >= 0 || module->time_call(i, &wire->seconds);
    }
    atomic_store(&b->progress->finished, fine ? count : 0);
    return fine;
}

/* Only a new process gets a new context. This one skips its exit handlers, which may hang on a
 * broken card. */
_Noreturn static void give_up(const batch *b, const ts_cuda_failure *failure) {
    int call = b->request->count == 1 ? 0 : failure->call;
    if (call >= 0 && call < b->request->count) {
        wire_of(b, call)->status = TS_FAILED;
        wire_of(b, call)->has_message = true;
        snprintf(message_of(b, call), TS_WIRE_TEXT, "CUDA: %s", failure->message);
        atomic_store(&b->progress->fatal, call);
    } else {
        fprintf(stderr, "tolsweep-worker: CUDA: %s; trying the batch's calls one by one\n",
                failure->message);
    }
    fflush(NULL);
    _exit(3);
}

void ts_batch_run(const ts_slot *slot, const ts_request *request, char *region, ts_arena *scratch) {
    batch b = {slot, request, region, (ts_progress *)region,
               slot->names.input_count + slot->names.output_count};
    if (request->isolates) {
        ts_reserved_watch();
    }
    if (slot->kernel.device == TS_CPU) {
        run_on_cpu(&b, scratch);
    } else if (!run_on_card(&b)) {
        give_up(&b, ts_cuda()->module->failure);
    }
}

bool ts_batch_prepare(ts_device device, int local_rank, ts_error *error) {
    return device == TS_CPU || ts_cuda_start(local_rank, error);
}

void ts_batch_describe_card(ts_kernel_facts *facts) {
    if (facts->device == TS_CPU) {
        return;
    }
    const ts_cuda_card *card = &ts_cuda()->card;
    const char *model = ts_cuda_model(card);
    snprintf(facts->card, sizeof facts->card, "%s", card->name);
    snprintf(facts->card_details, sizeof facts->card_details,
             "%s, sm_%d, %s, toolkit %d.%d, code for sm_%d", card->uuid, card->capability,
             card->driver_text, card->toolkit / 1000, card->toolkit % 1000 / 10, card->built_for);
    snprintf(facts->card_model, sizeof facts->card_model, "%s", model ? model : "");
    facts->card_index = card->index;
    facts->card_count = card->count;
}

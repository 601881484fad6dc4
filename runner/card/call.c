#include "runner/card/call.h"

#include "analysis/measure/screening.h"
#include "runner/assess.h"
#include "runner/phase_timer.h"

static size_t bytes_of(const ts_stage *stage) {
    return stage->request.data_end - stage->request.data_start;
}

static void place_input(const ts_card_call *call, int input, char *to) {
    const ts_card_case *c = call->c;
    const ts_tensor *tensor = &c->problem.inputs[input];
    const ts_placement *placement = &call->trial->instance.inputs[input];
    if (!placement->strided) {
        ts_device_copy(c->device, to, c->inputs[input], ts_tensor_bytes(tensor));
        return;
    }
    ts_card_place p = {c->inputs[input], to, (int)ts_formats[tensor->dtype].size, tensor->rank};
    memcpy(p.shape, tensor->shape, sizeof p.shape);
    memcpy(p.strides, placement->strides, sizeof p.strides);
    ts_device_launch(c->device, TS_CARD_place, ts_tensor_count(tensor), &p);
}

static bool lay_out(void *context, ts_stage *stage) {
    ts_card_call *call = context;
    ts_judge_device *device = call->c->device;
    size_t size = bytes_of(stage);
    call->tensors = ts_device_shared(device, size);
    call->pristine = ts_device_take(device, (int64_t)size, 1);
    ts_device_fill(device, call->pristine, TS_POISON, size);
    for (int i = 0; i < stage->inputs; i++) {
        if (call->c->problem.inputs[i].present) {
            place_input(call, i, call->pristine + ts_stage_offset(stage, i));
        }
    }
    for (int i = 0; i < stage->outputs; i++) {
        const ts_tensor *output = &call->c->problem.outputs[i];
        ts_device_fill(device, call->pristine + ts_stage_offset(stage, stage->inputs + i),
                       call->poison, output->present ? ts_tensor_bytes(output) : 0);
    }
    ts_device_copy(device, call->tensors, call->pristine, size);
    ts_device_wait(device);
    stage->request.handle = device->handle;
    return device->state == TS_DEVICE_WELL;
}

/* Whether the call has changed nothing but its outputs' elements. */
static bool is_intact(const ts_card_call *call) {
    const ts_stage *stage = &call->resident.stage;
    ts_judge_device *device = call->c->device;
    ts_card_compare p = {(const uint64_t *)call->tensors, (const uint64_t *)call->pristine,
                         .differs = ts_device_zeros(device, 1, sizeof(unsigned))};
    for (int i = 0; i < stage->outputs; i++) {
        const ts_tensor *output = &call->c->problem.outputs[i];
        p.starts[p.range_count] = (int64_t)ts_stage_offset(stage, stage->inputs + i);
        p.ends[p.range_count] = p.starts[p.range_count] + (int64_t)ts_tensor_bytes(output);
        p.range_count += output->present;
    }
    ts_device_launch(device, TS_CARD_compare, (int64_t)(bytes_of(stage) / sizeof(uint64_t)), &p);
    unsigned differs;
    ts_device_download(device, &differs, p.differs, sizeof differs);
    return !differs && !call->resident.is_odd;
}

/* Changes the judge's copy of the guard byte after the first output, and compares again. */
static bool misses_stray_write(const ts_card_call *call) {
    const ts_stage *stage = &call->resident.stage;
    size_t end =
        ts_stage_offset(stage, stage->inputs) + ts_tensor_bytes(&call->c->problem.outputs[0]);
    ts_device_fill(call->c->device, call->pristine + end, 0, 1);
    return is_intact(call) && call->c->device->state == TS_DEVICE_WELL;
}

/* Returns whether nothing in the output was irregular. */
static bool measure(const ts_card_call *call, const ts_floor *floor, ts_result *result,
                    ts_clearing *clearing) {
    const ts_card_case *c = call->c;
    const ts_kernel_set *kernel_set = call->kernel_set;
    const ts_stage *stage = &call->resident.stage;
    const ts_tensor *output = &call->outcome.outputs[result->output].tensor;
    char *data = call->tensors + ts_stage_offset(stage, stage->inputs + result->output);
    ts_card_tally tally = {{data, output->dtype},
                           c->reference[result->output],
                           ts_tensor_count(output),
                           ts_formats[output->dtype],
                           .limit_count = kernel_set->rule_count,
                           .floor = *floor,
                           .sums = c->sums[result->output]};
    for (int i = 0; i < kernel_set->rule_count; i++) {
        ts_rule_element_limit(&kernel_set->rules[i], output, &tally.limits[i]);
    }
    ts_comparison comparison = {.against = ts_kernel_set_against(kernel_set),
                                .rule_count = kernel_set->rule_count,
                                .rules = kernel_set->rules};
    ts_tile_totals truth = ts_card_totals(c, tally);
    tally.is_against_rounded = comparison.against == TS_AGAINST_ROUNDED;
    tally.sums = (ts_term_sums){0};
    ts_tile_totals compared = tally.is_against_rounded ? ts_card_totals(c, tally) : truth;
    ts_measure_from_totals(&comparison, output, &truth, &compared, result);
    result->output_hash = ts_card_hash(c, data, ts_tensor_bytes(output));
    *clearing = truth.clearing;
    return truth.irregular == 0 && compared.irregular == 0;
}

static void judge_outputs(ts_card_call *call) {
    ts_card_case *c = call->c;
    ts_outcome *outcome = &call->outcome;
    ts_rounding rounding = ts_rounding_settle(&c->problem, &outcome->precision);
    ts_floor floors[TS_MAX_OUTPUTS];
    if (!c->problem.op->screening->floors(&c->problem, &c->extremes, &rounding, floors)) {
        return;
    }
    if (c->op->sum_terms) {
        c->op->sum_terms(c, &rounding);
    }
    call->is_measured = call->is_settled = true;
    outcome->results = TS_TAKE(c->arena, ts_result, TS_MAX_OUTPUTS);
    for (int i = 0; i < TS_MAX_OUTPUTS; i++) {
        const ts_tensor *output = &outcome->outputs[i].tensor;
        if (!output->present) {
            continue;
        }
        ts_result *result = &outcome->results[outcome->result_count++];
        *result = (ts_result){call->row, i, .seconds = (float)outcome->seconds};
        ts_clearing clearing;
        call->is_measured &= measure(call, &floors[i], result, &clearing);
        result->score = (float)clearing.score;
        result->flags |= TS_JUDGED_ON_CARD;
        call->is_settled &= call->is_measured && ts_result_is_near(result) &&
                            ts_clears(&clearing, &rounding, output);
    }
    call->is_settled &= outcome->result_count > 0;
}

bool ts_card_call_kernel(ts_card_call *call, ts_pool *pool, ts_error *error) {
    const ts_kernel_set *kernel_set = call->kernel_set;
    ts_card_case *c = call->c;
    ts_outcome *outcome = &call->outcome;
    call->resident = (ts_resident){lay_out, call};
    ts_calls calls = {call->trial, 1, kernel_set->timeout, call->poison,
                      .resident = &call->resident};
    ts_phase_enter(TS_PHASE_KERNEL);
    if (!ts_pool_open(pool, kernel_set->kernels[call->row], kernel_set->op, &call->kernel, error) ||
        !ts_pool_call(pool, call->kernel, &calls, &outcome, c->arena, error)) {
        return false;
    }
    if (call->resident.is_withdrawn) {
        ts_device_refuse(c->device, call->resident.refusal);
        return true;
    }
    bool needs_host = call->resident.has_returned && !is_intact(call);
    if (!needs_host && outcome->status == TS_OK) {
        ts_phase_enter(TS_PHASE_VERDICT);
        judge_outputs(call);
        call->is_blind = call->checks && misses_stray_write(call);
    } else if (!needs_host) {
        ts_assess(kernel_set, call->trial, call->row, outcome, c->arena);
        call->is_settled = true;
    }
    if (call->resident.has_returned && c->device->state != TS_DEVICE_WELL) {
        call->is_measured = call->is_settled = false;
    }
    return true;
}

void ts_card_call_fetch(const ts_card_call *call, ts_outcome *outcome) {
    const ts_stage *stage = &call->resident.stage;
    char *region = call->kernel->worker->region;
    ts_device_download_shared(call->c->device, region + stage->request.data_start, bytes_of(stage));
    *outcome = (ts_outcome){.precision = call->outcome.precision};
    ts_stage_collect(stage, region, 0, outcome, call->c->arena);
}

/* Moving values between a call's tensors and the lines of doubles that the steps work on. */
#include "kernels/unfused/steps.h"

double *ts_work_take(ts_work *work, int64_t count) {
    return work->call->scratch(work->call, (size_t)count * sizeof(double));
}

double *ts_work_zeros(ts_work *work, int64_t count) {
    return memset(ts_work_take(work, count), 0, (size_t)count * sizeof(double));
}

double *ts_work_room(ts_work *work, ts_room room, int64_t count) {
    if (!work->rooms[room] || count > work->room_sizes[room]) {
        work->rooms[room] = ts_work_take(work, count);
        work->room_sizes[room] = count;
    }
    return work->rooms[room];
}

static ts_tensor row_major_view(const ts_tensor *tensor, void *data) {
    ts_tensor view = *tensor;
    view.data = data;
    ts_tensor_set_dense_strides(&view);
    return view;
}

ts_dense ts_work_output(ts_work *work, const ts_tensor *output) {
    if (output->present && ts_tensor_is_dense(output)) {
        return (ts_dense){output->dtype, output->data};
    }
    return (ts_dense){output->dtype, work->call->scratch(work->call, ts_tensor_bytes(output))};
}

void ts_work_finish(ts_dense dense, const ts_tensor *output) {
    if (output->present && dense.data != output->data) {
        ts_tensor from = row_major_view(output, dense.data);
        ts_tensor_copy(output, &from);
    }
}

ts_dense ts_work_input(ts_work *work, const ts_tensor *input) {
    ts_dense dense = ts_work_output(work, input);
    if (dense.data != input->data) {
        ts_tensor to = row_major_view(input, dense.data);
        ts_tensor_copy(&to, input);
    }
    return dense;
}

double *ts_work_read(ts_work *work, const ts_tensor *input) {
    if (!input->present) {
        return NULL;
    }
    int64_t count = ts_tensor_count(input);
    double *values = ts_work_take(work, count);
    ts_line_read(ts_work_input(work, input), 0, count, values);
    return values;
}

void ts_work_write(ts_work *work, const ts_tensor *output, const double *values) {
    if (output->present) {
        ts_dense dense = ts_work_output(work, output);
        ts_line_write(dense, 0, ts_tensor_count(output), values);
        ts_work_finish(dense, output);
    }
}

void ts_work_narrow(ts_work *work, double *values, int64_t n) {
    enum {
        RUN = 256
    };
    uint64_t narrow[RUN];
    for (int64_t first = 0; first < n; first += RUN) {
        int64_t count = ts_min(RUN, n - first);
        ts_store_f64(work->storage, narrow, 0, count, values + first);
        ts_load_f64(work->storage, narrow, 0, count, values + first);
    }
}

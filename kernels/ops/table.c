/* The built-in ops. Adding one takes its file and a row here. */
#include "kernels/ops/op.h"

const ts_op *const ts_ops[] = {
    NULL,
};

bool ts_op_find(const char *name, const ts_op **op, ts_error *error) {
    const char *names[TS_COUNT(ts_ops)] = {0};
    for (int i = 0; ts_ops[i]; i++) {
        names[i] = ts_ops[i]->name;
    }
    int row;
    if (!ts_parse_name("op", name, TS_ALL_NAMES(names), &row, error)) {
        return false;
    }
    *op = ts_ops[row];
    return true;
}

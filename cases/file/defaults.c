/* The options that a file leaves to their defaults, which differ from one library to the next. */
#include "cases/file/reader.h"

#include <float.h>

enum {
    MOST_OTHER_VALUES = 6
};

/* What a kernel is likely to have used, where it did not use the op's own default. */
static const struct {
    const char *option;
    const char *values[MOST_OTHER_VALUES];
} other_defaults[] = {
    {"eps", {"1e-06", "1.1920929e-07", "1e-08", "1e-12", "0.001"}},
    {"causal", {"true", "bottom-right"}},
    {"scale", {"1"}},
    {"correction", {"0"}},
    {"reduction", {"sum"}},
};

static void offer_value(ts_file_reader *reader, const char *option, const char *value,
                        const char *remark) {
    const char *setting = ts_arena_format(reader->arena, "%s=%s", option, value);
    const char *cause = ts_arena_format(reader->arena, "%s (%s)", setting, remark);
    ts_file_offer(reader, (ts_alternative){cause, option, value});
}

/* PyTorch's RMS norm takes None for the epsilon of the dtype that it computes in. Its other norms
 * take no None, and there it only says that the caller gave no value. */
static void read_machine_epsilon(ts_file_reader *reader) {
    int eps = ts_key_meaning(reader->op, "eps");
    if (!ts_after(reader->op->name, "rms_norm") || eps < 0 || !reader->stated[eps].name ||
        !ts_value_is_none(reader->stated[eps].value)) {
        return;
    }
    const ts_format *storage = &ts_formats[reader->spec.dtype];
    reader->spec.options[eps] = reader->spec.dtype == TS_F64 ? DBL_EPSILON : FLT_EPSILON;
    reader->stated_options |= 1U << eps;
    offer_value(reader, "eps", ts_arena_format(reader->arena, "%g", reader->op->options[eps].usual),
                "if None did not mean what it does to PyTorch");
    if (storage->size < sizeof(float)) {
        ts_shown own = ts_show_real(ts_power_of_two(-storage->fraction_bits));
        offer_value(reader, "eps", ts_arena_format(reader->arena, "%s", own.text),
                    "the storage dtype's own epsilon");
    }
}

void ts_file_read_defaults(ts_file_reader *reader) {
    read_machine_epsilon(reader);
    for (int i = 0; i < TS_COUNT(other_defaults); i++) {
        const char *name = other_defaults[i].option;
        int option = ts_name_find(TS_ALL_NAMES(reader->op->options), name);
        bool is_open = option >= 0 && !(reader->stated_options >> option & 1);
        for (int j = 0; is_open && ts_name_at(TS_ALL_NAMES(other_defaults[i].values), j); j++) {
            offer_value(reader, name, other_defaults[i].values[j], "which is not stated");
        }
    }
}

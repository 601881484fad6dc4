#include "core/args.h"

#include "core/kernel_name.h"
#include "core/text.h"

#include <string.h>

static const ts_flag implied[] = {
    {"json", NULL, "print the answer as JSON", 0},
    {"help", NULL, "show this help", 'h'},
};

ts_flag_table ts_all_flags(const ts_flag *flags) {
    ts_flag_table table = {0};
    for (int i = 0; i < TS_MAX_FLAGS && flags[i].name; i++) {
        table.rows[table.count++] = flags[i];
    }
    for (int i = 0; i < TS_COUNT(implied); i++) {
        table.rows[table.count++] = implied[i];
    }
    return table;
}

/* Finds the flag of "--name", "--name=value", "-o" or "-ovalue". getopt_long would also take
 * abbreviations, which a later release's new flags would break. */
static const ts_flag *find_flag(const ts_flag_table *table, const char *word, const char **attached,
                                ts_arena *arena, ts_error *error) {
    for (int i = 0; i < table->count; i++) {
        if (word[1] == table->rows[i].letter) {
            *attached = word[2] ? word + 2 : NULL;
            return &table->rows[i];
        }
    }
    size_t length = strcspn(word, "=");
    const char *name = ts_arena_copy_text(arena, word, length);
    const char **dashed = TS_TAKE(arena, const char *, table->count);
    for (int i = 0; i < table->count; i++) {
        dashed[i] = ts_arena_format(arena, "--%s", table->rows[i].name);
    }
    int row = ts_name_find(TS_NAMES(dashed, table->count), name);
    if (row < 0) {
        ts_error_set_unknown(error, "flag", name, TS_NAMES(dashed, table->count));
        return NULL;
    }
    *attached = word[length] ? word + length + 1 : NULL;
    return &table->rows[row];
}

static bool take_flag(const ts_flag_table *table, char **words, int count, int *at, ts_arena *arena,
                      ts_args *args, ts_error *error) {
    const char *value = NULL;
    const ts_flag *flag = find_flag(table, words[*at], &value, arena, error);
    if (!flag) {
        return false;
    }
    if (!flag->value && value) {
        return ts_fail(error, TS_BAD_INPUT, "--%s takes no value", flag->name);
    }
    if (flag->value && !value && *at + 1 < count && strncmp(words[*at + 1], "--", 2) != 0) {
        value = words[++*at];
    }
    if (flag->value && (!value || !*value)) {
        return ts_fail(error, TS_BAD_INPUT, "--%s needs a value: --%s %s", flag->name, flag->name,
                       flag->value);
    }
    if (flag->once && ts_arg(args, flag->name)) {
        return ts_fail(error, TS_BAD_INPUT, "--%s is given twice, but takes only one %s",
                       flag->name, flag->value);
    }
    args->given[args->given_count++] = (ts_given){flag->name, value ? value : ""};
    return true;
}

bool ts_args_parse(const char *command, const ts_flag *flags, int count, char **words,
                   ts_arena *arena, ts_args *args, ts_error *error) {
    ts_flag_table table = ts_all_flags(flags);
    *args = (ts_args){.command = command,
                      .flags = flags,
                      .operands = TS_TAKE(arena, char *, count),
                      .given = TS_TAKE(arena, ts_given, count)};
    bool only_operands = false;
    for (int at = 0; at < count; at++) {
        if (only_operands || words[at][0] != '-' || words[at][1] == '\0') {
            args->operands[args->operand_count++] = words[at];
        } else if (strcmp(words[at], "--") == 0) {
            only_operands = true;
        } else if (!take_flag(&table, words, count, &at, arena, args, error)) {
            return false;
        }
    }
    args->help = ts_arg(args, "help") != NULL;
    return true;
}

const char *ts_arg_next(const ts_args *args, const char *name, int *cursor) {
    while (*cursor < args->given_count) {
        const ts_given *given = &args->given[(*cursor)++];
        if (strcmp(given->name, name) == 0) {
            return given->value;
        }
    }
    return NULL;
}

const char *ts_arg(const ts_args *args, const char *name) {
    const char *last = NULL;
    int cursor = 0;
    for (const char *value; (value = ts_arg_next(args, name, &cursor));) {
        last = value;
    }
    return last;
}

bool ts_arg_integer(const ts_args *args, const char *name, int64_t low, int64_t high,
                    int64_t *value, ts_error *error) {
    const char *text = ts_arg(args, name);
    return !text || ts_parse_integer(text, low, high, value, error) ||
           ts_fail_in(error, "--%s", name);
}

bool ts_arg_share(const ts_args *args, const char *name, double low, double high, double *value,
                  ts_error *error) {
    const char *text = ts_arg(args, name);
    if (!text) {
        return true;
    }
    bool is_percent = text[strlen(text) - 1] == '%';
    ts_arena arena = {0};
    bool read =
        ts_parse_real(ts_arena_copy_text(&arena, text, strlen(text) - is_percent), value, error);
    ts_arena_free(&arena);
    if (!read) {
        return ts_fail_in(error, "--%s", name);
    }
    *value /= is_percent ? 100 : 1;
    return (*value >= low && *value <= high) ||
           ts_fail(error, TS_BAD_INPUT,
                   "--%s: %s is not between %g and %g; give a share such as 0.05 or 5%%", name,
                   text, low, high);
}

bool ts_arg_duration(const ts_args *args, const char *name, double *seconds, ts_error *error) {
    const char *text = ts_arg(args, name);
    return !text || ts_parse_duration(text, seconds, error) || ts_fail_in(error, "--%s", name);
}

bool ts_arg_device(const ts_args *args, ts_device *device, ts_error *error) {
    const char *name = ts_arg(args, "device");
    int row = TS_CPU;
    if (name && !ts_parse_name("device", name, TS_ALL_NAMES(ts_device_names), &row, error)) {
        return ts_fail_in(error, "--device");
    }
    *device = (ts_device)row;
    return true;
}

/* Which keys a query sees. The op takes a mask of floats, `causal`, and a window that is the same
 * on both sides. Frameworks also take a mask of booleans, and a window with two lengths. */
#include "cases/file/reader.h"

#include "core/op_operands.h"

#include <inttypes.h>

static const int64_t UNLIMITED = -1;
static const double LARGEST_MADE_MASK = 0x1p30; /* elements */

static int mask_of(const ts_file_reader *reader) {
    return ts_operand_meaning(reader->op, "mask");
}

static void set_mask(ts_file_reader *reader, ts_tensor mask) {
    reader->found[mask_of(reader)] = mask;
    reader->spec.input_dtypes[mask_of(reader)] = (int)mask.dtype;
    reader->spec.absent &= ~(1U << mask_of(reader));
}

/* With room for its values, in this dtype if it has -inf. */
static ts_tensor new_mask(const ts_file_reader *reader, ts_tensor like, ts_dtype dtype) {
    like.dtype = ts_formats[dtype].has_infinity ? dtype : TS_F32;
    return ts_tensor_new_like(&like, reader->arena);
}

/* True keeps a key in scaled_dot_product_attention, and hides it in nn.MultiheadAttention. */
static bool read_boolean_mask(ts_file_reader *reader, ts_error *error) {
    static const char *const senses[] = {"hide", "keep"};
    const ts_key *key = &reader->stated[TS_KEY_BOOL_MASK];
    const ts_tensor *flags = &reader->found[mask_of(reader)];
    int keeping = 1;
    if (!key->name) {
        ts_file_offer(reader,
                      (ts_alternative){"a mask in which True hides a key", "bool_mask", "hide"});
    } else if (!ts_parse_name("bool_mask", key->value, TS_ALL_NAMES(senses), &keeping, error)) {
        return false;
    }
    ts_tensor mask = new_mask(reader, *flags, reader->spec.dtype);
    for (int64_t i = 0, count = ts_tensor_count(flags); i < count; i++) {
        int64_t flag = ((const int64_t *)flags->data)[i];
        if (flag != 0 && flag != 1) {
            return ts_fail(error, TS_BAD_INPUT,
                           "tensor \"%.100s\" holds the integer %" PRId64 "; expected booleans, or "
                           "floats to add to the scores: 0 to keep, -inf to hide",
                           flags->name, flag);
        }
        ts_store(mask.dtype, mask.data, i, flag == keeping ? 0 : -INFINITY);
    }
    set_mask(reader, mask);
    return true;
}

/* How far a query sees on each side of its diagonal, which flash-attention aligns bottom-right. */
typedef struct window {
    const ts_key *key; /* NULL if there is none */
    int64_t sides[2];
} window;

static bool read_sides(ts_file_reader *reader, int meaning, int first, int count, window *seen,
                       ts_error *error) {
    const ts_key *key = &reader->stated[meaning];
    if (!key->name || ts_value_is_none(key->value)) {
        return true;
    }
    ts_names items = ts_value_items(key->value, reader->arena);
    seen->key = key;
    for (int i = 0; items.count == count && i < count; i++) {
        const char *item = ts_name_at(items, i);
        if (!ts_value_is_none(item) &&
            !ts_parse_integer(item, UNLIMITED, INT32_MAX - 1, &seen->sides[first + i], error)) {
            return ts_fail_in(error, "%.100s", key->name);
        }
    }
    return items.count == count ||
           ts_fail(error, TS_BAD_INPUT, "%.100s is %.60s; expected %s", key->name, key->value,
                   count == 2 ? "(left, right)" : "one number");
}

static void set_option(ts_file_reader *reader, int option, double value) {
    reader->spec.options[option] = value;
    reader->stated_options |= 1U << option;
}

static const ts_tensor *lengths_of(const ts_file_reader *reader, const char *name) {
    const ts_tensor *lengths = &reader->found[ts_operand_meaning(reader->op, name)];
    return lengths->present ? lengths : NULL;
}

static bool has_lengths(const ts_file_reader *reader) {
    return lengths_of(reader, "q_lengths") || lengths_of(reader, "kv_lengths");
}

static int64_t padded_length(const ts_file_reader *reader, const char *name) {
    return reader->found[ts_operand_meaning(reader->op, name)].shape[2];
}

/* Then it does not matter how the diagonal is aligned. */
static bool is_square(const ts_file_reader *reader) {
    return !has_lengths(reader) && padded_length(reader, "q") == padded_length(reader, "k");
}

/* The key on the diagonal of one sequence's first query. */
static double first_diagonal(const ts_file_reader *reader, int64_t sequence) {
    const ts_tensor *queries = lengths_of(reader, "q_lengths");
    const ts_tensor *keys = lengths_of(reader, "kv_lengths");
    bool has_keys = keys && sequence < ts_tensor_count(keys);
    bool has_queries = queries && sequence < ts_tensor_count(queries);
    return (has_keys ? ts_tensor_get(keys, sequence) : (double)padded_length(reader, "k")) -
           (has_queries ? ts_tensor_get(queries, sequence) : (double)padded_length(reader, "q"));
}

static void hide_outside(const ts_file_reader *reader, const window *seen, const ts_tensor *mask) {
    int64_t queries = mask->shape[2];
    int64_t keys = mask->shape[3];
    for (int64_t row = 0; row < ts_tensor_count(mask) / ts_max(keys, 1); row++) {
        int64_t sequence = row / (mask->shape[1] * queries);
        double diagonal = first_diagonal(reader, sequence) + (double)(row % queries);
        for (int64_t j = 0; j < keys; j++) {
            if ((seen->sides[0] != UNLIMITED && (double)(j + seen->sides[0]) < diagonal) ||
                (seen->sides[1] != UNLIMITED && (double)(j - seen->sides[1]) > diagonal)) {
                ts_store(mask->dtype, mask->data, row * keys + j, -INFINITY);
            }
        }
    }
}

/* For a window that the op's options cannot express. A mask that the file has is kept within it. */
static bool add_to_mask(ts_file_reader *reader, const window *seen, ts_error *error) {
    const ts_tensor *q = &reader->found[ts_operand_meaning(reader->op, "q")];
    const ts_tensor *own = &reader->found[mask_of(reader)];
    bool by_head = own->present && own->rank > 2;
    ts_tensor mask = {"mask", NULL, 1, .rank = 4,
                      .shape = {by_head || has_lengths(reader) ? q->shape[0] : 1,
                                by_head ? q->shape[1] : 1, q->shape[2],
                                padded_length(reader, "k")}};
    ts_tensor stretched;
    if (ts_shape_size(&mask) > LARGEST_MADE_MASK) {
        return ts_fail(error, TS_BAD_INPUT,
                       "%.100s=%.60s needs a mask, which is too large for this case; save fewer "
                       "queries or heads",
                       seen->key->name, seen->key->value);
    }
    if (own->present && !ts_tensor_broadcast(own, mask.rank, mask.shape, &stretched)) {
        return true; /* it is refused later, by its shape */
    }
    mask = new_mask(reader, mask, own->present ? own->dtype : reader->spec.dtype);
    for (int64_t i = 0, count = ts_tensor_count(&mask); i < count; i++) {
        ts_store(mask.dtype, mask.data, i, own->present ? ts_tensor_get(&stretched, i) : 0);
    }
    hide_outside(reader, seen, &mask);
    ts_file_replace(reader, mask_of(reader), mask);
    set_mask(reader, mask);
    ts_file_note(reader, ts_arena_format(reader->arena, "%.100s=%.60s was made into a mask",
                                         seen->key->name, seen->key->value));
    return true;
}

static bool apply_window(ts_file_reader *reader, window seen, ts_error *error) {
    const ts_key *causal = &reader->stated[TS_SDPA_CAUSAL];
    bool is_overridden = causal->name && causal->source > seen.key->source;
    bool is_causal = reader->spec.options[TS_SDPA_CAUSAL] != TS_CAUSAL_NO;
    int64_t left = seen.sides[0];
    if (is_causal || seen.sides[1] == 0) {
        if (!is_causal || !is_overridden) {
            set_option(reader, TS_SDPA_CAUSAL,
                       is_square(reader) ? TS_CAUSAL_TOP_LEFT : TS_CAUSAL_BOTTOM_RIGHT);
        }
    } else if (left != seen.sides[1] || (left != UNLIMITED && !is_square(reader))) {
        return add_to_mask(reader, &seen, error);
    }
    set_option(reader, TS_SDPA_WINDOW, (double)(left + 1));
    return true;
}

static bool read_window(ts_file_reader *reader, ts_error *error) {
    window seen = {NULL, {UNLIMITED, UNLIMITED}};
    const ts_key *own = &reader->stated[TS_SDPA_WINDOW];
    if (!read_sides(reader, TS_KEY_WINDOW_SIZE, 0, 2, &seen, error) ||
        !read_sides(reader, TS_KEY_WINDOW_LEFT, 0, 1, &seen, error) ||
        !read_sides(reader, TS_KEY_WINDOW_RIGHT, 1, 1, &seen, error)) {
        return false;
    }
    if (!seen.key) {
        return true;
    }
    if (!(reader->stated_options >> TS_SDPA_WINDOW & 1) || own->source < seen.key->source) {
        return apply_window(reader, seen, error);
    }
    if (own->source > seen.key->source) {
        double stated = reader->spec.options[TS_SDPA_WINDOW];
        seen.sides[0] = (int64_t)stated - 1;
        seen.sides[1] = seen.sides[1] == 0 ? 0 : seen.sides[0];
        return apply_window(reader, seen, error);
    }
    return ts_fail(error, TS_BAD_INPUT, "%.100s and %.100s both give the window; drop one",
                   own->name, seen.key->name);
}

/* The conventions in which libraries differ while they use the same words. */
static void offer_conventions(ts_file_reader *reader) {
    const double *options = reader->spec.options;
    const ts_key *size = &reader->stated[TS_SDPA_WINDOW];
    if (options[TS_SDPA_CAUSAL] == TS_CAUSAL_TOP_LEFT && !is_square(reader)) {
        ts_file_offer(reader, (ts_alternative){"a causal mask that is aligned bottom-right (as in "
                                               "flash-attention)",
                                               "causal", "bottom-right"});
    }
    if (options[TS_SDPA_WINDOW] > 0 && size->name &&
        strcmp(ts_last_part(size->name), "window") != 0) {
        ts_file_offer(
            reader,
            (ts_alternative){"a window that does not count the query's own key", "window",
                             ts_arena_format(reader->arena, "%.0f", options[TS_SDPA_WINDOW] + 1)});
    }
}

bool ts_file_read_visibility(ts_file_reader *reader, ts_error *error) {
    const ts_tensor *mask = &reader->found[mask_of(reader)];
    if (mask->present && mask->dtype == TS_I64 && !read_boolean_mask(reader, error)) {
        return false;
    }
    if (reader->found[ts_operand_meaning(reader->op, "q")].rank != 4 ||
        reader->found[ts_operand_meaning(reader->op, "k")].rank != 4) {
        return true; /* they are refused later, by their shapes */
    }
    if (!read_window(reader, error)) {
        return false;
    }
    offer_conventions(reader);
    return true;
}

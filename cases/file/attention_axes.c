/* Attention's tensors are [batch, heads, length, dim], as PyTorch has them. flash-attention and JAX
 * have [batch, length, heads, dim], and many callers leave out the leading axes. */
#include "cases/file/reader.h"

#include <strings.h>

enum {
    RANK = 4
};

typedef enum layout {
    HEADS_FIRST,
    LENGTH_FIRST,
    LAYOUT_COUNT
} layout;

static const char *const layout_names[LAYOUT_COUNT][6] = {
    {"bhld", "bhsd", "bhtd", "bhnd", "bnsd", "hnd"},
    {"blhd", "bshd", "bthd", "btnh", "bsnd", "nhd"}};

/* Tensors that share a layout. The others have q's, unless a key of their own says otherwise. */
typedef struct tensor_group {
    const char *operands[3];
    int meaning;
    const char *key, *title;
} tensor_group;

static const tensor_group groups[] = {
    {{"q", "k", "v"}, TS_KEY_LAYOUT},
    {{"out", "dout"}, TS_KEY_OUT_LAYOUT, "out_layout", "an output"},
    {{"dq", "dk", "dv"}, TS_KEY_GRAD_LAYOUT, "grad_layout", "a gradient"},
};

/* Only attention has a mask. */
bool ts_op_is_attention(const ts_op *op) {
    int mask = ts_name_find(TS_ALL_NAMES(op->inputs), "mask");
    return mask >= 0 && op->inputs[mask].role == TS_MASK;
}

static const ts_tensor *found(const ts_file_reader *reader, const char *name) {
    return &reader->found[ts_operand_meaning(reader->op, name)];
}

/* The shape with leading axes of length 1 up to `rank`, and then in the op's order. */
static ts_tensor shape_under(layout saved, const ts_tensor *tensor, int rank) {
    ts_tensor shape = {.rank = rank};
    for (int axis = 0; axis < rank; axis++) {
        int from = saved == LENGTH_FIRST && (axis == 1 || axis == 2) ? 3 - axis : axis;
        from -= rank - tensor->rank;
        shape.shape[axis] = from < 0 ? 1 : tensor->shape[from];
    }
    return shape;
}

static bool inputs_fit(const ts_file_reader *reader, layout saved) {
    const ts_tensor *mask = found(reader, "mask");
    ts_tensor scores = shape_under(saved, found(reader, "q"), RANK);
    ts_tensor k = shape_under(saved, found(reader, "k"), RANK);
    scores.shape[3] = k.shape[2];
    ts_tensor view;
    return scores.shape[1] % ts_max(k.shape[1], 1) == 0 &&
           (!mask->present || ts_tensor_broadcast(mask, RANK, scores.shape, &view));
}

/* An lse is [batch, heads, length] even in flash-attention. `own` is how it is saved. */
static bool lse_fits(const ts_file_reader *reader, layout saved, layout own) {
    const ts_tensor *lse = found(reader, "lse");
    if (!lse->present || lse->rank >= RANK) {
        return false;
    }
    ts_tensor wanted = shape_under(saved, found(reader, "q"), RANK);
    ts_tensor got = shape_under(own, lse, --wanted.rank);
    return ts_tensor_same_shape(&got, &wanted);
}

static void rearrange(ts_file_reader *reader, int operand, layout saved, int rank) {
    const ts_tensor *tensor = &reader->found[operand];
    ts_tensor shape = shape_under(saved, tensor, rank);
    int order[RANK] = {0, 1, 2, 3};
    int first = 1 - (rank - tensor->rank);
    if (saved == LENGTH_FIRST && first >= 0) {
        order[first] = first + 1;
        order[first + 1] = first;
    }
    ts_file_rearrange(reader, operand, order, rank, shape.shape);
}

static const char *show_layout(layout saved, int rank) {
    static const char *const axes[][LAYOUT_COUNT] = {
        {"[heads, length, dim]", "[length, heads, dim]"},
        {"[batch, heads, length, dim]", "[batch, length, heads, dim]"}};
    return axes[rank == RANK][saved];
}

static layout other_layout(layout saved) {
    return saved == HEADS_FIRST ? LENGTH_FIRST : HEADS_FIRST;
}

/* The layout that one of the TS_KEY_ states, or -1. */
static int stated_layout(const ts_file_reader *reader, int meaning) {
    const ts_key *key = &reader->stated[meaning];
    for (int saved = 0; key->name && saved < LAYOUT_COUNT; saved++) {
        for (int i = 0; i < TS_COUNT(layout_names[saved]); i++) {
            if (strcasecmp(layout_names[saved][i], key->value) == 0) {
                return saved;
            }
        }
    }
    return -1;
}

static bool check_layout_key(ts_file_reader *reader, int meaning, ts_error *error) {
    const ts_key *key = &reader->stated[meaning];
    if (!key->name || stated_layout(reader, meaning) >= 0 || ts_value_is_none(key->value)) {
        return true;
    }
    return key->source == TS_FROM_FLAG
               ? ts_fail(error, TS_BAD_INPUT, "%.100s is %.60s; expected bhld or blhd", key->name,
                         key->value)
               : ts_file_skip_key(reader, key, error);
}

/* Where the heads are as many as the positions, a tensor's shape fits either layout. */
static bool fits_both(const ts_tensor *tensor, int rank) {
    ts_tensor shape = shape_under(HEADS_FIRST, tensor, rank);
    return tensor->present && shape.shape[1] > 1 && shape.shape[1] == shape.shape[2];
}

static void arrange_lse(ts_file_reader *reader, layout saved) {
    int lse = ts_operand_meaning(reader->op, "lse");
    int stated = stated_layout(reader, TS_KEY_LSE_LAYOUT);
    layout usual = lse_fits(reader, saved, HEADS_FIRST) ? HEADS_FIRST : LENGTH_FIRST;
    layout own = stated < 0 ? usual : (layout)stated;
    if (!lse_fits(reader, saved, own)) {
        return;
    }
    if (stated < 0 && fits_both(&reader->found[lse], RANK - 1)) {
        ts_file_offer(reader, (ts_alternative){"an lse saved with its length before its heads",
                                               "lse_layout", layout_names[LENGTH_FIRST][0]});
    }
    rearrange(reader, lse, own, RANK - 1);
}

static void arrange_group(ts_file_reader *reader, const tensor_group *group, layout saved,
                          int rank) {
    int stated = group->key ? stated_layout(reader, group->meaning) : -1;
    bool is_open = false;
    for (int i = 0; i < TS_MAX_OPERANDS; i++) {
        const ts_tensor *tensor = &reader->found[i];
        if (tensor->present && tensor->rank == rank &&
            ts_name_find(TS_ALL_NAMES(group->operands), ts_operand_at(reader->op, i)->name) >= 0) {
            is_open |= group->key && stated < 0 && fits_both(tensor, RANK);
            rearrange(reader, i, stated < 0 ? saved : (layout)stated, RANK);
        }
    }
    if (is_open) {
        layout other = other_layout(saved);
        const char *cause = ts_arena_format(reader->arena, "%s saved as %s (unlike q)",
                                            group->title, show_layout(other, rank));
        ts_file_offer(reader, (ts_alternative){cause, group->key, layout_names[other][0]});
    }
}

static void rearrange_all(ts_file_reader *reader, layout saved) {
    int rank = found(reader, "q")->rank;
    arrange_lse(reader, saved);
    for (int i = 0; i < TS_COUNT(groups); i++) {
        arrange_group(reader, &groups[i], saved, rank);
    }
}

/* In self-attention the inputs fit either layout, and only the outputs' values can tell. */
static layout infer_layout(ts_file_reader *reader) {
    int rank = found(reader, "q")->rank;
    if (rank < RANK - 1 || !inputs_fit(reader, LENGTH_FIRST)) {
        return HEADS_FIRST;
    }
    bool is_open = inputs_fit(reader, HEADS_FIRST);
    layout saved = !is_open || (lse_fits(reader, LENGTH_FIRST, HEADS_FIRST) &&
                                !lse_fits(reader, HEADS_FIRST, HEADS_FIRST))
                       ? LENGTH_FIRST
                       : HEADS_FIRST;
    layout other = other_layout(saved);
    if (is_open) {
        ts_file_offer(reader,
                      (ts_alternative){ts_arena_format(reader->arena, "attention saved as %s",
                                                       show_layout(other, rank)),
                                       "layout", layout_names[other][0], layout_names[saved][0]});
    }
    if (saved == LENGTH_FIRST) {
        ts_file_note(reader, ts_arena_format(reader->arena, "by their shapes, q, k and v are %s",
                                             show_layout(saved, rank)));
    }
    return saved;
}

bool ts_file_arrange_attention(ts_file_reader *reader, ts_error *error) {
    int rank = found(reader, "q")->rank;
    int saved = stated_layout(reader, TS_KEY_LAYOUT);
    for (int meaning = TS_KEY_LAYOUT; meaning <= TS_KEY_GRAD_LAYOUT; meaning++) {
        if (!check_layout_key(reader, meaning, error)) {
            return false;
        }
    }
    if (rank >= 2 && rank <= RANK && found(reader, "k")->rank == rank) {
        rearrange_all(reader, rank == 2   ? HEADS_FIRST
                              : saved < 0 ? infer_layout(reader)
                                          : (layout)saved);
    }
    return true;
}

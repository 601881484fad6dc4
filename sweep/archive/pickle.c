/* The binary opcodes that Python's pickletools module describes, as far as torch.save uses them. */
#include "sweep/archive/pickle.h"

#include "core/text.h"

#include <inttypes.h>
#include <string.h>

typedef struct machine {
    ts_bytes rest;
    ts_arena *arena;
    ts_pickled stack, memo;
} machine;

/* What follows an opcode: a number, and for some a run of that many bytes. */
typedef struct argument {
    uint64_t number;
    ts_bytes bytes;
} argument;

static void append(ts_pickled *list, ts_pickled *item, ts_arena *arena) {
    if (list->count == list->capacity) {
        list->capacity = 2 * list->capacity + 8;
        ts_pickled **items = ts_arena_take(arena, (size_t)list->capacity, sizeof(void *));
        for (int64_t i = 0; i < list->count; i++) {
            items[i] = list->items[i];
        }
        list->items = items;
    }
    list->items[list->count++] = item;
}

static bool push(machine *m, ts_pickled value) {
    ts_pickled *kept = TS_TAKE(m->arena, ts_pickled, 1);
    *kept = value;
    kept->text = value.text ? value.text : "";
    append(&m->stack, kept, m->arena);
    return true;
}

static ts_pickled *pop(machine *m) {
    return m->stack.count > 0 ? m->stack.items[--m->stack.count] : NULL;
}

static bool take(machine *m, uint64_t size, ts_bytes *bytes) {
    if (size > m->rest.size) {
        return false;
    }
    *bytes = (ts_bytes){m->rest.data, size};
    m->rest = (ts_bytes){m->rest.data + size, m->rest.size - size};
    return true;
}

static const char *text_of(const machine *m, ts_bytes bytes) {
    return ts_valid_utf8(m->arena,
                         ts_arena_copy_text(m->arena, (const char *)bytes.data, bytes.size));
}

static bool push_kind(machine *m, argument kind) {
    return push(m, (ts_pickled){(ts_pickled_kind)kind.number});
}

static bool push_integer(machine *m, int64_t value) {
    return push(
        m, (ts_pickled){TS_PICKLED_INTEGER, ts_arena_format(m->arena, "%" PRId64, value), value});
}

static bool push_unsigned(machine *m, argument a) {
    return push_integer(m, (int64_t)a.number);
}

/* Two's complement. No size or option needs more than 64 bits, so a longer one is only named. */
static bool push_signed(machine *m, argument a) {
    if (a.bytes.size > 8) {
        return push(m, (ts_pickled){TS_PICKLED_TEXT, "a long integer"});
    }
    int64_t value = a.bytes.size > 0 && a.bytes.data[a.bytes.size - 1] >= 0x80 ? -1 : 0;
    memcpy(&value, a.bytes.data, a.bytes.size);
    return push_integer(m, value);
}

static bool push_float(machine *m, argument a) {
    uint64_t bits = __builtin_bswap64(a.number);
    double value;
    memcpy(&value, &bits, sizeof value);
    return push(m, (ts_pickled){TS_PICKLED_TEXT,
                                ts_arena_format(m->arena, "%s", ts_show_real(value).text)});
}

static bool push_truth(machine *m, argument a) {
    return push(m, (ts_pickled){TS_PICKLED_TEXT, a.number ? "true" : "false"});
}

static bool push_text(machine *m, argument a) {
    return push(m, (ts_pickled){TS_PICKLED_TEXT, text_of(m, a.bytes)});
}

static bool push_name(machine *m, const char *module, const char *name) {
    return push(
        m, (ts_pickled){TS_PICKLED_NAME, ts_arena_format(m->arena, "%.100s.%.100s", module, name)});
}

static bool name_from_lines(machine *m, argument unused) {
    (void)unused;
    const char *lines[2];
    for (int i = 0; i < 2; i++) {
        const unsigned char *end = memchr(m->rest.data, '\n', m->rest.size);
        ts_bytes line;
        if (!end || !take(m, (uint64_t)(end - m->rest.data) + 1, &line)) {
            return false;
        }
        lines[i] = text_of(m, (ts_bytes){line.data, line.size - 1});
    }
    return push_name(m, lines[0], lines[1]);
}

static bool name_from_stack(machine *m, argument unused) {
    (void)unused;
    const ts_pickled *name = pop(m);
    const ts_pickled *module = pop(m);
    return name && module && push_name(m, module->text, name->text);
}

/* Moves the top `count` values, or with 0 all above the mark, into a list. */
static bool gather(machine *m, int64_t count, ts_pickled *list) {
    int64_t first = m->stack.count - count;
    while (count == 0 && first > 0 && m->stack.items[first - 1]->kind != TS_PICKLED_MARK) {
        first--;
    }
    if (first < (count == 0)) {
        return false;
    }
    *list = (ts_pickled){TS_PICKLED_LIST};
    for (int64_t i = first; i < m->stack.count; i++) {
        append(list, m->stack.items[i], m->arena);
    }
    m->stack.count = first - (count == 0);
    return true;
}

static bool make_tuple(machine *m, argument count) {
    ts_pickled tuple;
    return gather(m, (int64_t)count.number, &tuple) && push(m, tuple);
}

static bool extend(machine *m, argument count) {
    ts_pickled more;
    if (!gather(m, (int64_t)count.number, &more) || m->stack.count == 0) {
        return false;
    }
    for (int64_t i = 0; i < more.count; i++) {
        append(m->stack.items[m->stack.count - 1], more.items[i], m->arena);
    }
    return true;
}

static bool note_call(machine *m, argument unused) {
    (void)unused;
    const ts_pickled *arguments = pop(m);
    const ts_pickled *callee = pop(m);
    if (!arguments || !callee) {
        return false;
    }
    if (strcmp(callee->text, "collections.OrderedDict") == 0 && arguments->count == 0) {
        return push(m, (ts_pickled){TS_PICKLED_DICT});
    }
    return push(m, (ts_pickled){TS_PICKLED_CALL, callee->text, 0, arguments->count,
                                arguments->count, arguments->items});
}

/* An object's attributes, such as a state dict's version, are of no use here. */
static bool drop_state(machine *m, argument unused) {
    (void)unused;
    return pop(m) != NULL;
}

static bool remember_next(machine *m, argument unused) {
    (void)unused;
    if (m->stack.count > 0) {
        append(&m->memo, m->stack.items[m->stack.count - 1], m->arena);
    }
    return m->stack.count > 0;
}

/* Python numbers them in order. */
static bool remember(machine *m, argument a) {
    return a.number == (uint64_t)m->memo.count && remember_next(m, a);
}

static bool recall(machine *m, argument a) {
    if (a.number < (uint64_t)m->memo.count) {
        append(&m->stack, m->memo.items[a.number], m->arena);
    }
    return a.number < (uint64_t)m->memo.count;
}

static bool pass(machine *m, argument unused) {
    (void)m, (void)unused;
    return true;
}

static const struct opcode {
    bool (*run)(machine *m, argument a);
    int width;     /* of the number that follows */
    bool is_count; /* that many bytes follow it */
    int implied;   /* the number, where none follows */
} opcodes[256] = {
    [0x80] = {pass, 1}, /* PROTO */
    [0x95] = {pass, 8}, /* FRAME */
    ['Q'] = {pass},     /* BINPERSID */
    ['('] = {push_kind, .implied = TS_PICKLED_MARK},
    ['N'] = {push_kind, .implied = TS_PICKLED_NONE},
    ['}'] = {push_kind, .implied = TS_PICKLED_DICT},
    [']'] = {push_kind, .implied = TS_PICKLED_LIST},
    [')'] = {push_kind, .implied = TS_PICKLED_LIST},
    [0x88] = {push_truth, .implied = true},
    [0x89] = {push_truth, .implied = false},
    ['K'] = {push_unsigned, 1},
    ['M'] = {push_unsigned, 2},
    ['J'] = {push_signed, 4},
    [0x8a] = {push_signed, 1, true},
    ['G'] = {push_float, 8},
    ['X'] = {push_text, 4, true},
    [0x8c] = {push_text, 1, true},
    ['B'] = {push_text, 4, true},
    ['C'] = {push_text, 1, true},
    ['c'] = {name_from_lines},
    [0x93] = {name_from_stack},
    ['t'] = {make_tuple},
    [0x85] = {make_tuple, .implied = 1},
    [0x86] = {make_tuple, .implied = 2},
    [0x87] = {make_tuple, .implied = 3},
    ['a'] = {extend, .implied = 1}, /* APPEND */
    ['e'] = {extend},
    ['s'] = {extend, .implied = 2}, /* SETITEM */
    ['u'] = {extend},
    ['R'] = {note_call},  /* REDUCE */
    [0x81] = {note_call}, /* NEWOBJ */
    ['b'] = {drop_state}, /* BUILD */
    ['q'] = {remember, 1},
    ['r'] = {remember, 4},
    [0x94] = {remember_next},
    ['h'] = {recall, 1},
    ['j'] = {recall, 4},
};

static bool step(machine *m, const struct opcode *opcode) {
    argument a;
    if (!opcode->run || !take(m, (uint64_t)opcode->width, &a.bytes)) {
        return false;
    }
    a.number = opcode->width > 0 ? ts_little_endian(a.bytes.data, a.bytes.size)
                                 : (uint64_t)opcode->implied;
    return (!opcode->is_count || take(m, a.number, &a.bytes)) && opcode->run(m, a);
}

bool ts_unpickle(ts_bytes pickle, ts_arena *arena, const ts_pickled **root, ts_error *error) {
    machine m = {pickle, arena};
    for (ts_bytes code; take(&m, 1, &code);) {
        if (*code.data == '.' && m.stack.count == 1) {
            *root = m.stack.items[0];
            return true;
        }
        if (!step(&m, &opcodes[*code.data])) {
            break;
        }
    }
    return ts_fail(error, TS_BAD_INPUT,
                   "its pickle is damaged, or holds more than tensors, numbers and strings (near "
                   "byte %" PRIu64 "); save a plain dict of tensors",
                   pickle.size - m.rest.size);
}

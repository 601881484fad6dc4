/* Reads PTX as nvcc writes it: one declaration, label or instruction on each line. */
#include "core/text.h"
#include "tests/kernels/cuda/ptx/machine.h"

#include <ctype.h>
#include <stdio.h>
#include <stdlib.h>

enum {
    MOST_WORDS = MOST_OPERANDS + 2
};

typedef struct line {
    int number;
    int count;
    char *words[MOST_WORDS];
    bool has_braces, starts_with_braces; /* among its operands */
} line;

/* A label, a parameter, a shared array, or a family of registers such as %r. */
typedef struct symbol {
    const char *name;
    uint64_t value;
    size_t size;
} symbol;

typedef struct loader {
    ptx_kernel *kernel;
    ts_buffer names;     /* of symbols */
    ts_buffer registers; /* of symbols, whose value is the first slot */
    ts_buffer lines;     /* the instructions */
    int parameter_count, shared_count;
    ts_arena *arena;
    ts_error *error;
} loader;

static const symbol *find_symbol(const ts_buffer *symbols, const char *name, size_t length) {
    for (int64_t i = 0; i < TS_LENGTH(symbols, symbol); i++) {
        const symbol *it = &TS_ITEMS(symbols, symbol)[i];
        if (strncmp(it->name, name, length) == 0 && !it->name[length]) {
            return it;
        }
    }
    return NULL;
}

static line split(loader *l, const char *text, size_t length, int number) {
    line it = {number};
    char *copy = ts_arena_copy_text(l->arena, text, length);
    char *comment = strstr(copy, "//");
    if (comment) {
        *comment = '\0';
    }
    it.has_braces = strchr(copy, '{') != NULL;
    it.starts_with_braces = strcspn(copy, "{") < strcspn(copy, ",");
    char *rest = NULL;
    for (char *word = strtok_r(copy, " \t,;{}|()", &rest); word && it.count < MOST_WORDS;
         word = strtok_r(NULL, " \t,;{}|()", &rest)) {
        it.words[it.count++] = word;
    }
    return it;
}

/* `.shared .align 4 .b8 name[1024]`, or `.param .u64 name`. */
static bool declare_array(loader *l, const line *it, size_t *sizes, int *count) {
    if (*count == MOST_ARRAYS || it->count < 3) {
        return ts_fail(l->error, TS_BAD_INPUT, "an array too many, or one with no name");
    }
    char *name = it->words[it->count - 1];
    char *bracket = strchr(name, '[');
    size_t element = strtoul(it->words[it->count - 2] + 2, NULL, 10) / 8;
    sizes[*count] = element * (bracket ? strtoul(bracket + 1, NULL, 10) : 1);
    if (bracket) {
        *bracket = '\0';
    }
    *count += 1;
    *TS_PUSH(&l->names, symbol) = (symbol){name, (uint64_t)*count << ARRAY_BITS};
    return true;
}

/* `.reg .b32 %r<851>` */
static bool declare_registers(loader *l, const line *it) {
    char *name = it->words[it->count - 1];
    char *bracket = strchr(name, '<');
    if (!bracket) {
        return ts_fail(l->error, TS_BAD_INPUT, "unknown form of register %s", name);
    }
    *bracket = '\0';
    size_t count = strtoul(bracket + 1, NULL, 10);
    *TS_PUSH(&l->registers, symbol) = (symbol){name, (uint64_t)l->kernel->register_count, count};
    l->kernel->register_count += (int)count;
    return true;
}

/* `{ .reg .b32 tmp; mov.b64 {tmp, %r1}, %rd2; }` takes the high half of a register. */
static bool takes_high_half(const line *it) {
    return it->count == 7 && strcmp(it->words[0], ".reg") == 0 &&
           strcmp(it->words[3], "mov.b64") == 0 && strcmp(it->words[2], it->words[4]) == 0;
}

static bool take_line(loader *l, const line *it) {
    static const char *const hints[] = {".visible", ".minnctapersm", ".pragma"};
    char *first = it->words[0];
    size_t length = strlen(first);
    if (strcmp(first, ".param") == 0) {
        return declare_array(l, it, l->kernel->parameter_sizes, &l->parameter_count);
    }
    if (strcmp(first, ".shared") == 0) {
        return declare_array(l, it, l->kernel->shared_sizes, &l->shared_count);
    }
    if (takes_high_half(it)) {
        *TS_PUSH(&l->lines, line) =
            (line){it->number, 4, {"shr.u64", it->words[5], it->words[6], "32"}};
        return true;
    }
    if (strcmp(first, ".reg") == 0) {
        return declare_registers(l, it);
    }
    if (strcmp(first, ".maxntid") == 0 && it->count > 1) {
        l->kernel->most_threads = (int)strtol(it->words[1], NULL, 10);
    } else if (first[length - 1] == ':') {
        first[length - 1] = '\0';
        *TS_PUSH(&l->names, symbol) = (symbol){first, (uint64_t)TS_LENGTH(&l->lines, line)};
    } else if (ts_name_find(TS_ALL_NAMES(hints), first) < 0) {
        *TS_PUSH(&l->lines, line) = *it; /* an unknown directive is refused as an instruction */
    }
    return true;
}

/* The kernel's own lines, and the shared arrays that stand outside any kernel. */
static bool take_lines(loader *l, const char *text, const char *entry) {
    int number = 1;
    for (const char *at = text; *at && !(at > entry && *at == '}'); number++) {
        size_t length = strcspn(at, "\n");
        if (at + length > entry || strncmp(at, ".shared", strlen(".shared")) == 0) {
            line it = split(l, at, length, number);
            if (it.count > 0 && !take_line(l, &it)) {
                return ts_fail_in(l->error, "line %d", number);
            }
        }
        at += length + (at[length] != '\0');
    }
    return true;
}

static bool parse_register(const loader *l, const char *word, size_t length, operand *it) {
    static const char *const special[] = {"", "%tid.x", "%ntid.x", "%ctaid.x", "%nctaid.x"};
    it->slot = ts_name_find(TS_ALL_NAMES(special), word);
    if (it->slot > ZERO) {
        return true;
    }
    size_t stem = strcspn(word, "0123456789");
    const symbol *family = stem < length ? find_symbol(&l->registers, word, stem) : NULL;
    size_t index = strtoul(word + stem, NULL, 10);
    it->slot = family ? (int)(family->value + index) : ZERO;
    return family && index < family->size;
}

/* 12, -3, 0xff, or a float's bits: 0f3F800000, 0d3FF0000000000000. */
static bool parse_number(const char *word, uint64_t *value) {
    char *end;
    bool is_float = word[0] == '0' && (word[1] == 'f' || word[1] == 'd');
    *value = is_float ? strtoull(word + 2, &end, 16) : strtoull(word, &end, 0);
    return end != word && (!*end || strcmp(end, "]") == 0);
}

/* A register, a name or a number, perhaps in brackets, and perhaps with "+offset". */
static bool parse_operand(const loader *l, const char *word, operand *it) {
    word += *word == '[';
    size_t length = strcspn(word, "+]");
    if (word[length] == '+' && !parse_number(word + length + 1, &it->constant)) {
        return false;
    }
    if (*word == '%') {
        return parse_register(l, word, length, it);
    }
    if (*word == '-' || isdigit((unsigned char)*word)) {
        return parse_number(word, &it->constant);
    }
    const symbol *named = find_symbol(&l->names, word, length);
    it->constant += named ? named->value : 0;
    return named != NULL;
}

/* Takes ".s32" off the end of a name, if it is a type that this interpreter computes in. */
static bool take_type(char *name, type *it) {
    static const struct {
        const char *name;
        type type;
    } types[] = {
        {".pred", {UNSIGNED, 1}}, {".b8", {UNSIGNED, 8}},   {".b16", {UNSIGNED, 16}},
        {".b32", {UNSIGNED, 32}}, {".b64", {UNSIGNED, 64}}, {".u8", {UNSIGNED, 8}},
        {".u16", {UNSIGNED, 16}}, {".u32", {UNSIGNED, 32}}, {".u64", {UNSIGNED, 64}},
        {".s8", {SIGNED, 8}},     {".s16", {SIGNED, 16}},   {".s32", {SIGNED, 32}},
        {".s64", {SIGNED, 64}},   {".f32", {FLOAT, 32}},    {".f64", {FLOAT, 64}},
    };
    char *dot = strrchr(name, '.');
    int row = dot ? ts_name_find(TS_ALL_NAMES(types), dot) : -1;
    if (row >= 0) {
        *it = types[row].type;
        *dot = '\0';
    }
    return row >= 0;
}

static const opcode *find_opcode(const char *name, type_kind kind) {
    const opcode *tables[] = {arithmetic_opcodes, memory_opcodes, control_opcodes, mma_opcodes};
    for (int i = 0; i < TS_COUNT(tables); i++) {
        for (const opcode *it = tables[i]; it->name; it++) {
            if ((kind ? it->kinds & kind : !it->kinds) && strcmp(it->name, name) == 0) {
                return it;
            }
        }
    }
    return NULL;
}

static bool parse_opcode(const char *word, instruction *in) {
    char name[80];
    snprintf(name, sizeof name, "%s", word);
    in->opcode = find_opcode(name, 0);
    if (!in->opcode && take_type(name, &in->type)) {
        in->result_type = in->type;
        take_type(name, &in->result_type);
        in->opcode = find_opcode(name, in->type.kind);
    }
    return in->opcode != NULL;
}

static bool parse_instruction(const loader *l, const line *it, instruction *in) {
    char *const *word = it->words;
    char *const *end = it->words + it->count;
    *in = (instruction){.line = it->number};
    if (**word == '@') {
        operand guard = {0};
        in->skip_if_set = (*word)[1] == '!';
        if (!parse_operand(l, *word + 1 + in->skip_if_set, &guard) || ++word == end) {
            return ts_fail(l->error, TS_BAD_INPUT, "unknown guard %s", it->words[0]);
        }
        in->guard = guard.slot;
    }
    const char *name = *word;
    if (it->has_braces && strcmp(name, "mov.b64") == 0) {
        name = it->starts_with_braces ? "mov to halves" : "mov from halves";
    }
    if (!parse_opcode(name, in) || end - word - 1 != in->opcode->operand_count) {
        return ts_fail(l->error, TS_BAD_INPUT, "unknown instruction %s", *word);
    }
    for (int i = 0; ++word < end; i++) {
        if (!parse_operand(l, *word, &in->operands[i])) {
            return ts_fail(l->error, TS_BAD_INPUT, "unknown operand %s", *word);
        }
    }
    return true;
}

static bool parse_code(const loader *l) {
    int64_t count = TS_LENGTH(&l->lines, line);
    l->kernel->code = TS_ZEROS(l->arena, instruction, count + 1);
    for (int64_t i = 0; i < count; i++) {
        const line *it = &TS_ITEMS(&l->lines, line)[i];
        if (!parse_instruction(l, it, &l->kernel->code[i])) {
            return ts_fail_in(l->error, "line %d", it->number);
        }
    }
    return parse_opcode("ret", &l->kernel->code[count]);
}

static const char *find_entry(const char *text, const char *name) {
    char opening[128];
    snprintf(opening, sizeof opening, ".entry %s(", name);
    return strstr(text, opening);
}

bool ptx_has_kernel(const char *text, const char *name) {
    return find_entry(text, name) != NULL;
}

ptx_kernel *ptx_load(const char *text, const char *name, ts_arena *arena, ts_error *error) {
    const char *entry = find_entry(text, name);
    if (!entry) {
        ts_error_set(error, TS_BAD_INPUT, "the PTX has no kernel %s", name);
        return NULL;
    }
    loader l = {TS_TAKE(arena, ptx_kernel, 1), .arena = arena, .error = error};
    *l.kernel = (ptx_kernel){ts_arena_format(arena, "%s", name), .register_count = FIRST_REGISTER,
                             .most_threads = 1024};
    bool loaded = (take_lines(&l, text, entry) && parse_code(&l)) || ts_fail_in(error, "%s", name);
    ts_buffer_free(&l.names);
    ts_buffer_free(&l.registers);
    ts_buffer_free(&l.lines);
    return loaded ? l.kernel : NULL;
}

size_t ptx_parameter_size(const ptx_kernel *kernel, int parameter) {
    return parameter < MOST_ARRAYS ? kernel->parameter_sizes[parameter] : 0;
}

#include "fuzz/reproducer/python_source.h"

#include "core/text.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

/* One name that a file binds at its top level. */
typedef struct binding {
    const char *name;
    const char *text;   /* the whole definition, or for an import its own part: "numpy as np" */
    const char *module; /* for an import: what follows `from`, or "". Otherwise NULL */
    bool is_used;
} binding;

typedef struct scope {
    ts_arena *arena;
    ts_buffer bindings;
} scope;

static bool is_of_word(char letter) {
    return isalnum((unsigned char)letter) || letter == '_';
}

static const char *past_string(const char *at) {
    size_t quotes = at[1] == at[0] && at[2] == at[0] ? 3 : 1;
    const char *end = at + quotes;
    while (*end && strncmp(end, at, quotes) != 0) {
        end += end[0] == '\\' && end[1] ? 2 : 1;
    }
    return *end ? end + quotes : end;
}

/* A token is a comment, a string, a word, or any other single character. */
static const char *past_token(const char *at) {
    if (*at == '#') {
        return at + strcspn(at, "\n");
    }
    if (*at == '"' || *at == '\'') {
        return past_string(at);
    }
    const char *end = at + 1;
    while (is_of_word(*at) && is_of_word(*end)) {
        end++;
    }
    return end;
}

static const char *copy_of(const scope *s, const char *start, const char *end) {
    while (end > start && isspace((unsigned char)end[-1])) {
        end--;
    }
    return ts_arena_copy_text(s->arena, start, (size_t)(end - start));
}

static void add_binding(scope *s, const char *word, const char *text, const char *module) {
    *TS_PUSH(&s->bindings, binding) = (binding){copy_of(s, word, past_token(word)), text, module};
}

/* `items` is what follows the word `import`: "a.b", "a as b", or "(a, b)". */
static void bind_imports(scope *s, const char *module, const char *items) {
    for (const char *at = items; *at;) {
        if (!is_of_word(*at)) {
            at = past_token(at);
            continue;
        }
        const char *item = copy_of(s, at, at + strcspn(at, ",)#\n"));
        const char *alias = strstr(item, " as ");
        add_binding(s, alias ? alias + strlen(" as ") : item, item, module);
        at += strlen(item);
    }
}

/* `code` is the statement from its first line that is no comment or decorator. */
static void bind_statement(scope *s, const char *statement, const char *code) {
    const char *rest;
    if ((rest = ts_after(code, "def ")) || (rest = ts_after(code, "class "))) {
        add_binding(s, rest, statement, NULL);
    } else if ((rest = ts_after(code, "import "))) {
        bind_imports(s, "", rest);
    } else if ((rest = ts_after(code, "from "))) {
        const char *gap = strchr(rest, ' ');
        if (*rest != '.') {
            bind_imports(s, copy_of(s, rest, gap), gap + strlen(" import "));
        }
    } else {
        for (const char *at = code; is_of_word(*at); at += strspn(at, ", ")) {
            add_binding(s, at, statement, NULL);
            at = past_token(at);
        }
    }
}

static const char *past_preamble(const char *at) {
    while (*at == '#' || *at == '@' || *at == '\n') {
        at += strcspn(at, "\n");
        at += *at == '\n';
    }
    return at;
}

static const char *past_statement(const char *at) {
    for (; *at; at = past_token(at)) {
        if (*at == '\n' && !strchr(" \n)]}", at[1])) {
            return at + 1;
        }
    }
    return at;
}

static void bind_file(scope *s, const char *text) {
    for (const char *at = text; *at;) {
        const char *code = past_preamble(at);
        const char *end = past_statement(code);
        bind_statement(s, copy_of(s, at, end), copy_of(s, code, end));
        at = end;
    }
}

static scope scope_of(const char *files, ts_arena *arena) {
    scope s = {arena};
    ts_names names = ts_names_split(files, arena);
    for (int i = 0; ts_name_at(names, i); i++) {
        for (const ts_python_file *file = ts_python_files; file->name; file++) {
            if (strcmp(file->name, ts_name_at(names, i)) == 0) {
                bind_file(&s, (const char *)file->text);
            }
        }
    }
    return s;
}

static int64_t binding_count(const scope *s) {
    return TS_LENGTH(&s->bindings, binding);
}

static binding *binding_at(const scope *s, int64_t index) {
    return &TS_ITEMS(&s->bindings, binding)[index];
}

bool ts_python_defines(const char *files, const char *name, ts_arena *arena) {
    scope s = scope_of(files, arena);
    bool found = false;
    for (int64_t i = 0; i < binding_count(&s); i++) {
        found = found || (!binding_at(&s, i)->module && strcmp(binding_at(&s, i)->name, name) == 0);
    }
    ts_buffer_free(&s.bindings);
    return found;
}

static void use_names_in(scope *s, const char *code);

static void use_name(scope *s, const char *word, size_t length) {
    for (int64_t i = 0; i < binding_count(s); i++) {
        binding *b = binding_at(s, i);
        if (!b->is_used && strncmp(b->name, word, length) == 0 && !b->name[length]) {
            b->is_used = true;
            use_names_in(s, b->module ? "" : b->text);
        }
    }
}

/* The fields of an f-string are code. */
static void use_names_in_fields(scope *s, const char *start, const char *end) {
    for (const char *at = start; at < end; at++) {
        if (*at == '{') {
            use_names_in(s, copy_of(s, at + 1, at + strcspn(at, "}")));
        }
    }
}

static void use_names_in(scope *s, const char *code) {
    for (const char *at = code; *at; at = past_token(at)) {
        bool is_attribute = at > code && at[-1] == '.';
        if (ts_after(at, "f\"")) {
            use_names_in_fields(s, at, past_string(at + 1));
        } else if (is_of_word(*at) && !is_attribute) {
            use_name(s, at, (size_t)(past_token(at) - at));
        }
    }
}

static int by_module_and_text(const void *a, const void *b) {
    const binding *x = a;
    const binding *y = b;
    int order = strcmp(x->module, y->module);
    return order != 0 ? order : strcmp(x->text, y->text);
}

/* The imports that are used, in order and each once. */
static int64_t list_imports(const scope *s, binding *imports) {
    int64_t count = 0;
    for (int64_t i = 0; i < binding_count(s); i++) {
        const binding *b = binding_at(s, i);
        bool is_new = b->is_used && b->module && strcmp(b->module, "__future__") != 0;
        for (int64_t j = 0; is_new && j < count; j++) {
            is_new = by_module_and_text(b, &imports[j]) != 0;
        }
        if (is_new) {
            imports[count++] = *b;
        }
    }
    qsort(imports, (size_t)count, sizeof *imports, by_module_and_text);
    return count;
}

static void print_imports(const scope *s, ts_buffer *text) {
    binding *imports = TS_TAKE(s->arena, binding, binding_count(s));
    int64_t count = list_imports(s, imports);
    for (int64_t i = 0; i < count; i++) {
        const binding *b = &imports[i];
        if (!b->module[0]) {
            const char *line = ts_arena_format(s->arena, "\nimport %s\n", b->text);
            ts_buffer_print(text, "%s", strstr(ts_buffer_text(text), line) ? "" : line + 1);
            continue;
        }
        if (i == 0 || strcmp(b->module, imports[i - 1].module) != 0) {
            ts_buffer_print(text, "from %s import ", b->module);
        }
        bool goes_on = i + 1 < count && strcmp(b->module, imports[i + 1].module) == 0;
        ts_buffer_print(text, "%s%s", b->text, goes_on ? ", " : "\n");
    }
}

static void print_definitions(const scope *s, ts_buffer *text) {
    const char *last = NULL;
    bool follows_block = false;
    for (int64_t i = 0; i < binding_count(s); i++) {
        const binding *b = binding_at(s, i);
        /* One statement may bind several names. */
        if (b->is_used && !b->module && b->text != last) {
            bool is_block = strchr(b->text, '\n') != NULL;
            ts_buffer_print(text, "%s%s\n", is_block || follows_block ? "\n\n" : "\n", b->text);
            last = b->text;
            follows_block = is_block;
        }
    }
}

void ts_python_excerpt(const char *files, const char *code, ts_arena *arena, ts_buffer *text) {
    scope s = scope_of(files, arena);
    use_names_in(&s, code);
    print_imports(&s, text);
    print_definitions(&s, text);
    ts_buffer_free(&s.bindings);
}

/* The code that a run's kernels loaded. Results are of this code and of no other, so two lists that
 * disagree belong to two runs. */
#ifndef TS_CORE_CODE_LIST_H
#define TS_CORE_CODE_LIST_H

#include "core/json.h"

/* How a name begins. Code that is found by searching goes by the name that was searched for, so
 * that finding it elsewhere counts as a change. */
#define TS_CODE_PACKAGE "package:" /* installed for Python */
#define TS_CODE_MODULE "module:"   /* any other that Python imports */
#define TS_CODE_IMPORT "import:"   /* where a name leads: "installed", "local" or nowhere */
#define TS_CODE_LIBRARY "library:" /* a native one, loaded with the kernel */
#define TS_CODE_FILE "file:"       /* anything else, by its path */

/* The version of code that is no longer there. */
#define TS_CODE_MISSING "missing"

typedef struct ts_code {
    const char *kernel;
    const char *name;
    const char *version; /* a hash of the file, or a package's version */
    const char *path;    /* relative if it lies in the config's folder */
} ts_code;

/* Zero-initialise one to start. It lives in one arena. A name has several versions only in a run
 * that was told to mix builds. */
typedef struct ts_code_list {
    int count;
    ts_code *items;
} ts_code_list;

/* Copies the entry, unless the list has that version already. */
void ts_code_add(ts_code_list *list, const ts_code *code, ts_arena *arena);
void ts_code_add_all(ts_code_list *list, const ts_code_list *more, ts_arena *arena);

/* Any version of this entry's name for its kernel, or NULL. */
const ts_code *ts_code_find(const ts_code_list *list, const ts_code *code);

/* "mylib/impl.py has changed; triton was 3.8.0, and is now 3.9.0", or NULL if the two agree. */
const char *ts_code_changes(const ts_code_list *earlier, const ts_code_list *now, ts_arena *arena);

/* As bytes: each entry's four texts, which each end in a zero. Unpacking adds the whole entries to
 * the list, and returns the bytes that they took. */
void ts_code_pack(const ts_code *items, int count, ts_buffer *bytes);
size_t ts_code_unpack(const char *bytes, size_t size, ts_code_list *list, ts_arena *arena);

/* As JSON: an array of [kernel, name, version, path]. */
json_t *ts_code_json(const ts_code_list *list);
bool ts_code_from_json(const json_t *array, ts_code_list *list, ts_arena *arena);

#endif

/* The parts of a kernel's name, and the path inside one that names a user's file. */
#ifndef TS_CORE_KERNEL_NAME_H
#define TS_CORE_KERNEL_NAME_H

#include "core/memory.h"

#include <tolsweep/kernel.h>

/* Starts the version of a built-in kernel, and of the reference. */
#define TS_OWN_VERSION_PREFIX "tolsweep "

/* Whether the name, up to its first + or :, is `family`. */
bool ts_kernel_is_of(const char *name, const char *family);

/* Whether it runs in the Python worker. */
bool ts_kernel_is_python(const char *name);

/* Splits "family:SOURCE:FUNCTION". The source may hold colons. False if either part is missing. */
bool ts_kernel_split(const char *name, ts_arena *arena, const char **source, const char **function);

/* Whether a kernel's source is a file, and not a Python module. */
bool ts_kernel_names_a_file(const char *name, const char *source);

/* The name of the same kernel for use in any folder, given the absolute folder in which `name`
 * works. A name that refers to no file comes back as it is. */
const char *ts_kernel_rebase(const char *name, const char *folder, ts_arena *arena);

extern const char *const ts_device_names[2];

#endif

#include "core/error.h"

#include <errno.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>

static void append_cause(ts_error *error, const char *cause) {
    size_t room = sizeof error->message - 1;
    strncat(error->message, ": ", room - strlen(error->message));
    size_t used = strlen(error->message);
    size_t length = strnlen(cause, room - used);
    memcpy(error->message + used, cause, length);
    error->message[used + length] = '\0';
}

void ts_error_set(ts_error *error, ts_fault fault, const char *format, ...) {
    va_list args;
    va_start(args, format);
    error->fault = fault;
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
}

void ts_error_set_errno(ts_error *error, ts_fault fault, const char *format, ...) {
    const char *cause = strerror(errno);
    va_list args;
    va_start(args, format);
    error->fault = fault;
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    append_cause(error, cause);
}

void ts_error_prefix(ts_error *error, const char *format, ...) {
    ts_error inner = *error;
    va_list args;
    va_start(args, format);
    vsnprintf(error->message, sizeof error->message, format, args);
    va_end(args);
    append_cause(error, inner.message);
}

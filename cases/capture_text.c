#include "cases/capture_text.h"

#include "core/text.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum {
    HASH_DIGITS = 16
};

void ts_capture_print(const ts_capture *capture, ts_buffer *text) {
    for (const unsigned char *at = (const unsigned char *)capture->path; *at; at++) {
        ts_buffer_print(text, *at <= ' ' || strchr("%@()", *at) ? "%%%02X" : "%c", *at);
    }
    if (capture->hash) {
        ts_buffer_print(text, "@%016" PRIx64, capture->hash);
    }
}

bool ts_capture_hash_parse(const char *text, uint64_t *hash) {
    *hash = strtoull(text, NULL, 16);
    return strspn(text, "0123456789abcdef") == HASH_DIGITS && !text[HASH_DIGITS];
}

bool ts_capture_parse(const char *text, ts_capture *capture, ts_error *error) {
    *capture = (ts_capture){0};
    const char *end = strrchr(text, '@');
    if (!end || !ts_capture_hash_parse(end + 1, &capture->hash)) {
        end = text + strlen(text);
        capture->hash = 0;
    }
    size_t length = 0;
    for (const char *at = text; at < end; at++) {
        if (length + 1 == sizeof capture->path) {
            return ts_fail(error, TS_BAD_INPUT, "a capture's path has under %zu bytes", length + 1);
        }
        char byte = *at;
        if (byte == '%' && isxdigit((unsigned char)at[1]) && isxdigit((unsigned char)at[2])) {
            byte = (char)strtol((char[]){at[1], at[2], '\0'}, NULL, 16);
            at += 2;
        }
        capture->path[length++] = byte;
    }
    return true;
}

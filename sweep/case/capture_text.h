/* How a case text names the file that its inputs come from. */
#ifndef TS_X_H
#define TS_X_H

#include "sweep/case/case.h"

/* The word of a case text: "PATH@HASH", with %XX for each byte that would end a word. */
void ts_capture_print(const ts_capture *capture, ts_buffer *text);
bool ts_capture_parse(const char *text, ts_capture *capture, ts_error *error);

/* Sixteen hexadecimal digits, and nothing after them. */
bool ts_capture_hash_parse(const char *text, uint64_t *hash);

#endif

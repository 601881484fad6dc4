/* How a case text names the file that its inputs come from. */
#ifndef TS_CASES_CAPTURE_TEXT_H
#define TS_CASES_CAPTURE_TEXT_H

#include "cases/case.h"

/* The word of a case text: "PATH@HASH", with %XX for each byte that would end a word. */
void ts_capture_print(const ts_capture *capture, ts_buffer *text);
bool ts_capture_parse(const char *text, ts_capture *capture, ts_error *error);

/* Sixteen hexadecimal digits, and nothing after them. */
bool ts_capture_hash_parse(const char *text, uint64_t *hash);

#endif

/* What tolsweep/_library.py calls. Each function that can fail returns NULL or false, and leaves
 * the reason in the session's error. JSON lasts until the session's next call. */
#ifndef TS_PYTHON_LIBRARY_H
#define TS_PYTHON_LIBRARY_H

#include "cases/config/config.h"
#include "runner/diagnose/judging.h"

/* Kept between calls, so that a custom op's reference is loaded once. One thread at a time. */
typedef struct ts_session {
    ts_arena lasting;
    ts_config config;
    ts_pool pool;
    ts_arena arena; /* of the current call */
    ts_error error;
} ts_session;

/* Dense and aligned. `position` is -1 for an input; an output with no name is the op's output of
 * that number. */
typedef struct ts_given_tensor {
    const char *name;
    int64_t position;
    const char *dtype; /* torch's name for it */
    int64_t rank;
    const int64_t *shape;
    void *data;
    const char *strides; /* that it had, as a case file's metadata has them; or NULL */
} ts_given_tensor;

typedef struct ts_given_case {
    int64_t word_count;
    char **words; /* the flags of `tolsweep judge` */
    int64_t tensor_count;
    const ts_given_tensor *tensors;
} ts_given_case;

ts_session *ts_python_open(void);
bool ts_python_read_config(ts_session *session, const char *path);
const char *ts_python_judge(ts_session *session, const ts_given_case *given);
bool ts_python_save(ts_session *session, const ts_given_case *given, const char *path);
const char *ts_python_error(const ts_session *session);
void ts_python_close(ts_session *session);

/* Answers one of the questions of runner/traced/traced.h, by filling `room`. */
typedef bool ts_answerer(const char *request, const void *payload, int64_t size, void *room,
                         int64_t room_size);

/* Judges one output of any function. The tensors are some of its inputs, then the output, and last
 * the output's exact values. */
const char *ts_python_check(ts_session *session, const ts_given_case *given, ts_answerer *answer);

/* For the two files of this library. */
bool ts_given_tensor_read(const ts_given_tensor *given, ts_tensor *tensor, ts_error *error);
bool ts_session_start_judging(ts_session *session, const ts_given_case *given, ts_judging *judging);

#endif

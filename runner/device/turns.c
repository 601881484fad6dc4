#include "runner/device/turns.h"

#include "core/system.h"

#include <pthread.h>

enum {
    MOST_TURNS = 3 /* one in the judge's kernels, one in the user's, and one between them */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t turn_ended = PTHREAD_COND_INITIALIZER;
static ts_buffer idle[MOST_TURNS];
static int idle_count, turn_count;
static double last_end;

static ts_buffer pop_idle(void) {
    return idle_count > 0 ? idle[--idle_count] : (ts_buffer){0};
}

ts_buffer ts_turn_take(void) {
    pthread_mutex_lock(&lock);
    while (turn_count == MOST_TURNS) {
        pthread_cond_wait(&turn_ended, &lock);
    }
    turn_count++;
    ts_buffer blocks = pop_idle();
    pthread_mutex_unlock(&lock);
    return blocks;
}

void ts_turn_end(ts_buffer blocks) {
    pthread_mutex_lock(&lock);
    turn_count--;
    if (blocks.data) {
        idle[idle_count++] = blocks;
    }
    last_end = ts_now();
    pthread_cond_signal(&turn_ended);
    pthread_mutex_unlock(&lock);
}

ts_buffer ts_turn_take_idle(double seconds) {
    pthread_mutex_lock(&lock);
    ts_buffer blocks = ts_now() - last_end >= seconds ? pop_idle() : (ts_buffer){0};
    pthread_mutex_unlock(&lock);
    return blocks;
}

#include "sweep/mpi/dispatch.h"

#include "core/system.h"
#include "sweep/mpi/comm.h"
#include "sweep/mpi/job_threads.h"

#include <signal.h>

enum {
    LONGEST_BURST = 256 /* messages between two ticks */
};

/* MPI has no wait that sleeps, so ranks look for messages this often. */
#define POLL_SECONDS 0.001
#define TICK_SECONDS 0.05
#define PULSE_SECONDS 1.0
/* For the cases in hand to finish when a run is stopped, and for ranks to sign off afterwards. */
#define DRAIN_SECONDS 10.0
#define FAREWELL_SECONDS 10.0

static atomic_bool signalled;

typedef struct coordinator {
    const ts_dispatch_work *work;
    ts_job_threads *threads;
    ts_buffer idle; /* of ts_job_id */
    int busy;       /* jobs that hold an item */
    bool *working;  /* for each rank, TS_MAX_JOBS flags: which those are */
    int gone;       /* ranks */
    ts_stop stop;
    double deadline; /* of the work, and then of draining */
} coordinator;

static void note_signal(int number) {
    (void)number;
    atomic_store(&signalled, true);
}

void ts_catch_stop_signals(void) {
    struct sigaction action = {.sa_handler = note_signal, .sa_flags = SA_RESTART};
    sigaction(SIGUSR1, &action, NULL);
    action.sa_flags |= (int)SA_RESETHAND;
    sigaction(SIGINT, &action, NULL);
    sigaction(SIGTERM, &action, NULL);
}

static void deliver(const coordinator *c, int rank, ts_buffer *message) {
    if (rank == 0) {
        ts_job_threads_give(c->threads, message);
    } else {
        ts_comm_send(rank, message);
    }
}

static void tell_all(const coordinator *c, ts_message_kind kind) {
    for (int rank = 0; rank < ts_comm().size; rank++) {
        ts_buffer message = ts_message_make(kind, 0, NULL, 0);
        deliver(c, rank, &message);
    }
}

static void start_draining(coordinator *c, ts_stop why) {
    if (c->stop == TS_RUNNING) {
        c->stop = why;
        c->deadline = ts_now() + DRAIN_SECONDS;
        tell_all(c, TS_MESSAGE_DRAIN);
    }
}

static bool *working_flag(const coordinator *c, ts_job_id job) {
    return &c->working[(size_t)job.rank * TS_MAX_JOBS + (size_t)job.number];
}

static bool pulse_is_due(double *last) {
    double now = ts_now();
    bool due = now - *last >= PULSE_SECONDS;
    *last = due ? now : *last;
    return due;
}

static void note_pulse(const coordinator *c, int rank) {
    if (c->work->pulse) {
        c->work->pulse(c->work->context, rank);
    }
}

static bool read_code(const coordinator *c, const char *bytes, size_t size, ts_error *error) {
    ts_arena arena = {0};
    ts_code_list code = {0};
    ts_code_unpack(bytes, size, &code, &arena);
    bool fine = c->work->receive_code(c->work->context, &code, error);
    ts_arena_free(&arena);
    return fine;
}

static bool read_message(coordinator *c, int rank, const ts_buffer *message, ts_error *error) {
    const ts_message *head = TS_ITEMS(message, ts_message);
    char *body = message->data + sizeof *head;
    ts_job_id job = {rank, head->job};
    if (head->kind == TS_MESSAGE_REPORT) {
        return c->work->receive(c->work->context, job, body, message->size - sizeof *head, error);
    }
    if (head->kind == TS_MESSAGE_CODE) {
        return read_code(c, body, message->size - sizeof *head, error);
    }
    if (head->kind == TS_MESSAGE_FAILED) {
        memcpy(error, body, sizeof *error);
        return rank == 0 ? false : ts_fail_in(error, "rank %d", rank);
    }
    if (head->kind == TS_MESSAGE_SIGNALLED) {
        start_draining(c, TS_SIGNALLED);
    } else if (head->kind == TS_MESSAGE_PULSE) {
        note_pulse(c, rank);
    } else if (head->kind == TS_MESSAGE_IDLE) {
        c->busy -= *working_flag(c, job);
        *working_flag(c, job) = false;
        *TS_PUSH(&c->idle, ts_job_id) = job;
    }
    return true;
}

static bool read_burst(coordinator *c, ts_buffer *message, ts_error *error) {
    double patience = ts_comm().size > 1 ? POLL_SECONDS : TICK_SECONDS;
    for (int count = 0; count < LONGEST_BURST; count++) {
        int rank = 0;
        if (!ts_job_threads_take(c->threads, 0, message) && !ts_comm_poll(&rank, message) &&
            !ts_job_threads_take(c->threads, count == 0 ? patience : 0, message)) {
            break;
        }
        if (!read_message(c, rank, message, error)) {
            return false;
        }
    }
    return true;
}

static void employ_idle(coordinator *c) {
    ts_job_id *idle = TS_ITEMS(&c->idle, ts_job_id);
    size_t kept = 0;
    for (int64_t i = 0; i < TS_LENGTH(&c->idle, ts_job_id); i++) {
        ts_buffer message = ts_message_make(TS_MESSAGE_ITEM, idle[i].number, NULL, 0);
        if (c->work->assign(c->work->context, idle[i], &message)) {
            c->busy++;
            *working_flag(c, idle[i]) = true;
            deliver(c, idle[i].rank, &message);
        } else {
            idle[kept++] = idle[i];
            ts_buffer_free(&message);
        }
    }
    c->idle.size = kept * sizeof *idle;
}

static bool coordinate(coordinator *c, ts_error *error) {
    ts_buffer message = {0};
    bool complete = false;
    bool fine = true;
    double pulsed = ts_now();
    while (fine && !complete &&
           (c->stop == TS_RUNNING || (c->busy > 0 && ts_now() < c->deadline))) {
        fine = read_burst(c, &message, error);
        if (pulse_is_due(&pulsed)) {
            note_pulse(c, 0);
        }
        if (atomic_load(&signalled)) {
            start_draining(c, TS_SIGNALLED);
        } else if (c->deadline > 0 && ts_now() > c->deadline) {
            start_draining(c, TS_OUT_OF_TIME);
        }
        if (fine && c->stop == TS_RUNNING) {
            employ_idle(c);
        }
        fine = fine && c->work->tick(c->work->context, &complete, error);
    }
    c->stop = complete ? TS_COMPLETE : c->stop;
    ts_buffer_free(&message);
    return fine;
}

/* Late reports are dropped, but must be received, or their senders could not leave. */
static void await_farewells(coordinator *c) {
    ts_buffer message = {0};
    double deadline = ts_now() + FAREWELL_SECONDS;
    while (c->gone < ts_comm().size - 1 && ts_now() < deadline) {
        int rank;
        if (ts_comm_poll(&rank, &message)) {
            c->gone += TS_ITEMS(&message, ts_message)->kind == TS_MESSAGE_GONE;
        } else {
            ts_sleep(POLL_SECONDS);
        }
    }
    if (c->gone < ts_comm().size - 1) {
        ts_comm_give_up();
    }
    ts_buffer_free(&message);
}

static bool lead(const ts_dispatch_work *work, ts_job_threads *threads, double seconds,
                 ts_arena *arena, ts_error *error) {
    coordinator c = {.work = work,
                     .threads = threads,
                     .working = TS_ZEROS(arena, bool, ((int64_t)ts_comm().size * TS_MAX_JOBS)),
                     .deadline = seconds > 0 ? ts_now() + seconds : 0};
    bool fine = coordinate(&c, error);
    tell_all(&c, TS_MESSAGE_HALT);
    fine = fine && work->finish(work->context, c.stop, error);
    await_farewells(&c);
    ts_buffer_free(&c.idle);
    return fine;
}

static void send_bare(ts_message_kind kind) {
    ts_buffer message = ts_message_make(kind, 0, NULL, 0);
    ts_comm_send(0, &message);
}

static void relay(ts_job_threads *threads) {
    ts_buffer message = {0};
    bool told = false;
    double pulsed = ts_now();
    for (bool halted = false; !halted;) {
        int rank;
        if (ts_comm_poll(&rank, &message)) {
            halted = TS_ITEMS(&message, ts_message)->kind == TS_MESSAGE_HALT;
            ts_job_threads_give(threads, &message);
        } else if (ts_job_threads_take(threads, POLL_SECONDS, &message)) {
            ts_comm_send(0, &message);
        }
        if (!halted && pulse_is_due(&pulsed)) {
            send_bare(TS_MESSAGE_PULSE);
        }
        if (!told && atomic_load(&signalled)) {
            send_bare(TS_MESSAGE_SIGNALLED);
            told = true;
        }
    }
}

bool ts_drive(const ts_dispatch_work *work, ts_pool *pool, ts_code_log *code_log, int jobs,
              double seconds, ts_error *error) {
    ts_arena arena = {0};
    ts_job_threads *threads = ts_job_threads_start(work, pool, code_log, jobs, &arena);
    bool fine = true;
    if (ts_comm().rank == 0) {
        fine = lead(work, threads, seconds, &arena, error);
    } else {
        relay(threads);
    }
    ts_job_threads_end(threads);
    if (ts_comm().rank != 0) {
        send_bare(TS_MESSAGE_GONE);
    }
    ts_arena_free(&arena);
    return fine;
}

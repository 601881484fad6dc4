#include "sweep/mpi/job_threads.h"

#include "core/parallel.h"

#include <errno.h>
#include <pthread.h>
#include <signal.h>
#include <time.h>

typedef struct member {
    ts_job job;
    ts_pool pool;
    pthread_t thread;
    pthread_cond_t wake;
    ts_buffer item; /* empty until one comes */
} member;

struct ts_job_threads {
    const ts_dispatch_work *work;
    ts_pool *first_pool;
    int size;
    member *members;
    atomic_bool draining;

    pthread_mutex_t lock; /* guards the inbox, the code log and every member's item */
    ts_code_log *code_log;
    pthread_cond_t posted;
    ts_buffer inbox; /* of ts_buffer */
};

/* Not in the job threads, since the first job's workers are started before there is one. */
static atomic_bool halted;

const atomic_bool *ts_drive_cancel_flag(void) {
    return &halted;
}

ts_buffer ts_message_make(ts_message_kind kind, int job, const void *body, size_t size) {
    ts_buffer message = {0};
    ts_message *head = memset(ts_buffer_grow(&message, sizeof *head + size), 0, sizeof *head);
    head->kind = kind;
    head->job = job;
    if (size > 0) {
        memcpy(head + 1, body, size);
    }
    return message;
}

static void post(ts_job_threads *threads, ts_buffer message) {
    pthread_mutex_lock(&threads->lock);
    *TS_PUSH(&threads->inbox, ts_buffer) = message;
    pthread_cond_signal(&threads->posted);
    pthread_mutex_unlock(&threads->lock);
}

/* Reading and posting are one step, or another job's report could overtake the code that it used.
 */
static void post_new_code(ts_job_threads *threads, int job) {
    pthread_mutex_lock(&threads->lock);
    ts_code_list loaded = ts_code_log_read(threads->code_log);
    if (loaded.count > 0) {
        ts_buffer message = ts_message_make(TS_MESSAGE_CODE, job, NULL, 0);
        ts_code_pack(loaded.items, loaded.count, &message);
        *TS_PUSH(&threads->inbox, ts_buffer) = message;
    }
    pthread_mutex_unlock(&threads->lock);
}

void ts_job_report(ts_job *job, const void *report, size_t size) {
    post_new_code(job->threads, job->number);
    post(job->threads, ts_message_make(TS_MESSAGE_REPORT, job->number, report, size));
}

bool ts_job_should_stop(const ts_job *job) {
    return atomic_load(&job->threads->draining);
}

/* An empty buffer after HALT. */
static ts_buffer await_item(member *m) {
    ts_job_threads *threads = m->job.threads;
    post(threads, ts_message_make(TS_MESSAGE_IDLE, m->job.number, NULL, 0));
    ts_cores_spare(1);
    pthread_mutex_lock(&threads->lock);
    while (m->item.size == 0 && !atomic_load(&halted)) {
        pthread_cond_wait(&m->wake, &threads->lock);
    }
    ts_buffer item = m->item;
    m->item = (ts_buffer){0};
    pthread_mutex_unlock(&threads->lock);
    ts_cores_spare(-1);
    return item;
}

static void *run_job(void *argument) {
    member *m = argument;
    ts_job_threads *threads = m->job.threads;
    ts_error error = {0};
    bool fine = true;
    for (ts_buffer item; fine && (item = await_item(m)).size > 0; ts_buffer_free(&item)) {
        fine =
            threads->work->perform(threads->work->context, &m->job, item.data + sizeof(ts_message),
                                   item.size - sizeof(ts_message), &error);
    }
    if (!fine) {
        post(threads, ts_message_make(TS_MESSAGE_FAILED, m->job.number, &error, sizeof error));
    }
    /* Here, since workers die with the thread that started them. */
    if (threads->work->retire) {
        threads->work->retire(threads->work->context, &m->job);
    }
    ts_pool_close(m->job.pool);
    ts_arena_free(&m->job.arena);
    return NULL;
}

static void start_members(ts_job_threads *threads, int jobs) {
    /* Signals go to the main thread, so that they never cut a job's wait short. */
    sigset_t stops;
    sigset_t before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGUSR1);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    for (int i = 0; i < jobs; i++) {
        member *m = &threads->members[i];
        m->pool.settings = threads->first_pool->settings;
        m->job = (ts_job){threads, i, i == 0 ? threads->first_pool : &m->pool};
        pthread_cond_init(&m->wake, NULL);
        errno = pthread_create(&m->thread, NULL, run_job, m);
        if (errno != 0) {
            ts_error error = {0};
            ts_error_set_errno(&error, TS_SYSTEM, "cannot start job %d; try fewer --jobs", i + 1);
            post(threads, ts_message_make(TS_MESSAGE_FAILED, i, &error, sizeof error));
            break;
        }
        threads->size++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

ts_job_threads *ts_job_threads_start(const ts_dispatch_work *work, ts_pool *pool,
                                     ts_code_log *code_log, int jobs, ts_arena *arena) {
    ts_job_threads *threads = TS_ZEROS(arena, ts_job_threads, 1);
    threads->work = work;
    threads->first_pool = pool;
    threads->code_log = code_log;
    threads->members = TS_ZEROS(arena, member, jobs);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&threads->posted, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&threads->lock, NULL);
    start_members(threads, jobs);
    return threads;
}

bool ts_job_threads_take(ts_job_threads *threads, double seconds, ts_buffer *message) {
    pthread_mutex_lock(&threads->lock);
    if (threads->inbox.size == 0 && seconds > 0) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += (long)(seconds * 1e9);
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&threads->posted, &threads->lock, &until);
    }
    bool taken = threads->inbox.size > 0;
    if (taken) {
        ts_buffer_free(message);
        *message = *TS_ITEMS(&threads->inbox, ts_buffer);
        threads->inbox.size -= sizeof(ts_buffer);
        memmove(threads->inbox.data, threads->inbox.data + sizeof(ts_buffer), threads->inbox.size);
    }
    pthread_mutex_unlock(&threads->lock);
    return taken;
}

void ts_job_threads_give(ts_job_threads *threads, ts_buffer *message) {
    ts_message head = *TS_ITEMS(message, ts_message);
    pthread_mutex_lock(&threads->lock);
    if (head.kind == TS_MESSAGE_ITEM) {
        threads->members[head.job].item = *message;
        *message = (ts_buffer){0};
        pthread_cond_signal(&threads->members[head.job].wake);
    } else {
        atomic_store(&threads->draining, true);
        atomic_store(&halted, head.kind == TS_MESSAGE_HALT);
    }
    for (int i = 0; head.kind == TS_MESSAGE_HALT && i < threads->size; i++) {
        pthread_cond_signal(&threads->members[i].wake);
    }
    pthread_mutex_unlock(&threads->lock);
    ts_buffer_free(message);
}

void ts_job_threads_end(ts_job_threads *threads) {
    for (int i = 0; i < threads->size; i++) {
        pthread_join(threads->members[i].thread, NULL);
        pthread_cond_destroy(&threads->members[i].wake);
        ts_buffer_free(&threads->members[i].item);
    }
    ts_buffer message = {0};
    while (ts_job_threads_take(threads, 0, &message)) {
    }
    ts_buffer_free(&message);
    ts_buffer_free(&threads->inbox);
    pthread_cond_destroy(&threads->posted);
    pthread_mutex_destroy(&threads->lock);
    atomic_store(&halted, false);
}

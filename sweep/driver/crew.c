#include "sweep/driver/crew.h"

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

struct ts_crew {
    const ts_work *work;
    ts_pool *first_pool;
    int size;
    member *members;
    atomic_bool draining;

    pthread_mutex_t lock; /* guards the inbox, the code log and every member's item */
    ts_code_log *code_log;
    pthread_cond_t posted;
    ts_buffer inbox; /* of ts_buffer */
};

/* Not in the crew, since the first job's workers are started before there is one. */
static atomic_bool halted;

const atomic_bool *ts_drive_cancel_flag(void) {
    return &halted;
}

ts_buffer ts_letter_make(ts_letter_kind kind, int job, const void *body, size_t size) {
    ts_buffer letter = {0};
    ts_letter *head = memset(ts_buffer_grow(&letter, sizeof *head + size), 0, sizeof *head);
    head->kind = kind;
    head->job = job;
    if (size > 0) {
        memcpy(head + 1, body, size);
    }
    return letter;
}

static void post(ts_crew *crew, ts_buffer letter) {
    pthread_mutex_lock(&crew->lock);
    *TS_PUSH(&crew->inbox, ts_buffer) = letter;
    pthread_cond_signal(&crew->posted);
    pthread_mutex_unlock(&crew->lock);
}

/* Reading and posting are one step, or another job's report could overtake the code that it used.
 */
static void post_new_code(ts_crew *crew, int job) {
    pthread_mutex_lock(&crew->lock);
    ts_code_list loaded = ts_code_log_read(crew->code_log);
    if (loaded.count > 0) {
        ts_buffer letter = ts_letter_make(TS_LETTER_CODE, job, NULL, 0);
        ts_code_pack(loaded.items, loaded.count, &letter);
        *TS_PUSH(&crew->inbox, ts_buffer) = letter;
    }
    pthread_mutex_unlock(&crew->lock);
}

void ts_job_report(ts_job *job, const void *report, size_t size) {
    post_new_code(job->crew, job->number);
    post(job->crew, ts_letter_make(TS_LETTER_REPORT, job->number, report, size));
}

bool ts_job_should_stop(const ts_job *job) {
    return atomic_load(&job->crew->draining);
}

/* An empty buffer after HALT. */
static ts_buffer await_item(member *m) {
    ts_crew *crew = m->job.crew;
    post(crew, ts_letter_make(TS_LETTER_IDLE, m->job.number, NULL, 0));
    ts_cores_spare(1);
    pthread_mutex_lock(&crew->lock);
    while (m->item.size == 0 && !atomic_load(&halted)) {
        pthread_cond_wait(&m->wake, &crew->lock);
    }
    ts_buffer item = m->item;
    m->item = (ts_buffer){0};
    pthread_mutex_unlock(&crew->lock);
    ts_cores_spare(-1);
    return item;
}

static void *run_job(void *argument) {
    member *m = argument;
    ts_crew *crew = m->job.crew;
    ts_error error = {0};
    bool fine = true;
    for (ts_buffer item; fine && (item = await_item(m)).size > 0; ts_buffer_free(&item)) {
        fine = crew->work->perform(crew->work->context, &m->job, item.data + sizeof(ts_letter),
                                   item.size - sizeof(ts_letter), &error);
    }
    if (!fine) {
        post(crew, ts_letter_make(TS_LETTER_FAILED, m->job.number, &error, sizeof error));
    }
    /* Here, since workers die with the thread that started them. */
    ts_pool_close(m->job.pool);
    ts_arena_free(&m->job.arena);
    return NULL;
}

static void start_members(ts_crew *crew, int jobs) {
    /* Signals go to the main thread, so that they never cut a job's wait short. */
    sigset_t stops;
    sigset_t before;
    sigemptyset(&stops);
    sigaddset(&stops, SIGUSR1);
    sigaddset(&stops, SIGINT);
    sigaddset(&stops, SIGTERM);
    pthread_sigmask(SIG_BLOCK, &stops, &before);
    for (int i = 0; i < jobs; i++) {
        member *m = &crew->members[i];
        m->pool.settings = crew->first_pool->settings;
        m->job = (ts_job){crew, i, i == 0 ? crew->first_pool : &m->pool};
        pthread_cond_init(&m->wake, NULL);
        errno = pthread_create(&m->thread, NULL, run_job, m);
        if (errno != 0) {
            ts_error error = {0};
            ts_error_set_errno(&error, TS_SYSTEM, "cannot start job %d; try fewer --jobs", i + 1);
            post(crew, ts_letter_make(TS_LETTER_FAILED, i, &error, sizeof error));
            break;
        }
        crew->size++;
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
}

ts_crew *ts_crew_start(const ts_work *work, ts_pool *pool, ts_code_log *code_log, int jobs,
                       ts_arena *arena) {
    ts_crew *crew = TS_ZEROS(arena, ts_crew, 1);
    crew->work = work;
    crew->first_pool = pool;
    crew->code_log = code_log;
    crew->members = TS_ZEROS(arena, member, jobs);
    pthread_condattr_t monotonic;
    pthread_condattr_init(&monotonic);
    pthread_condattr_setclock(&monotonic, CLOCK_MONOTONIC);
    pthread_cond_init(&crew->posted, &monotonic);
    pthread_condattr_destroy(&monotonic);
    pthread_mutex_init(&crew->lock, NULL);
    start_members(crew, jobs);
    return crew;
}

bool ts_crew_take(ts_crew *crew, double seconds, ts_buffer *letter) {
    pthread_mutex_lock(&crew->lock);
    if (crew->inbox.size == 0 && seconds > 0) {
        struct timespec until;
        clock_gettime(CLOCK_MONOTONIC, &until);
        until.tv_nsec += (long)(seconds * 1e9);
        until.tv_sec += until.tv_nsec / 1000000000;
        until.tv_nsec %= 1000000000;
        pthread_cond_timedwait(&crew->posted, &crew->lock, &until);
    }
    bool taken = crew->inbox.size > 0;
    if (taken) {
        ts_buffer_free(letter);
        *letter = *TS_ITEMS(&crew->inbox, ts_buffer);
        crew->inbox.size -= sizeof(ts_buffer);
        memmove(crew->inbox.data, crew->inbox.data + sizeof(ts_buffer), crew->inbox.size);
    }
    pthread_mutex_unlock(&crew->lock);
    return taken;
}

void ts_crew_give(ts_crew *crew, ts_buffer *letter) {
    ts_letter head = *TS_ITEMS(letter, ts_letter);
    pthread_mutex_lock(&crew->lock);
    if (head.kind == TS_LETTER_ITEM) {
        crew->members[head.job].item = *letter;
        *letter = (ts_buffer){0};
        pthread_cond_signal(&crew->members[head.job].wake);
    } else {
        atomic_store(&crew->draining, true);
        atomic_store(&halted, head.kind == TS_LETTER_HALT);
    }
    for (int i = 0; head.kind == TS_LETTER_HALT && i < crew->size; i++) {
        pthread_cond_signal(&crew->members[i].wake);
    }
    pthread_mutex_unlock(&crew->lock);
    ts_buffer_free(letter);
}

void ts_crew_end(ts_crew *crew) {
    for (int i = 0; i < crew->size; i++) {
        pthread_join(crew->members[i].thread, NULL);
        pthread_cond_destroy(&crew->members[i].wake);
        ts_buffer_free(&crew->members[i].item);
    }
    ts_buffer letter = {0};
    while (ts_crew_take(crew, 0, &letter)) {
    }
    ts_buffer_free(&letter);
    ts_buffer_free(&crew->inbox);
    pthread_cond_destroy(&crew->posted);
    pthread_mutex_destroy(&crew->lock);
    atomic_store(&halted, false);
}

#include "kernels/worker/reserved.h"

#include "kernels/worker/protocol.h"

#include <errno.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <unistd.h>

enum {
    SMALLEST_RESERVE = 64 << 20,
    /* Past this many in a call, a stray access crashes, as it would in any other program. */
    MOST_TOUCHED_PAGES = 8192
};

/* A sixteenth of a process's address space on x86-64. It costs no memory. */
#define LARGEST_RESERVE ((size_t)1 << 43)

static struct {
    bool was_tried;
    char *start;
    size_t size, used, page;
    struct sigaction earlier;
    atomic_bool was_passed_on;
    bool was_written;
    atomic_flag busy; /* over the two fields below, since a signal handler cannot take a mutex */
    int touched_count;
    char *touched[MOST_TOUCHED_PAGES];
} the = {.busy = ATOMIC_FLAG_INIT};

/* Under `ulimit -v`, most of the address space is left to the kernel. */
static size_t largest_allowed(void) {
    struct rlimit limit = {RLIM_INFINITY};
    getrlimit(RLIMIT_AS, &limit);
    size_t size = LARGEST_RESERVE;
    while (size > limit.rlim_cur / 8) {
        size /= 2;
    }
    return size;
}

static void reserve(void) {
    the.was_tried = true;
    the.page = (size_t)sysconf(_SC_PAGESIZE);
    for (size_t size = largest_allowed(); !the.start && size >= SMALLEST_RESERVE; size /= 2) {
        char *start = mmap(NULL, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        if (start != MAP_FAILED) {
            the.start = start;
            the.size = size;
            /* An offset that has wrapped around points far below its tensor. */
            the.used = size / 64;
        }
    }
}

char *ts_reserved_range(size_t size) {
    if (!the.was_tried) {
        reserve();
    }
    /* The odd pages keep a leap by a power of two from landing in the next range. */
    size_t gap = ts_align_up(the.size >> 16, the.page) + 37 * the.page;
    size_t room = the.size - the.used;
    if (size > room || gap > room - size) {
        return NULL;
    }
    char *range = the.start + the.used;
    the.used += size + gap;
    return range;
}

bool ts_is_reserved(const void *address) {
    return (uintptr_t)address - (uintptr_t)the.start < the.size;
}

void ts_reserved_close(char *start, size_t size) {
    (void)mmap(start, size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0);
}

static void lock_pages(void) {
    while (atomic_flag_test_and_set(&the.busy)) {
    }
}

/* Checks the pages that were touched in this part of the reserve, and closes them again. */
static void settle_pages(const char *start, size_t size) {
    lock_pages();
    int kept = 0;
    for (int i = 0; i < the.touched_count; i++) {
        char *page = the.touched[i];
        if (page < start || page >= start + size) {
            the.touched[kept++] = page;
            continue;
        }
        the.was_written |=
            (uint8_t)page[0] != TS_POISON || memcmp(page, page + 1, the.page - 1) != 0;
        ts_reserved_close(page, the.page);
    }
    the.touched_count = kept;
    atomic_flag_clear(&the.busy);
}

bool ts_reserved_open(char *start, size_t size, int fd, size_t offset) {
    settle_pages(start, size);
    if (fd < 0) {
        return mprotect(start, size, PROT_READ | PROT_WRITE) == 0;
    }
    /* Populated now, or the page faults would count as the kernel's time. */
    return mmap(start, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED | MAP_POPULATE, fd,
                (off_t)offset) != MAP_FAILED;
}

bool ts_reserved_was_written(void) {
    settle_pages(the.start, the.size);
    bool was_written = the.was_written;
    the.was_written = false;
    return was_written;
}

/* Another thread may have met the same page, and opened it first. */
static bool open_touched(char *page) {
    lock_pages();
    bool is_open = false;
    for (int i = 0; !is_open && i < the.touched_count; i++) {
        is_open = the.touched[i] == page;
    }
    if (!is_open && the.touched_count < MOST_TOUCHED_PAGES &&
        mprotect(page, the.page, PROT_READ | PROT_WRITE) == 0) {
        the.touched[the.touched_count++] = memset(page, TS_POISON, the.page);
        is_open = true;
    }
    atomic_flag_clear(&the.busy);
    return is_open;
}

/* A fault happens again when its handler returns, but a signal that was sent does not. The earlier
 * handler may hand either back, so the second time it ends the process. */
static void pass_on(const siginfo_t *info) {
    if (atomic_exchange(&the.was_passed_on, true)) {
        signal(SIGSEGV, SIG_DFL);
    } else {
        sigaction(SIGSEGV, &the.earlier, NULL);
    }
    if (info->si_code <= 0) {
        raise(SIGSEGV);
    }
}

static void on_fault(int number, siginfo_t *info, void *context) {
    (void)number, (void)context;
    int saved_errno = errno;
    char *address = info->si_addr;
    if (info->si_code <= 0 || !ts_is_reserved(address) ||
        !open_touched(address - (uintptr_t)address % the.page)) {
        pass_on(info);
    }
    errno = saved_errno;
}

void ts_reserved_watch(void) {
    struct sigaction ours = {.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO | SA_ONSTACK};
    struct sigaction found;
    if (sigaction(SIGSEGV, &ours, &found) == 0 && found.sa_sigaction != on_fault) {
        the.earlier = found;
    }
    atomic_store(&the.was_passed_on, false);
}

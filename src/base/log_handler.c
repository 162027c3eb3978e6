#include "base/log_handler.h"

#include <errno.h>
#include <pgm/messages.h>
#include <pthread.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MOST_QUEUED = 4096, TURN_WAIT_MS = 100, SETTLE_WAIT_MS = 1000 };

typedef struct log_line {
    struct log_line *next;
    int level;
    char text[];
} log_line;

typedef struct line_queue {
    log_line *first;
    log_line *last;
    unsigned count;
    unsigned dropped;
} line_queue;

/* Held while the handler runs, so that a program may free its closure once it has replaced it. */
static pthread_mutex_t handler_lock = PTHREAD_MUTEX_INITIALIZER;
static _Atomic(pgm_log_func_t) current_handler;
static void *current_closure;

static pthread_mutex_t queue_lock = PTHREAD_MUTEX_INITIALIZER;
static line_queue queued;
static atomic_bool has_thread;

static _Thread_local struct {
    pgm_log_route route;
    bool is_in_handler;
    line_queue held;
} own;

static void push(line_queue *queue, int level, const char *text)
{
    const size_t size = strlen(text) + 1;
    log_line *line = queue->count < MOST_QUEUED ? malloc(sizeof *line + size) : NULL;
    if (!line) {
        queue->dropped++;
        return;
    }
    *line = (log_line){ .level = level };
    memcpy(line->text, text, size);
    *(queue->count++ > 0 ? &queue->last->next : &queue->first) = line;
    queue->last = line;
}

/* Empties the queue. */
static void for_each_line(line_queue *queue, void (*take)(int level, const char *text))
{
    const line_queue lines = *queue;
    *queue = (line_queue){ 0 };
    for (log_line *line = lines.first, *next; line; line = next) {
        next = line->next;
        take(line->level, line->text);
        free(line);
    }
    if (lines.dropped > 0) {
        char text[80];
        (void)snprintf(text, sizeof text,
                       "Warn: %u lines came faster than the log handler took them", lines.dropped);
        take(PGM_LOG_LEVEL_WARNING, text);
    }
}

static void call_handler_and_unlock(int level, const char *text)
{
    const pgm_log_func_t handler = current_handler;
    own.is_in_handler = true;
    if (handler)
        handler(level, text, current_closure);
    own.is_in_handler = false;
    pthread_mutex_unlock(&handler_lock);
}

static void call_in_turn(int level, const char *text)
{
    pthread_mutex_lock(&handler_lock);
    call_handler_and_unlock(level, text);
}

static void *empty_queue(void *unused)
{
    for (;;) {
        pthread_mutex_lock(&queue_lock);
        line_queue lines = queued;
        queued = (line_queue){ 0 };
        const bool has_lines = lines.count > 0 || lines.dropped > 0;
        has_thread = has_lines;
        pthread_mutex_unlock(&queue_lock);
        if (!has_lines)
            return unused;
        for_each_line(&lines, call_in_turn);
    }
}

/* Signals are the program's, and a real-time priority is not for its handler. */
static bool start_thread(void)
{
    pthread_t thread;
    pthread_attr_t attributes;
    sigset_t all;
    sigset_t before;
    pthread_attr_init(&attributes);
    pthread_attr_setdetachstate(&attributes, PTHREAD_CREATE_DETACHED);
    pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    int result = pthread_create(&thread, &attributes, empty_queue, NULL);
    if (result == EPERM) { /* under SCHED_IDLE, the normal policy is a privilege */
        pthread_attr_setinheritsched(&attributes, PTHREAD_INHERIT_SCHED);
        result = pthread_create(&thread, &attributes, empty_queue, NULL);
    }
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result == 0;
}

/* If no thread can start, the next line tries again. */
static void call_by_thread(int level, const char *text)
{
    pthread_mutex_lock(&queue_lock);
    push(&queued, level, text);
    if (!has_thread)
        has_thread = start_thread();
    pthread_mutex_unlock(&queue_lock);
}

static void sleep_a_millisecond(void)
{
    nanosleep(&(struct timespec){ .tv_nsec = 1000000 }, NULL);
}

/* The handler may be running elsewhere, and waiting for a mutex that this thread holds. */
static void call_here(int level, const char *text)
{
    for (int waited = 0; pthread_mutex_trylock(&handler_lock) != 0; waited++) {
        if (waited == TURN_WAIT_MS) {
            call_by_thread(level, text);
            return;
        }
        sleep_a_millisecond();
    }
    call_handler_and_unlock(level, text);
}

bool pgm_log_hand_over(int level, const char *line, bool is_about_call)
{
    if (own.is_in_handler)
        return true;
    if (!current_handler)
        return false;
    if (own.route == PGM_LOG_AT_ONCE)
        call_here(level, line);
    else if (own.route == PGM_LOG_AFTER_UNLOCK || is_about_call)
        push(&own.held, level, line);
    else
        call_by_thread(level, line);
    return true;
}

void pgm_log_hold(pgm_log_route route)
{
    own.route = route;
}

void pgm_log_release(void)
{
    own.route = PGM_LOG_AT_ONCE;
    if (own.held.count == 0)
        return;
    const int reason = errno;
    for_each_line(&own.held, call_here);
    errno = reason;
}

void pgm_log_settle(void)
{
    for (int waited = 0; has_thread && !own.is_in_handler && waited < SETTLE_WAIT_MS; waited++)
        sleep_a_millisecond();
}

/* Another thread of the parent may have been logging at the time of the fork. */
static void reset_in_child(void)
{
    pthread_mutex_init(&handler_lock, NULL);
    pthread_mutex_init(&queue_lock, NULL);
    queued = (line_queue){ 0 };
    has_thread = false;
}

static void watch_for_fork(void)
{
    pthread_atfork(NULL, NULL, reset_in_child);
}

pgm_log_func_t pgm_log_set_handler(pgm_log_func_t handler, void *closure)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_for_fork);
    pgm_log_settle();
    if (!own.is_in_handler)
        pthread_mutex_lock(&handler_lock);
    current_closure = closure;
    const pgm_log_func_t previous = atomic_exchange(&current_handler, handler);
    if (!own.is_in_handler)
        pthread_mutex_unlock(&handler_lock);
    return previous;
}

/* Blocking. A task is a coroutine that hands control back to the event loop; a call that blocks
 * outside any task runs the event loop itself. */
#undef _FORTIFY_SOURCE /* which takes a jump to another stack for corruption */
#include "world/internal.h"

#include <setjmp.h>
#include <sys/mman.h>
#include <ucontext.h>

#if defined(__has_feature)
#if __has_feature(address_sanitizer)
#define HAS_ASAN 1
#elif __has_feature(thread_sanitizer)
#define HAS_TSAN 1
#endif
#endif
#if defined(__SANITIZE_ADDRESS__) || defined(HAS_ASAN)
#include <sanitizer/asan_interface.h>
#define START_SWITCH __sanitizer_start_switch_fiber
#define FINISH_SWITCH __sanitizer_finish_switch_fiber
#define UNPOISON __asan_unpoison_memory_region
#else
#define START_SWITCH(fake, bottom, size) ((void)(fake))
#define FINISH_SWITCH(fake, bottom, size) ((void)(fake))
#define UNPOISON(bottom, size) ((void)0)
#endif

/* swapcontext() makes a system call, which would be a third of a run, so a jump takes its place.
 * The sanitizers cannot follow a jump to another stack. */
#if defined(__SANITIZE_ADDRESS__) || defined(__SANITIZE_THREAD__) || defined(HAS_ASAN) || \
    defined(HAS_TSAN)
enum { MAY_JUMP = false };
#else
enum { MAY_JUMP = true };
#endif

typedef struct place {
    ucontext_t context;
    sigjmp_buf mark;
    bool is_marked;
} place;

static void switch_place(place *from, place *to)
{
    if (!MAY_JUMP) {
        swapcontext(&from->context, &to->context);
    } else if (sigsetjmp(from->mark, false) == 0) {
        from->is_marked = true;
        if (to->is_marked)
            siglongjmp(to->mark, 1);
        swapcontext(&from->context, &to->context);
    }
}

enum { STACK_SIZE = 256 << 10, GUARD_SIZE = 32 << 10, BLOCKS_AFTER_END = 100000 };

/* Outside a task, nobody else would notice a call that never returns. */
#define LONGEST_BLOCK (SIM_SECOND * 24 * 3600)

struct sim_task {
    sim_watch watch;
    sim_world *world;
    sim_host *host; /* NULL for a call that blocks outside any task */
    uint64_t deadline;
    bool is_blocked;
    void (*program)(void *data);
    void *data;
    uint8_t *stack; /* NULL once it has returned */
    bool has_returned;
    place own;
    place caller;
    const void *caller_stack;
    size_t caller_stack_size;
};

static void enter_task(void)
{
    sim_task *task = ((sim_world *)pgm_current_world())->current_task;
    FINISH_SWITCH(NULL, &task->caller_stack, &task->caller_stack_size);
    task->program(task->data);
    task->has_returned = true;
    START_SWITCH(NULL, task->caller_stack, task->caller_stack_size);
    switch_place(&task->own, &task->caller);
}

static void resume(sim_task *task)
{
    sim_task *outer = task->world->current_task;
    void *fake_stack = NULL;
    task->world->current_task = task;
    START_SWITCH(&fake_stack, task->stack, STACK_SIZE);
    switch_place(&task->caller, &task->own);
    FINISH_SWITCH(fake_stack, NULL, NULL);
    task->world->current_task = outer;
    if (task->has_returned) {
        UNPOISON(task->stack, STACK_SIZE);
        munmap(task->stack, STACK_SIZE);
        task->stack = NULL;
    }
}

static void suspend(sim_task *task)
{
    void *fake_stack = NULL;
    START_SWITCH(&fake_stack, task->caller_stack, task->caller_stack_size);
    switch_place(&task->own, &task->caller);
    FINISH_SWITCH(fake_stack, &task->caller_stack, &task->caller_stack_size);
}

static void on_wake(void *data)
{
    sim_task *task = data;
    const sim_socket *socket = task->watch.socket;
    const sim_host *host = socket ? socket->host : task->host;
    const uint64_t now = task->world->now;
    if (host && host->frozen_until > now) {
        sim_alarm_set(&task->watch.wake, host->frozen_until);
    } else if (socket && now < task->deadline &&
               !(sim_socket_ready(socket) & task->watch.descriptors)) {
        /* Another thread took what there was. As poll() does, sleep on. */
        sim_alarm_set(&task->watch.wake, task->deadline);
    } else {
        task->is_blocked = false;
        if (task->stack)
            resume(task);
    }
}

static sim_task *new_task(sim_world *world, sim_host *host)
{
    sim_task *task = g_new0(sim_task, 1);
    task->world = world;
    task->host = host;
    sim_alarm_init(&task->watch.wake, world, on_wake, task);
    g_ptr_array_add(world->tasks, task);
    return task;
}

void sim_spawn(sim_host *host, void (*program)(void *data), void *data)
{
    uint8_t *stack = mmap(NULL, STACK_SIZE, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS | MAP_STACK | MAP_NORESERVE, -1, 0);
    if (stack == MAP_FAILED) {
        sim_fail(host->world, "no memory for another blocking program");
        return;
    }
    mprotect(stack, GUARD_SIZE, PROT_NONE);
    sim_task *task = new_task(host->world, host);
    task->program = program;
    task->data = data;
    task->stack = stack;
    getcontext(&task->own.context);
    task->own.context.uc_stack.ss_sp = stack;
    task->own.context.uc_stack.ss_size = STACK_SIZE;
    makecontext(&task->own.context, enter_task, 0);
    /* Else ASan wipes its record of the whole stack at each switch, which doubles a run. */
    task->own.context.uc_stack = (stack_t){ 0 };
    sim_alarm_set(&task->watch.wake, host->world->now);
}

static sim_task *spare_waiter(sim_world *world)
{
    for (unsigned i = 0; i < world->tasks->len; i++) {
        sim_task *task = world->tasks->pdata[i];
        if (!task->program && !task->is_blocked && !task->watch.socket)
            return task;
    }
    return new_task(world, NULL);
}

void sim_block(sim_world *world, sim_socket *socket, unsigned descriptors, uint64_t deadline)
{
    if (sim_is_over(world)) {
        if (++world->clock_reads > BLOCKS_AFTER_END && socket)
            g_error("a call goes on blocking after: %s",
                    world->failure ? world->failure : "the end");
        return;
    }
    sim_task *task = world->current_task ? world->current_task : spare_waiter(world);
    task->is_blocked = true;
    task->deadline = MAX(deadline, world->now + 1);
    sim_alarm_set(&task->watch.wake, task->deadline);
    if (socket)
        sim_watch_attach(&task->watch, socket, descriptors);
    if (task->stack) {
        suspend(task);
    } else {
        const uint64_t limit = deadline == PGM_NEVER ? world->now + LONGEST_BLOCK : PGM_NEVER;
        while (task->is_blocked && sim_step(world, limit)) {
        }
        if (task->is_blocked)
            sim_fail(world, "a call blocks for ever");
    }
    task->is_blocked = false;
    sim_watch_detach(&task->watch);
}

bool sim_sleep(sim_world *world, uint64_t duration)
{
    sim_block(world, NULL, 0, sim_deadline(world, duration));
    return !sim_is_over(world);
}

bool sim_poll(sim_world *world, pgm_sock_t *sock, unsigned descriptors, uint64_t deadline)
{
    if (sim_is_over(world))
        return false;
    sim_socket *socket = sim_socket_of(world, sock);
    sim_block(world, socket, descriptors, deadline);
    if (world->now < deadline)
        sim_socket_count_wake(socket);
    return !sim_is_over(world);
}

void sim_end_tasks(sim_world *world)
{
    for (unsigned i = 0; i < world->tasks->len; i++) {
        sim_task *task = world->tasks->pdata[i];
        world->clock_reads = 0;
        if (task->stack)
            resume(task);
    }
}

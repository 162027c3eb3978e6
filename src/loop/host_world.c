/* Sockets on this host: the kernel's transport, and a service thread for each that wants one. */
#include "api/libpgm/addrinfo.h"
#include "engine/sock.h"
#include "loop/socket_source.h"

#include <errno.h>
#include <linux/capability.h>
#include <sched.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/syscall.h>
#include <unistd.h>

typedef struct service {
    pthread_t thread;
    GMainLoop *loop;
    GSource *source;
} service;

/* Capabilities belong to a thread, so the program cannot drop these for this one. Those that change
 * the user stay: libc aborts if setuid() works in one thread and fails in another. */
static void drop_capabilities(void)
{
    struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
    struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3];
    if (syscall(SYS_capget, &header, sets) != 0)
        return;
    const uint32_t kept = CAP_TO_MASK(CAP_SETUID) | CAP_TO_MASK(CAP_SETGID);
    struct __user_cap_data_struct fewer[_LINUX_CAPABILITY_U32S_3] = {
        { .effective = sets[0].effective & kept, .permitted = sets[0].permitted & kept }
    };
    (void)syscall(SYS_capset, &header, fewer);
}

static void *run_service(void *loop)
{
    drop_capabilities();
    pthread_setname_np(pthread_self(), "pgmcast");
    g_main_loop_run(loop);
    return NULL;
}

static gboolean quit_service(gpointer loop)
{
    g_main_loop_quit(loop);
    return G_SOURCE_REMOVE;
}

static void free_service(service *service)
{
    g_source_destroy(service->source);
    g_source_unref(service->source);
    g_main_loop_unref(service->loop);
    free(service);
}

/* Returns an errno. */
static int start_thread(service *service, const pgm_config *config)
{
    pthread_attr_t attributes;
    pthread_attr_init(&attributes);
    if (config->cpu >= 0) {
        cpu_set_t cpus;
        CPU_ZERO(&cpus);
        CPU_SET((size_t)config->cpu, &cpus);
        pthread_attr_setaffinity_np(&attributes, sizeof cpus, &cpus);
    }
    if (config->priority > 0) {
        const struct sched_param priority = { .sched_priority = (int)config->priority };
        pthread_attr_setinheritsched(&attributes, PTHREAD_EXPLICIT_SCHED);
        pthread_attr_setschedpolicy(&attributes, SCHED_FIFO);
        pthread_attr_setschedparam(&attributes, &priority);
    }
    /* Signals are the program's. */
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int result = pthread_create(&service->thread, &attributes, run_service, service->loop);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    pthread_attr_destroy(&attributes);
    return result;
}

static void *fail_to_start(const pgm_config *config, int reason, pgm_error_t **error)
{
    const int code = pgm_error_from_errno(reason);
    if (reason == EPERM && config->priority > 0)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code,
                      "priority=%u needs CAP_SYS_NICE or a real-time limit (ulimit -r) that high",
                      config->priority);
    else if (reason == EINVAL && config->cpu >= 0)
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code,
                      "cpu=%d is not a processor that this process may use", config->cpu);
    else
        pgm_set_error(error, PGM_ERROR_DOMAIN_SOCKET, code, "cannot start the service thread: %s",
                      g_strerror(reason));
    return NULL;
}

static void *start_service(pgm_world *self, pgm_sock_t *sock, pgm_error_t **error)
{
    (void)self;
    GSource *source = pgm_service_source_new(sock);
    /* GLib would abort for want of the descriptor that a main context needs. */
    const int spare = source ? eventfd(0, EFD_CLOEXEC) : -1;
    service *service = spare >= 0 ? calloc(1, sizeof *service) : NULL;
    int reason = errno;
    if (spare >= 0)
        close(spare);
    if (!service) {
        if (source)
            g_source_unref(source);
        return fail_to_start(&sock->config, reason, error);
    }
    GMainContext *context = g_main_context_new();
    service->loop = g_main_loop_new(context, FALSE);
    service->source = source;
    g_source_set_callback(source, quit_service, service->loop, NULL);
    g_source_attach(source, context);
    g_main_context_unref(context);
    reason = start_thread(service, &sock->config);
    if (reason == 0)
        return service;
    free_service(service);
    return fail_to_start(&sock->config, reason, error);
}

/* The socket is closed by now, which the thread sees as soon as it wakes. */
static void stop_service(pgm_world *self, void *handle)
{
    (void)self;
    service *service = handle;
    pthread_join(service->thread, NULL);
    free_service(service);
}

static bool resolve(pgm_world *self, const char *network, struct pgm_addrinfo_t **result,
                    pgm_error_t **error)
{
    (void)self;
    return pgm_read_endpoint_network(network, result, error);
}

static pgm_transport *new_transport(pgm_world *self, int family, bool is_raw, pgm_error_t **error)
{
    (void)self;
    return pgm_kernel_transport_new(family, is_raw, error);
}

pgm_world pgm_host_world = { .resolve = resolve,
                             .new_transport = new_transport,
                             .start_service = start_service,
                             .stop_service = stop_service };

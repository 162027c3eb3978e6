/* Ending a stream and closing a socket, from any thread, in a forked child, or for the collector.
 */
#include "native.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/eventfd.h>

/* Whoever has the turn after this sees the new state, and leaves the library alone. */
static void await_last_call(socket_object *self)
{
    pgm_wake(self->sock, PGM_SENDER | PGM_RECEIVER);
    pthread_mutex_lock(&self->turn);
    pthread_mutex_unlock(&self->turn);
}

static void *finish(void *data)
{
    socket_object *self = data;
    finisher *job = &self->finisher;
    await_last_call(self);
    if (!pgm_finish(self->sock))
        (void)snprintf(job->failure, sizeof job->failure, "%s", pgm_last_error());
    job->is_done = true;
    (void)eventfd_write(job->done_fd, 1);
    return NULL;
}

/* Sets errno if it fails. */
static bool start_finisher(socket_object *self)
{
    finisher *job = &self->finisher;
    if (job->is_started)
        return true;
    if (job->done_fd < 0 && (job->done_fd = eventfd(0, EFD_CLOEXEC)) < 0)
        return false;
    self->state = SOCKET_ENDING;
    sigset_t all;
    sigset_t before;
    sigfillset(&all);
    pthread_sigmask(SIG_SETMASK, &all, &before);
    const int reason = pthread_create(&job->thread, NULL, finish, self);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    errno = reason;
    return job->is_started = reason == 0;
}

PyObject *socket_begin_finish(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    if (!socket_is_usable(self))
        return NULL;
    return start_finisher(self) ? PyLong_FromLong(self->finisher.done_fd)
                                : PyErr_SetFromErrno(error_class);
}

PyObject *socket_finish_outcome(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    const char *failure = self->finisher.failure;
    if (!self->finisher.is_done)
        Py_RETURN_NONE;
    return PyUnicode_DecodeUTF8(failure, (Py_ssize_t)strlen(failure), "backslashreplace");
}

PyObject *socket_abort(socket_object *self, PyObject *arguments)
{
    int code = 0;
    if (!PyArg_ParseTuple(arguments, "i", &code) || !socket_is_usable(self))
        return NULL;
    if (!pgm_abort(self->sock, (unsigned)code))
        return raise_error(option_error_class, pgm_last_error());
    self->state = SOCKET_ENDING;
    Py_RETURN_NONE;
}

static void close_now(socket_object *self)
{
    self->state = SOCKET_CLOSED;
    if (self->generation != process_generation) {
        pgm_close(self->sock, false); /* the turn and the finisher are the parent's */
        return;
    }
    const bool has_finisher = self->finisher.is_started;
    PyThreadState *thread = PyEval_SaveThread();
    await_last_call(self);
    if (has_finisher && !self->finisher.is_done)
        pgm_interrupt(self->sock);
    if (has_finisher)
        pthread_join(self->finisher.thread, NULL);
    pgm_close(self->sock, false);
    PyEval_RestoreThread(thread);
}

PyObject *socket_close(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    if (self->state != SOCKET_CLOSED)
        close_now(self);
    Py_RETURN_NONE;
}

/* Receivers under flow control could hold this up for ever, so `linger` bounds all of it. */
static void finish_briefly(socket_object *self)
{
    int64_t linger_us = 0;
    socklen_t length = sizeof linger_us;
    if (!pgm_getsockopt(self->sock, IPPROTO_PGM, PGM_SO_LINGER, &linger_us, &length) ||
        !start_finisher(self))
        return;
    const int64_t limit_ms = linger_us / 1000 + 100; /* time for the thread to announce the end */
    PyThreadState *thread = PyEval_SaveThread();
    (void)poll(&(struct pollfd){ self->finisher.done_fd, POLLIN, 0 }, 1,
               limit_ms < INT_MAX ? (int)limit_ms : INT_MAX);
    PyEval_RestoreThread(thread);
}

void socket_close_forgotten(socket_object *self)
{
    if (self->generation == process_generation) {
        PyObject *type = NULL;
        PyObject *value = NULL;
        PyObject *traceback = NULL;
        PyErr_Fetch(&type, &value, &traceback);
        if (PyErr_ResourceWarning(NULL, 1, "unclosed pgmcast %s on %s",
                                  self->sends ? "sender" : "receiver",
                                  PyBytes_AsString(self->endpoint)) != 0)
            PyErr_WriteUnraisable(NULL);
        PyErr_Restore(type, value, traceback);
        if (self->sends)
            finish_briefly(self);
    }
    close_now(self);
}

/* _native.Socket: opening, the turn, and the table of methods. */
#include "native.h"

#include "config/options.h"

#include <math.h>
#include <time.h>
#include <unistd.h>

enum { US_A_SECOND = 1000000, NS_A_US = 1000 };

bool socket_is_usable(socket_object *self)
{
    if (self->state == SOCKET_CLOSED)
        raise_error(closed_class, "the socket is closed");
    else if (self->generation != process_generation)
        raise_error(error_class,
                    "the socket was opened before fork(); open a new one in this process");
    else
        return true;
    return false;
}

bool read_wait(PyObject *seconds, int64_t *wait_us)
{
    const double wait = PyFloat_AsDouble(seconds);
    *wait_us = wait > 0 ? (int64_t)ceil(fmin(wait, 1) * US_A_SECOND) : 0;
    return wait >= 0 || !PyErr_Occurred();
}

bool socket_set_option(socket_object *self, int option, int64_t value)
{
    return pgm_setsockopt(self->sock, IPPROTO_PGM, option, &value, sizeof value);
}

static bool await_turn(socket_object *self, int64_t wait_us)
{
    struct timespec limit;
    clock_gettime(CLOCK_REALTIME, &limit);
    const int64_t us = limit.tv_nsec / NS_A_US + wait_us;
    limit = (struct timespec){ limit.tv_sec + us / US_A_SECOND, us % US_A_SECOND * NS_A_US };
    return pthread_mutex_timedlock(&self->turn, &limit) == 0;
}

int socket_take_turn(socket_object *self, socket_work *work, void *data, int64_t wait_us,
                     bool is_long)
{
    /* Beside a busy thread, the GIL takes 5 ms to come back, so a quick call keeps it. */
    PyThreadState *thread = wait_us > 0 || is_long ? PyEval_SaveThread() : NULL;
    int status = STATUS_BUSY;
    if (pthread_mutex_trylock(&self->turn) == 0) {
        status = self->state == SOCKET_OPEN ? work(self, data, wait_us) : STATUS_ENDED;
        pthread_mutex_unlock(&self->turn);
    } else if (wait_us > 0 && await_turn(self, wait_us)) {
        /* The wait may be spent, and the caller knows how much of its time is left. */
        status = self->state == SOCKET_OPEN ? work(self, data, 1) : STATUS_ENDED;
        pthread_mutex_unlock(&self->turn);
    }
    if (thread)
        PyEval_RestoreThread(thread);
    return status;
}

static bool open_socket(socket_object *self, const char *endpoint)
{
    pgm_error_t *error = NULL;
    PyThreadState *thread = PyEval_SaveThread();
    self->sock = pgm_open(endpoint, self->sends ? PGM_SENDER : PGM_RECEIVER, &error);
    PyEval_RestoreThread(thread);
    if (self->sock) {
        self->state = SOCKET_OPEN;
        return true;
    }
    raise_error(error && error->code == PGM_ERROR_INVAL ? option_error_class : error_class,
                error ? error->message : pgm_last_error());
    pgm_error_free(error);
    return false;
}

static PyObject *construct(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *endpoint = NULL;
    int sends = 0;
    if (!PyArg_ParseTuple(arguments, "O&p", PyUnicode_FSConverter, &endpoint, &sends))
        return NULL;
    socket_object *self = (socket_object *)PyType_GenericAlloc(type, 0);
    if (!self) {
        Py_DECREF(endpoint);
        return NULL;
    }
    self->state = SOCKET_CLOSED;
    self->endpoint = endpoint;
    self->sends = sends;
    self->generation = process_generation;
    self->finisher.done_fd = -1;
    pthread_mutex_init(&self->turn, NULL);
    if (!open_socket(self, PyBytes_AsString(endpoint)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void destroy(socket_object *self)
{
    if (self->state != SOCKET_CLOSED)
        socket_close_forgotten(self);
    if (self->finisher.done_fd >= 0)
        close(self->finisher.done_fd);
    free(self->held.messages);
    Py_XDECREF(self->names.source);
    Py_XDECREF(self->names.topic_bytes);
    Py_XDECREF(self->names.topic);
    Py_DECREF(self->endpoint);
    free_instance((PyObject *)self);
}

static const pgm_option *option_named(PyObject *name)
{
    for (size_t i = 0; PyUnicode_Check(name) && i < PGM_OPTION_COUNT; i++) {
        if (PyUnicode_CompareWithASCIIString(name, pgm_options[i].name) == 0)
            return &pgm_options[i];
    }
    PyErr_SetObject(PyExc_KeyError, name);
    return NULL;
}

static PyObject *get_option(socket_object *self, PyObject *name)
{
    union {
        int64_t number;
        char text[8192];
    } value;
    const pgm_option *option = option_named(name);
    if (!option || !socket_is_usable(self))
        return NULL;
    const bool is_number = pgm_option_is_number(option);
    socklen_t length = is_number ? sizeof value.number : sizeof value.text;
    if (!pgm_getsockopt(self->sock, IPPROTO_PGM, option->number, &value, &length))
        return raise_error(error_class, pgm_last_error());
    return is_number ? PyLong_FromLongLong(value.number) : PyUnicode_DecodeFSDefault(value.text);
}

static PyObject *set_option(socket_object *self, PyObject *arguments)
{
    PyObject *name = NULL;
    long long value = 0;
    const pgm_option *option = NULL;
    if (!PyArg_ParseTuple(arguments, "UL", &name, &value) || !(option = option_named(name)) ||
        !socket_is_usable(self))
        return NULL;
    return none_if(socket_set_option(self, option->number, value));
}

static PyObject *descriptor(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    if (!socket_is_usable(self))
        return NULL;
    const int fd = pgm_fd(self->sock);
    return fd < 0 ? raise_error(error_class, pgm_last_error()) : PyLong_FromLong(fd);
}

static PyObject *is_closed(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(self->state == SOCKET_CLOSED);
}

static PyObject *is_inherited(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    return PyBool_FromLong(self->generation != process_generation);
}

#define METHOD(name, function, flags)                              \
    {                                                              \
        name, (PyCFunction)(void (*)(void))(function), flags, NULL \
    }

/* _native.pyi says what each does. */
static PyMethodDef methods[] = {
    METHOD("get_option", get_option, METH_O),
    METHOD("set_option", set_option, METH_VARARGS),
    METHOD("fileno", descriptor, METH_NOARGS),
    METHOD("is_closed", is_closed, METH_NOARGS),
    METHOD("is_inherited", is_inherited, METH_NOARGS),
    METHOD("send", socket_send, METH_FASTCALL),
    METHOD("flush", socket_flush, METH_O),
    METHOD("declare_gap", socket_declare_gap, METH_VARARGS),
    METHOD("take_reply", socket_take_reply, METH_NOARGS),
    METHOD("excuse", socket_excuse, METH_VARARGS),
    METHOD("reply", socket_reply, METH_VARARGS),
    METHOD("receive", socket_receive, METH_FASTCALL),
    METHOD("save_cursor", socket_save_cursor, METH_VARARGS),
    METHOD("take_event", socket_take_event, METH_NOARGS),
    METHOD("choose_source", socket_choose_source, METH_VARARGS),
    METHOD("skip_backlog", socket_skip_backlog, METH_O),
    METHOD("lag", socket_lag, METH_O),
    METHOD("set_topics", socket_set_topics, METH_O),
    METHOD("begin_finish", socket_begin_finish, METH_NOARGS),
    METHOD("finish_outcome", socket_finish_outcome, METH_NOARGS),
    METHOD("abort", socket_abort, METH_VARARGS),
    METHOD("close", socket_close, METH_NOARGS),
    METHOD("stats", socket_stats, METH_NOARGS),
    METHOD("peers", socket_peers, METH_NOARGS),
    { 0 },
};

static PyType_Slot slots[] = {
    { Py_tp_new, construct },
    { Py_tp_dealloc, destroy },
    { Py_tp_methods, methods },
    { 0 },
};

PyType_Spec socket_spec = { "pgmcast._native.Socket", sizeof(socket_object), 0,
                            Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots };

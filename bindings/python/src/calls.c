/* Sender.send() and Receiver.recv(), as base classes. A Python frame would be a quarter of their
 * cost, so they go to Python only when they have to wait. */
#include "native.h"

#include <structmember.h>

typedef struct caller_object {
    PyObject ob_base;
    PyObject *socket;
} caller_object;

typedef struct signature {
    const char *function;
    Py_ssize_t required, positional, count;
    const char *names[4];
} signature;

static bool read_keyword(const signature *form, PyObject *name, PyObject *value, PyObject **values)
{
    for (Py_ssize_t i = 0; i < form->count; i++) {
        if (!values[i] && PyUnicode_CompareWithASCIIString(name, form->names[i]) == 0) {
            values[i] = value;
            return true;
        }
    }
    return PyErr_Format(PyExc_TypeError, "%s() got an unexpected or repeated argument %R",
                        form->function, name);
}

/* `values` starts zeroed, and gets None for what is not given. */
static bool read_arguments(const signature *form, PyObject *const *given, Py_ssize_t count,
                           PyObject *keywords, PyObject **values)
{
    if (count > form->positional)
        return PyErr_Format(PyExc_TypeError, "%s() takes at most %zd by position, not %zd",
                            form->function, form->positional, count);
    for (Py_ssize_t i = 0; i < count; i++)
        values[i] = given[i];
    for (Py_ssize_t i = 0; keywords && i < Py_SIZE(keywords); i++) {
        if (!read_keyword(form, PyTuple_GetItem(keywords, i), given[count + i], values))
            return false;
    }
    for (Py_ssize_t i = 0; i < form->count; i++) {
        if (!values[i] && i < form->required)
            return PyErr_Format(PyExc_TypeError, "%s() needs the argument '%s'", form->function,
                                form->names[i]);
        if (!values[i])
            values[i] = Py_None;
    }
    return true;
}

/* A new reference, because a signal handler could replace it during the call. */
static socket_object *socket_of(const caller_object *self)
{
    if (self->socket && Py_TYPE(self->socket) == socket_type)
        return (socket_object *)Py_NewRef(self->socket);
    return (socket_object *)raise_error(closed_class, "the socket was never opened");
}

static PyObject *send_call(caller_object *self, PyObject *const *given, Py_ssize_t count,
                           PyObject *keywords)
{
    enum { DATA, TOPIC, POSITION, TIMEOUT, COUNT };
    static const signature form = {
        "send", 1, 2, COUNT, { "data", "topic", "position", "timeout" }
    };
    PyObject *values[COUNT] = { 0 };
    socket_object *socket = NULL;
    if (!read_arguments(&form, given, count, keywords, values) || !(socket = socket_of(self)))
        return NULL;
    PyObject *reason = send_within(socket, values[DATA], values[TOPIC], values[POSITION], 0);
    Py_DECREF(socket);
    if (!reason || reason == Py_None)
        return reason;
    Py_DECREF(reason);
    return PyObject_CallMethod((PyObject *)self, "_send_waiting", "OOOO", values[DATA],
                               values[TOPIC], values[POSITION], values[TIMEOUT]);
}

static PyObject *receive_call(caller_object *self, PyObject *const *given, Py_ssize_t count,
                              PyObject *keywords)
{
    static const signature form = { "recv", 0, 1, 1, { "timeout" } };
    PyObject *timeout = NULL;
    socket_object *socket = NULL;
    if (!read_arguments(&form, given, count, keywords, &timeout) || !(socket = socket_of(self)))
        return NULL;
    PyObject *item = receive_within(socket, 0, 0);
    Py_DECREF(socket);
    if (!item || Py_TYPE(item) == message_type)
        return item;
    return PyObject_CallMethod((PyObject *)self, "_persist", "NOO", item, Py_None, timeout);
}

static void destroy(caller_object *self)
{
    Py_CLEAR(self->socket);
    free_instance((PyObject *)self);
}

static PyMemberDef members[] = {
    { "_socket", T_OBJECT_EX, offsetof(caller_object, socket), 0, NULL },
    { 0 },
};

static PyMethodDef send_methods[] = {
    { "send", (PyCFunction)(void (*)(void))send_call, METH_FASTCALL | METH_KEYWORDS,
      "send($self, /, data, topic=None, *, position=None, timeout=None)\n--\n\n"
      "Sends a copy of `data` as one message, waiting while the rate or receivers hold it back.\n\n"
      "`position` numbers the message, and later ones count on from it. After a `TimeoutError`,\n"
      "nothing of the message has been sent." },
    { 0 },
};

static PyMethodDef receive_methods[] = {
    { "recv", (PyCFunction)(void (*)(void))receive_call, METH_FASTCALL | METH_KEYWORDS,
      "recv($self, /, timeout=None)\n--\n\n"
      "Waits for the next message. Raises `TimeoutError` if none comes in time.\n\n"
      "With `cursor`, this call says that the program has finished with the earlier messages." },
    { 0 },
};

#define CALLER_SPEC(name, methods)                                                                \
    {                                                                                             \
        name, sizeof(caller_object), 0, Py_TPFLAGS_DEFAULT | Py_TPFLAGS_BASETYPE, (PyType_Slot[]) \
        {                                                                                         \
            { Py_tp_dealloc, destroy }, { Py_tp_members, members }, { Py_tp_methods, methods },   \
            {                                                                                     \
                0                                                                                 \
            }                                                                                     \
        }                                                                                         \
    }

PyType_Spec send_call_spec = CALLER_SPEC("pgmcast._native.SendCall", send_methods);
PyType_Spec receive_call_spec = CALLER_SPEC("pgmcast._native.ReceiveCall", receive_methods);

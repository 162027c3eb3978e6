/* _native.Batch: every message is checked before the first is sent, and only once, however often
 * the sending is held up. */
#include "native.h"

#include <structmember.h>

bool view_data(PyObject *data, Py_buffer *view)
{
    if (PyUnicode_Check(data)) {
        raise_error(PyExc_TypeError, "a message is bytes or another buffer, not str; encode() it");
        return false;
    }
    if (PyObject_GetBuffer(data, view, PyBUF_SIMPLE) == 0)
        return true;
    if (!PyObject_CheckBuffer(data))
        return false;
    PyErr_Clear(); /* it has gaps, as a slice with a step has */
    PyObject *copy = PyBytes_FromObject(data);
    const bool is_viewed = copy && PyObject_GetBuffer(copy, view, PyBUF_SIMPLE) == 0;
    Py_XDECREF(copy);
    return is_viewed;
}

static bool add(batch_object *self, size_t index)
{
    PyObject *data = PyTuple_GetItem(self->owners, (Py_ssize_t)index);
    struct pgm_iovec *piece = &self->pieces[index];
    if (PyBytes_CheckExact(data)) {
        *piece = (struct pgm_iovec){ PyBytes_AsString(data), (size_t)Py_SIZE(data) };
    } else {
        if (!self->views && !(self->views = PyMem_New(Py_buffer, self->count - index))) {
            PyErr_NoMemory();
            return false;
        }
        Py_buffer *view = &self->views[self->view_count];
        if (!view_data(data, view))
            return false;
        self->view_count++;
        *piece = (struct pgm_iovec){ view->buf, (size_t)view->len };
    }
    self->bytes += piece->iov_len;
    return true;
}

static bool fill(batch_object *self, PyObject *messages)
{
    if (!(self->owners = PySequence_Tuple(messages)))
        return false;
    self->count = (size_t)Py_SIZE(self->owners);
    if (!(self->pieces = PyMem_New(struct pgm_iovec, self->count))) {
        PyErr_NoMemory();
        return false;
    }
    for (size_t i = 0; i < self->count; i++) {
        if (!add(self, i))
            return false;
    }
    return true;
}

static PyObject *construct(PyTypeObject *type, PyObject *arguments, PyObject *Py_UNUSED(keywords))
{
    PyObject *messages = NULL;
    if (!PyArg_ParseTuple(arguments, "O", &messages))
        return NULL;
    if (PyBytes_Check(messages) || PyByteArray_Check(messages) || PyUnicode_Check(messages))
        return raise_error(PyExc_TypeError, "a batch is a list of messages; send() takes just one");
    PyObject *self = PyType_GenericAlloc(type, 0);
    if (self && !fill((batch_object *)self, messages))
        Py_CLEAR(self);
    return self;
}

static PyObject *release(batch_object *self, PyObject *Py_UNUSED(nothing))
{
    self->count = self->sent;
    while (self->view_count > 0)
        PyBuffer_Release(&self->views[--self->view_count]);
    Py_CLEAR(self->owners);
    Py_RETURN_NONE;
}

static void destroy(batch_object *self)
{
    Py_DECREF(release(self, NULL));
    PyMem_Free(self->views);
    PyMem_Free(self->pieces);
    free_instance((PyObject *)self);
}

static PyMemberDef members[] = {
    { "sent", T_PYSSIZET, offsetof(batch_object, sent), READONLY, NULL },
    { 0 },
};

static PyMethodDef methods[] = { { "release", (PyCFunction)release, METH_NOARGS, NULL }, { 0 } };

static PyType_Slot slots[] = {
    { Py_tp_new, construct },
    { Py_tp_dealloc, destroy },
    { Py_tp_members, members },
    { Py_tp_methods, methods },
    { 0 },
};

PyType_Spec batch_spec = { "pgmcast._native.Batch", sizeof(batch_object), 0,
                           Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots };

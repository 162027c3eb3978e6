/* pgmcast.Message: a copy of a received message. It holds only bytes and strings, so it can be in
 * no cycle, and making one never starts the garbage collector. */
#include "native.h"

#include <structmember.h>

typedef struct message_object {
    PyObject ob_base;
    PyObject *data, *topic, *source;
    uint64_t position, stream, sent_ns, arrival_ns;
} message_object;

PyObject *source_name(const pgm_tsi_t *tsi)
{
    char text[PGM_TSISTRLEN];
    pgm_tsi_print_r(tsi, text, sizeof text);
    return PyUnicode_FromString(text);
}

static PyObject *recent_source(recent_names *names, const pgm_tsi_t *tsi)
{
    if (!names->source || memcmp(&names->tsi, tsi, sizeof *tsi) != 0) {
        Py_XDECREF(names->source);
        names->source = source_name(tsi);
        names->tsi = *tsi;
    }
    return Py_XNewRef(names->source);
}

static PyObject *recent_topic(recent_names *names, const char *topic, size_t length)
{
    if (length == 0)
        return Py_NewRef(Py_None);
    if (!names->topic || (size_t)Py_SIZE(names->topic_bytes) != length ||
        memcmp(PyBytes_AsString(names->topic_bytes), topic, length) != 0) {
        Py_CLEAR(names->topic);
        Py_XDECREF(names->topic_bytes);
        names->topic_bytes = PyBytes_FromStringAndSize(topic, (Py_ssize_t)length);
        if (names->topic_bytes)
            names->topic = PyUnicode_DecodeUTF8(topic, (Py_ssize_t)length, "surrogateescape");
    }
    return Py_XNewRef(names->topic);
}

PyObject *message_new(const struct pgm_message *message, recent_names *names)
{
    struct pgm_message_info info = { 0 };
    if (message->reserved)
        pgm_get_message_info(message, &info, sizeof info);
    message_object *self = PyObject_New(message_object, message_type);
    if (!self)
        return NULL;
    self->position = info.position;
    self->stream = info.stream;
    self->sent_ns = info.sent_ns;
    self->arrival_ns = message->arrival_ns;
    self->topic = self->source = NULL;
    if (!(self->data = PyBytes_FromStringAndSize(message->data, (Py_ssize_t)message->length)) ||
        !(self->topic = recent_topic(names, info.topic, info.topic_length)) ||
        !(self->source = recent_source(names, &message->tsi)))
        Py_CLEAR(self);
    return (PyObject *)self;
}

int read_optional_number(PyObject *number, void *place)
{
    const uint64_t value = number == Py_None ? 0 : PyLong_AsUnsignedLongLong(number);
    *(uint64_t *)place = value;
    return value != UINT64_MAX || !PyErr_Occurred();
}

static PyObject *construct(PyTypeObject *type, PyObject *arguments, PyObject *keywords)
{
    static char *names[] = { "data",   "topic",   "position",   "source",
                             "stream", "sent_ns", "arrival_ns", NULL };
    message_object given = { .topic = Py_None };
    if (!PyArg_ParseTupleAndKeywords(arguments, keywords, "S|OO&UO&O&O&:Message", names,
                                     &given.data, &given.topic, read_optional_number,
                                     &given.position, &given.source, read_optional_number,
                                     &given.stream, read_optional_number, &given.sent_ns,
                                     read_optional_number, &given.arrival_ns))
        return NULL;
    if (given.topic != Py_None && !PyUnicode_Check(given.topic))
        return raise_error(PyExc_TypeError, "a topic is a str or None");
    message_object *self = PyObject_New(message_object, type);
    if (!self)
        return NULL;
    given.ob_base = self->ob_base;
    *self = given;
    Py_INCREF(self->data);
    Py_INCREF(self->topic);
    self->source = given.source ? Py_NewRef(given.source) : PyUnicode_FromString("");
    if (!self->source)
        Py_CLEAR(self);
    return (PyObject *)self;
}

static void destroy(message_object *self)
{
    Py_XDECREF(self->data);
    Py_XDECREF(self->topic);
    Py_XDECREF(self->source);
    PyObject_Free(self);
    Py_DECREF(message_type);
}

PyObject *optional_number(uint64_t number)
{
    return number ? PyLong_FromUnsignedLongLong(number) : Py_NewRef(Py_None);
}

static PyObject *get_optional(PyObject *self, void *offset)
{
    return optional_number(*(const uint64_t *)(const void *)((const char *)self + (size_t)offset));
}

static PyObject *fields(const message_object *self)
{
    return Py_BuildValue("OONONNN", self->data, self->topic, optional_number(self->position),
                         self->source, optional_number(self->stream),
                         optional_number(self->sent_ns), optional_number(self->arrival_ns));
}

static PyObject *reduce(message_object *self, PyObject *Py_UNUSED(nothing))
{
    return Py_BuildValue("ON", message_type, fields(self));
}

static PyObject *compare(PyObject *self, PyObject *other, int operation)
{
    if (Py_TYPE(other) != message_type || (operation != Py_EQ && operation != Py_NE))
        Py_RETURN_NOTIMPLEMENTED;
    PyObject *ours = fields((message_object *)self);
    PyObject *theirs = ours ? fields((message_object *)other) : NULL;
    PyObject *result = theirs ? PyObject_RichCompare(ours, theirs, operation) : NULL;
    Py_XDECREF(ours);
    Py_XDECREF(theirs);
    return result;
}

static Py_hash_t hash(message_object *self)
{
    return PyObject_Hash(self->data);
}

static PyObject *represent(message_object *self)
{
    enum { SHOWN = 48 };
    PyObject *start = PySequence_GetSlice(self->data, 0, SHOWN);
    PyObject *position = start ? optional_number(self->position) : NULL;
    PyObject *text = position
                         ? PyUnicode_FromFormat("Message(data=%R%s, topic=%R, position=%R, "
                                                "source=%R)",
                                                start, Py_SIZE(self->data) > SHOWN ? "..." : "",
                                                self->topic, position, self->source)
                         : NULL;
    Py_XDECREF(start);
    Py_XDECREF(position);
    return text;
}

#define MEMBER(name, help)                                                 \
    {                                                                      \
#name, T_OBJECT_EX, offsetof(message_object, name), READONLY, help \
    }
#define OPTIONAL(name, help)                                                    \
    {                                                                           \
#name, get_optional, NULL, help, (void *)offsetof(message_object, name) \
    }

static PyMemberDef members[] = {
    MEMBER(data, "The message's bytes."),
    MEMBER(topic, "Its topic, or None."),
    MEMBER(source, "The source that sent it: its TSI, as pgmtop and events show it."),
    { 0 },
};

static PyGetSetDef numbers[] = {
    OPTIONAL(position, "Its number in its stream, or None if the source gives no positions."),
    OPTIONAL(stream, "The identity of the stream in which the position counts, or None."),
    OPTIONAL(sent_ns, "With send_timestamps at the source, when it was sent, as time.time_ns()."),
    OPTIONAL(arrival_ns, "With timestamps, when the kernel got it, as time.time_ns()."),
    { 0 },
};

static PyMethodDef methods[] = { { "__reduce__", (PyCFunction)reduce, METH_NOARGS, NULL }, { 0 } };

static PyType_Slot slots[] = {
    { Py_tp_doc,
      "Message(data, topic=None, position=None, source='', stream=None, sent_ns=None, "
      "arrival_ns=None)\n--\n\n"
      "A received message. It owns its data, which later calls and close() leave alone." },
    { Py_tp_new, construct },
    { Py_tp_dealloc, destroy },
    { Py_tp_repr, represent },
    { Py_tp_richcompare, compare },
    { Py_tp_hash, hash },
    { Py_tp_members, members },
    { Py_tp_getset, numbers },
    { Py_tp_methods, methods },
    { 0 },
};

PyType_Spec message_spec = { "pgmcast.Message", sizeof(message_object), 0,
                             Py_TPFLAGS_DEFAULT | Py_TPFLAGS_IMMUTABLETYPE, slots };

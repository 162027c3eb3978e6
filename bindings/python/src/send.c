/* Sending. The socket does not block, except while a call that may wait has the turn. */
#include "native.h"

enum { LONG_SEND_BYTES = 64 << 10, LONG_SEND_MESSAGES = 1024 };

typedef struct sending {
    enum { MESSAGES, GAP, FLUSH } kind;
    const struct pgm_iovec *pieces;
    struct pgm_iovec single;
    size_t count, sent;
    uint64_t missing;
    int is_exact;
    struct pgm_send_info info;
} sending;

static int offer(pgm_sock_t *sock, sending *job)
{
    if (job->kind == FLUSH)
        return pgm_flush(sock);
    if (job->kind == GAP)
        return pgm_declare_gap(sock, job->missing, job->is_exact, 0);
    if (job->count != 1 || job->info.topic_length > 0 || job->info.position > 0)
        return pgm_send_messages(sock, job->pieces, job->count, &job->info, sizeof job->info,
                                 &job->sent);
    const int status = pgm_send(sock, job->pieces->iov_base, job->pieces->iov_len, NULL);
    job->sent = status == PGM_IO_STATUS_NORMAL;
    return status;
}

static int offer_within(socket_object *self, void *job, int64_t wait_us)
{
    if (wait_us == 0)
        return offer(self->sock, job);
    socket_set_option(self, PGM_SO_SEND_TIMEOUT, wait_us);
    socket_set_option(self, PGM_SO_NONBLOCK, false);
    const int status = offer(self->sock, job);
    socket_set_option(self, PGM_SO_NONBLOCK, true);
    return status;
}

/* None when it is done, or else why it is held up. */
static PyObject *run(socket_object *self, sending *job, size_t bytes, int64_t wait_us)
{
    if (!socket_is_usable(self))
        return NULL;
    const int status = socket_take_turn(self, offer_within, job, wait_us,
                                        bytes > LONG_SEND_BYTES || job->count > LONG_SEND_MESSAGES);
    /* Another thread may have ended the stream just as our turn began. */
    switch (status == PGM_IO_STATUS_ERROR && self->state != SOCKET_OPEN ? STATUS_ENDED : status) {
    case PGM_IO_STATUS_NORMAL:
        Py_RETURN_NONE;
    case PGM_IO_STATUS_ERROR:
        return raise_error(error_class, pgm_last_error());
    case PGM_IO_STATUS_EOF:
    case STATUS_ENDED:
        return socket_is_usable(self) ? raise_error(closed_class, "the stream has ended") : NULL;
    case STATUS_BUSY:
        return PyUnicode_FromString("the send stopped waiting: another thread's is held up");
    default:
        return PyUnicode_FromString(wait_us > 0 ? pgm_last_error() : "the send would wait");
    }
}

static PyObject *send_batch(socket_object *self, sending *job, batch_object *batch, int64_t wait_us)
{
    job->pieces = batch->pieces + batch->sent;
    job->count = batch->count - batch->sent;
    if (job->info.position > 0)
        job->info.position += batch->sent;
    PyObject *result = run(self, job, batch->bytes, wait_us);
    batch->sent += job->sent;
    return result;
}

static PyObject *send_one(socket_object *self, sending *job, PyObject *data, int64_t wait_us)
{
    Py_buffer view;
    view.obj = NULL;
    if (PyBytes_CheckExact(data)) {
        view.buf = PyBytes_AsString(data);
        view.len = Py_SIZE(data);
    } else if (!view_data(data, &view)) {
        return NULL;
    }
    job->single = (struct pgm_iovec){ view.buf, (size_t)view.len };
    job->pieces = &job->single;
    job->count = 1;
    PyObject *result = run(self, job, (size_t)view.len, wait_us);
    if (view.obj)
        PyBuffer_Release(&view);
    return result;
}

/* As a new reference to bytes. */
static PyObject *encode_topic(PyObject *topic)
{
    if (PyBytes_Check(topic))
        return Py_NewRef(topic);
    if (PyUnicode_Check(topic))
        return PyUnicode_AsEncodedString(topic, NULL, "surrogateescape");
    return raise_error(PyExc_TypeError, "a topic is a str or bytes");
}

/* To the library 0 means none, which would leave a stream that counts from 0 without its first. */
static bool read_position(PyObject *number, uint64_t *position)
{
    const bool is_read = read_optional_number(number, position);
    if (is_read ? *position > 0 : !PyErr_ExceptionMatches(PyExc_OverflowError))
        return is_read;
    PyErr_Clear();
    return PyErr_Format(PyExc_ValueError, "a position is from 1 to 2**63 - 1, not %R", number);
}

PyObject *send_within(socket_object *self, PyObject *data, PyObject *topic, PyObject *position,
                      int64_t wait_us)
{
    sending job = { .kind = MESSAGES };
    PyObject *encoded = NULL;
    if ((position != Py_None && !read_position(position, &job.info.position)) ||
        (topic != Py_None && !(encoded = encode_topic(topic))))
        return NULL;
    if (encoded) {
        job.info.topic = PyBytes_AsString(encoded);
        job.info.topic_length = (size_t)Py_SIZE(encoded);
    }
    PyObject *result = Py_TYPE(data) == batch_type
                           ? send_batch(self, &job, (batch_object *)data, wait_us)
                           : send_one(self, &job, data, wait_us);
    Py_XDECREF(encoded);
    return result;
}

PyObject *socket_send(socket_object *self, PyObject *const *arguments, Py_ssize_t count)
{
    enum { DATA, TOPIC, POSITION, WAIT, COUNT };
    int64_t wait_us = 0;
    if (!expect_arguments(count, COUNT) || !read_wait(arguments[WAIT], &wait_us))
        return NULL;
    return send_within(self, arguments[DATA], arguments[TOPIC], arguments[POSITION], wait_us);
}

PyObject *socket_flush(socket_object *self, PyObject *wait)
{
    int64_t wait_us = 0;
    return read_wait(wait, &wait_us) ? run(self, &(sending){ .kind = FLUSH }, 0, wait_us) : NULL;
}

PyObject *socket_declare_gap(socket_object *self, PyObject *arguments)
{
    sending job = { .kind = GAP };
    PyObject *wait = NULL;
    int64_t wait_us = 0;
    if (!PyArg_ParseTuple(arguments, "O&pO", read_optional_number, &job.missing, &job.is_exact,
                          &wait) ||
        !read_wait(wait, &wait_us))
        return NULL;
    return run(self, &job, 0, wait_us);
}

PyObject *socket_take_reply(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    struct pgm_reply reply;
    if (!socket_is_usable(self))
        return NULL;
    if (!pgm_recv_reply(self->sock, &reply, sizeof reply))
        Py_RETURN_NONE;
    return Py_BuildValue("NsI", PyBytes_FromStringAndSize((const char *)reply.data, reply.length),
                         reply.address, reply.receiver);
}

PyObject *socket_excuse(socket_object *self, PyObject *arguments)
{
    unsigned receiver = 0;
    int is_excused = 0;
    if (!PyArg_ParseTuple(arguments, "Ip", &receiver, &is_excused) || !socket_is_usable(self))
        return NULL;
    return none_if(pgm_excuse_receiver(self->sock, receiver, is_excused));
}

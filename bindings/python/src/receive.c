/* Receiving. Nothing is read ahead: the library takes a receive call to mean that the program has
 * finished with all that it was given, and moves the cursor on. */
#include "native.h"

#include <arpa/inet.h>
#include <glib.h>

enum { MOST_IN_A_BATCH = 1 << 16 };

static bool holds_any(const held_items *held)
{
    return held->has_event || held->next < held->count;
}

static bool is_event(int status)
{
    return status == PGM_IO_STATUS_RESET || status == PGM_IO_STATUS_EVENT;
}

static int fetch(socket_object *self, void *wanted, int64_t wait_us)
{
    held_items *held = &self->held;
    const size_t most = *(const size_t *)wanted;
    if (holds_any(held))
        return PGM_IO_STATUS_NORMAL;
    if (most > held->capacity) {
        struct pgm_message *larger = realloc(held->messages, most * sizeof *larger);
        if (!larger)
            return STATUS_NO_MEMORY;
        held->messages = larger;
        held->capacity = most;
    }
    if (wait_us > 0)
        socket_set_option(self, PGM_SO_TIMEOUT, wait_us);
    held->next = 0;
    const int status = pgm_recv_batch(self->sock, held->messages, most,
                                      wait_us > 0 ? 0 : MSG_DONTWAIT, &held->count);
    held->has_event = is_event(status) && pgm_last_event(self->sock, &held->event);
    return status;
}

/* If memory runs out, the messages stay held. */
static PyObject *copy_messages(socket_object *self, PyObject *list, size_t most)
{
    held_items *held = &self->held;
    if (!list) {
        PyObject *message = message_new(&held->messages[held->next], &self->names);
        held->next += message != NULL;
        return message;
    }
    const size_t end = MIN(held->count, held->next + most);
    for (size_t i = held->next; i < end; i++) {
        PyObject *message = message_new(&held->messages[i], &self->names);
        const bool is_added = message && PyList_Append(list, message) == 0;
        Py_XDECREF(message);
        if (!is_added)
            return NULL;
    }
    held->next = end;
    return Py_NewRef(list);
}

/* No Python code may run while we have the turn, so no list or dict is made then: that could
 * start the collector. */
static PyObject *hand_over(socket_object *self, PyObject *list, size_t most)
{
    held_items *held = &self->held;
    if (pthread_mutex_trylock(&self->turn) != 0)
        Py_RETURN_NONE;
    if (held->has_event) {
        const struct pgm_event event = held->event;
        held->has_event = false;
        pthread_mutex_unlock(&self->turn);
        return event_fields(&event);
    }
    PyObject *result = holds_any(held) ? copy_messages(self, list, most) : Py_NewRef(Py_None);
    pthread_mutex_unlock(&self->turn);
    return result;
}

PyObject *receive_within(socket_object *self, size_t batch_size, int64_t wait_us)
{
    size_t most = CLAMP(batch_size, 1, MOST_IN_A_BATCH);
    if (!socket_is_usable(self))
        return NULL;
    const int status = socket_take_turn(self, fetch, &most, wait_us, false);
    if (status == STATUS_NO_MEMORY)
        return PyErr_NoMemory();
    if (status == PGM_IO_STATUS_ERROR)
        return raise_error(error_class, pgm_last_error());

    PyObject *list = NULL;
    if (batch_size > 0 && !(list = PyList_New(0)))
        return NULL;
    /* Left to the interpreter, a Ctrl-C that came during the wait would drop what we return. */
    PyObject *result =
        PyErr_CheckSignals() == 0 && socket_is_usable(self) ? hand_over(self, list, most) : NULL;
    Py_XDECREF(list);
    return result;
}

PyObject *socket_receive(socket_object *self, PyObject *const *arguments, Py_ssize_t count)
{
    enum { MOST, WAIT, COUNT };
    int64_t wait_us = 0;
    if (!expect_arguments(count, COUNT) || !read_wait(arguments[WAIT], &wait_us))
        return NULL;
    if (arguments[MOST] == Py_None)
        return receive_within(self, 0, wait_us);
    const Py_ssize_t most = PyNumber_AsSsize_t(arguments[MOST], NULL);
    if (most < 1 && !PyErr_Occurred())
        raise_error(PyExc_ValueError, "a batch needs room for at least one message");
    return most < 1 ? NULL : receive_within(self, (size_t)most, wait_us);
}

/* The library takes the program to have had all that it gave us, so it is told which message is
 * the last. For none of these, that is a message of no stream. */
static int save_cursor(socket_object *self, void *data, int64_t Py_UNUSED(wait_us))
{
    static const struct pgm_message none;
    const struct pgm_message_info *wanted = data;
    const held_items *held = &self->held;
    const struct pgm_message *last = wanted || holds_any(held) ? &none : NULL;
    for (size_t i = 0; last && i < held->next; i++) {
        struct pgm_message_info info;
        pgm_get_message_info(&held->messages[i], &info, sizeof info);
        if (!wanted || (info.stream == wanted->stream && info.position == wanted->position))
            last = &held->messages[i];
    }
    return pgm_save_cursor(self->sock, last) ? PGM_IO_STATUS_NORMAL : PGM_IO_STATUS_ERROR;
}

PyObject *socket_save_cursor(socket_object *self, PyObject *arguments)
{
    struct pgm_message_info last = { 0 };
    PyObject *wait = NULL;
    int64_t wait_us = 0;
    if (!PyArg_ParseTuple(arguments, "O|O&O&", &wait, read_optional_number, &last.stream,
                          read_optional_number, &last.position) ||
        !read_wait(wait, &wait_us) || !socket_is_usable(self))
        return NULL;
    const int status =
        socket_take_turn(self, save_cursor, Py_SIZE(arguments) > 1 ? &last : NULL, wait_us, true);
    if (status == PGM_IO_STATUS_ERROR)
        return raise_error(error_class, pgm_last_error());
    return PyBool_FromLong(status == PGM_IO_STATUS_NORMAL);
}

/* For a sender, which has no messages to hold, and whose turn is for sending. */
PyObject *socket_take_event(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    struct pgm_message message;
    struct pgm_event event;
    size_t count = 0;
    if (!socket_is_usable(self))
        return NULL;
    const int status = pgm_recv_batch(self->sock, &message, 1, MSG_DONTWAIT, &count);
    if (status == PGM_IO_STATUS_ERROR)
        return raise_error(error_class, pgm_last_error());
    if (is_event(status) && pgm_last_event(self->sock, &event))
        return event_fields(&event);
    Py_RETURN_NONE;
}

/* The reverse of source_name(). */
static bool read_source(PyObject *name, pgm_tsi_t *tsi)
{
    const size_t gsi_size = sizeof tsi->gsi.identifier;
    if (!PyUnicode_Check(name))
        return raise_error(PyExc_TypeError, "a source is a str, as in a message's `source`");
    const char *text = PyUnicode_AsUTF8AndSize(name, NULL);
    if (!text)
        return false;
    g_auto(GStrv) parts = g_strsplit(text, ".", (int)gsi_size + 1);
    guint64 number = 0;
    for (size_t i = 0; i <= gsi_size; i++) {
        if (!parts[i] || !g_ascii_string_to_unsigned(
                             parts[i], 10, 0, i < gsi_size ? UINT8_MAX : UINT16_MAX, &number, NULL))
            return PyErr_Format(PyExc_ValueError, "%R is not a source such as '1.2.3.4.5.6.7500'",
                                name);
        if (i < gsi_size)
            tsi->gsi.identifier[i] = (uint8_t)number;
    }
    tsi->sport = htons((uint16_t)number);
    return true;
}

PyObject *socket_choose_source(socket_object *self, PyObject *arguments)
{
    PyObject *source = NULL;
    int follows = 0;
    pgm_tsi_t tsi;
    if (!PyArg_ParseTuple(arguments, "Op", &source, &follows) || !read_source(source, &tsi) ||
        !socket_is_usable(self))
        return NULL;
    return none_if((follows ? pgm_follow_source : pgm_ignore_source)(self->sock, &tsi));
}

PyObject *socket_reply(socket_object *self, PyObject *arguments)
{
    PyObject *source = NULL;
    PyObject *data = NULL;
    pgm_tsi_t tsi;
    Py_buffer view;
    if (!PyArg_ParseTuple(arguments, "OO", &source, &data) || !read_source(source, &tsi) ||
        !view_data(data, &view))
        return NULL;
    PyObject *result = socket_is_usable(self)
                           ? none_if(pgm_send_reply(self->sock, &tsi, view.buf, (size_t)view.len))
                           : NULL;
    PyBuffer_Release(&view);
    return result;
}

PyObject *socket_skip_backlog(socket_object *self, PyObject *source)
{
    pgm_tsi_t tsi;
    if ((source != Py_None && !read_source(source, &tsi)) || !socket_is_usable(self))
        return NULL;
    return none_if(pgm_skip_backlog(self->sock, source != Py_None ? &tsi : NULL));
}

PyObject *socket_lag(socket_object *self, PyObject *source)
{
    pgm_tsi_t tsi;
    struct pgm_lag lag;
    if ((source != Py_None && !read_source(source, &tsi)) || !socket_is_usable(self))
        return NULL;
    if (!pgm_get_lag(self->sock, source != Py_None ? &tsi : NULL, &lag, sizeof lag))
        return none_if(false);
    return Py_BuildValue("KKKd", (unsigned long long)lag.messages, (unsigned long long)lag.bytes,
                         (unsigned long long)lag.packets, (double)lag.time_us / G_USEC_PER_SEC);
}

PyObject *socket_set_topics(socket_object *self, PyObject *prefixes)
{
    if (Py_TYPE(prefixes) != batch_type)
        return raise_error(PyExc_TypeError, "the prefixes come as a Batch");
    if (!socket_is_usable(self))
        return NULL;
    const batch_object *batch = (const batch_object *)prefixes;
    if (!pgm_set_topics(self->sock, batch->pieces, batch->count))
        return raise_error(option_error_class, pgm_last_error());
    Py_RETURN_NONE;
}

/* pgmcast._native: single calls into the library. Deadlines and asyncio are the Python side's.
 *
 * A call that waits does so for a short while that its caller names, without the GIL, and then
 * returns; so Python sees signals in between. The socket's `turn` admits one send or receive call
 * at a time. Nobody waits for the turn with the GIL, nor for the GIL with the turn, because the
 * interpreter's exit ends a daemon thread where it asks for the GIL. */
#ifndef PGMCAST_NATIVE_H
#define PGMCAST_NATIVE_H

#define Py_LIMITED_API 0x030b0000
#include <Python.h>

#include <pgm/ext.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>

typedef enum socket_state { SOCKET_OPEN, SOCKET_ENDING, SOCKET_CLOSED } socket_state;

/* What the library has given and the program has not had. It waits here while a signal handler
 * runs, so that an exception from that loses nothing. Guarded by the turn. */
typedef struct held_items {
    struct pgm_message *messages;
    size_t capacity, next, count;
    bool has_event;
    struct pgm_event event;
} held_items;

/* The thread that runs pgm_finish(), which no signal would end. */
typedef struct finisher {
    bool is_started;
    pthread_t thread;
    int done_fd; /* readable once `is_done` */
    atomic_bool is_done;
    char failure[256]; /* empty if it went well */
} finisher;

/* Most messages have the source and topic of the one before, and share its strings. */
typedef struct recent_names {
    pgm_tsi_t tsi;
    PyObject *source;
    PyObject *topic_bytes;
    PyObject *topic;
} recent_names;

typedef struct socket_object {
    PyObject ob_base;
    pgm_sock_t *sock; /* valid unless closed, which holders of the GIL or the turn can trust */
    _Atomic socket_state state;
    bool sends;
    unsigned generation; /* of the process that opened it */
    PyObject *endpoint;
    pthread_mutex_t turn;
    held_items held;
    recent_names names;
    finisher finisher;
} socket_object;

/* Messages to send, with their buffers pinned, and how far sending has got. */
typedef struct batch_object {
    PyObject ob_base;
    PyObject *owners; /* a tuple */
    struct pgm_iovec *pieces;
    Py_buffer *views; /* of those that are not bytes */
    size_t view_count, count, bytes, sent;
} batch_object;

/* module.c */
extern PyObject *error_class, *closed_class, *option_error_class;
extern PyTypeObject *message_type, *batch_type, *socket_type;
extern unsigned process_generation;
PyObject *raise_error(PyObject *class, const char *text);
/* Or else raises the library's latest error. */
PyObject *none_if(bool went_well);
bool expect_arguments(Py_ssize_t given, Py_ssize_t wanted);
void free_instance(PyObject *self);

/* message.c */
extern PyType_Spec message_spec;
PyObject *message_new(const struct pgm_message *message, recent_names *names);
PyObject *source_name(const pgm_tsi_t *tsi);
/* None for 0. */
PyObject *optional_number(uint64_t number);
int read_optional_number(PyObject *number, void *place);

/* batch.c */
extern PyType_Spec batch_spec;
/* Any buffer, as one run of bytes. */
bool view_data(PyObject *data, Py_buffer *view);

/* socket.c */
extern PyType_Spec socket_spec;
enum { STATUS_BUSY = -1, STATUS_ENDED = -2, STATUS_NO_MEMORY = -3 }; /* beside the library's */
typedef int socket_work(socket_object *self, void *data, int64_t wait_us);
/* Each raises and returns false if it fails. */
bool socket_is_usable(socket_object *self);
bool read_wait(PyObject *seconds, int64_t *wait_us);
bool socket_set_option(socket_object *self, int option, int64_t value);
/* Runs work with the turn, and without the GIL if it may wait or `is_long`. */
int socket_take_turn(socket_object *self, socket_work *work, void *data, int64_t wait_us,
                     bool is_long);

/* calls.c */
extern PyType_Spec send_call_spec, receive_call_spec;

/* send.c */
/* Returns None when all is sent, or else why it is held up. `data` may be a Batch. */
PyObject *send_within(socket_object *self, PyObject *data, PyObject *topic, PyObject *position,
                      int64_t wait_us);
PyObject *socket_send(socket_object *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *socket_flush(socket_object *self, PyObject *wait);
PyObject *socket_declare_gap(socket_object *self, PyObject *arguments);
PyObject *socket_take_reply(socket_object *self, PyObject *nothing);
PyObject *socket_excuse(socket_object *self, PyObject *arguments);

/* receive.c */
/* Returns a list of up to `batch_size` messages, or for 0 just one; an event's fields; or None. */
PyObject *receive_within(socket_object *self, size_t batch_size, int64_t wait_us);
PyObject *socket_receive(socket_object *self, PyObject *const *arguments, Py_ssize_t count);
PyObject *socket_take_event(socket_object *self, PyObject *nothing);
PyObject *socket_choose_source(socket_object *self, PyObject *arguments);
PyObject *socket_reply(socket_object *self, PyObject *arguments);
PyObject *socket_save_cursor(socket_object *self, PyObject *arguments);
PyObject *socket_skip_backlog(socket_object *self, PyObject *source);
PyObject *socket_lag(socket_object *self, PyObject *source);
PyObject *socket_set_topics(socket_object *self, PyObject *prefixes);

/* ending.c */
PyObject *socket_begin_finish(socket_object *self, PyObject *nothing);
PyObject *socket_finish_outcome(socket_object *self, PyObject *nothing);
PyObject *socket_abort(socket_object *self, PyObject *arguments);
PyObject *socket_close(socket_object *self, PyObject *nothing);
void socket_close_forgotten(socket_object *self);

/* reports.c */
PyObject *event_fields(const struct pgm_event *event);
PyObject *socket_stats(socket_object *self, PyObject *nothing);
PyObject *socket_peers(socket_object *self, PyObject *nothing);
bool add_library_names(PyObject *module);

#endif

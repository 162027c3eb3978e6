/* Events and statistics as dicts. Every name comes from the library's own lists. */
#include "native.h"

#include "config/options.h"
#include "stats/describe.h"

typedef struct named {
    const char *name;
    size_t value;
} named;

#include "enumerations.h" /* made from the public headers by CMakeLists.txt */

#define SOCKET_FIELD(name, kind, help) { #name, offsetof(struct pgm_socket_stats, name) },
#define SOURCE_FIELD(name, kind, help) { #name, offsetof(struct pgm_source_stats, name) },
#define RECEIVER_FIELD(name, kind, help) { #name, offsetof(struct pgm_receiver_stats, name) },

static const named socket_fields[] = { PGM_SOCKET_STATS(SOCKET_FIELD){ 0 } };
static const named source_fields[] = { PGM_SOURCE_STATS(SOURCE_FIELD){ 0 } };
static const named receiver_fields[] = { PGM_RECEIVER_STATS(RECEIVER_FIELD){ 0 } };

/* These two take both references, and give back the first, or NULL after any failure. */
static PyObject *with_item(PyObject *dict, const char *key, PyObject *value)
{
    if (dict && (!value || PyDict_SetItemString(dict, key, value) != 0))
        Py_CLEAR(dict);
    Py_XDECREF(value);
    return dict;
}

static PyObject *with_element(PyObject *list, PyObject *element)
{
    if (list && (!element || PyList_Append(list, element) != 0))
        Py_CLEAR(list);
    Py_XDECREF(element);
    return list;
}

static PyObject *with_fields(PyObject *dict, const named *fields, const void *record)
{
    for (; dict && fields->name; fields++) {
        uint64_t value;
        memcpy(&value, (const char *)record + fields->value, sizeof value);
        dict = with_item(dict, fields->name, PyLong_FromUnsignedLongLong(value));
    }
    return dict;
}

static const char *name_of(const named *names, size_t value)
{
    while (names->name && names->value != value)
        names++;
    return names->name ? names->name : "unknown";
}

static PyObject *names_of_bits(const named *names, size_t bits)
{
    PyObject *list = PyList_New(0);
    for (; list && names->name; names++) {
        if (bits & names->value)
            list = with_element(list, PyUnicode_FromString(names->name));
    }
    return list;
}

static PyObject *names_of_causes(uint32_t causes)
{
    PyObject *list = PyList_New(0);
    for (const pgm_cause_words *cause = pgm_loss_causes; list && cause->bit; cause++) {
        if (causes & cause->bit)
            list = with_element(list, PyUnicode_FromString(cause->name));
    }
    return list;
}

PyObject *event_fields(const struct pgm_event *event)
{
    char text[1024];
    pgm_event_describe(event, text, sizeof text);
    return Py_BuildValue(
        "{ss sN sN ss sd sI sI sK sK sN sN sN sN}", "type", name_of(pgm_event_type, event->type),
        "text", PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace"), "source",
        source_name(&event->tsi), "address", event->address, "time",
        (double)event->time_us / G_USEC_PER_SEC, "code", event->code, "sqn", event->sqn, "count",
        (unsigned long long)event->count, "messages", (unsigned long long)event->messages, "causes",
        names_of_causes(event->causes), "position", optional_number(event->position),
        "end_position", optional_number(event->end_position), "stream",
        optional_number(event->stream));
}

PyObject *socket_stats(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    struct pgm_socket_stats own;
    struct pgm_source_stats totals;
    if (!socket_is_usable(self))
        return NULL;
    if (!pgm_get_stats(self->sock, &own, sizeof own) ||
        !pgm_get_source_totals(self->sock, &totals, sizeof totals))
        return raise_error(error_class, pgm_last_error());
    PyObject *dict = with_fields(PyDict_New(), socket_fields, &own);
    return self->sends ? dict : with_fields(dict, source_fields, &totals);
}

static PyObject *describe_source(const void *record)
{
    const struct pgm_source_stats *source = record;
    return Py_BuildValue("NssN", source_name(&source->tsi), source->address,
                         name_of(pgm_source_state, source->state),
                         with_fields(PyDict_New(), source_fields, source));
}

static PyObject *describe_receiver(const void *record)
{
    const struct pgm_receiver_stats *receiver = record;
    return Py_BuildValue("sINN", receiver->address, receiver->id,
                         names_of_bits(pgm_receiver_flag, receiver->flags),
                         with_fields(PyDict_New(), receiver_fields, receiver));
}

static size_t copy_peers(const socket_object *self, void *records, size_t capacity, size_t size)
{
    return self->sends ? pgm_get_receivers(self->sock, records, capacity, size)
                       : pgm_get_sources(self->sock, records, capacity, size);
}

PyObject *socket_peers(socket_object *self, PyObject *Py_UNUSED(nothing))
{
    if (!socket_is_usable(self))
        return NULL;
    const size_t size =
        self->sends ? sizeof(struct pgm_receiver_stats) : sizeof(struct pgm_source_stats);
    const size_t capacity = copy_peers(self, NULL, 0, size);
    char *records = PyMem_Calloc(capacity, size);
    if (!records)
        return PyErr_NoMemory();
    const size_t count = copy_peers(self, records, capacity, size);
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < MIN(count, capacity); i++)
        list = with_element(
            list, (self->sends ? describe_receiver : describe_source)(records + i * size));
    PyMem_Free(records);
    return list;
}

static bool takes_time(const pgm_option *option)
{
    return option->type == PGM_TYPE_TIME || option->type == PGM_TYPE_TIMES ||
           option->type == PGM_TYPE_SYNC;
}

/* To these, "on" and "off" would be names like any other. */
static bool takes_name(const pgm_option *option)
{
    return option->type == PGM_TYPE_PATH || option->type == PGM_TYPE_TOPICS ||
           option->type == PGM_TYPE_INTERFACE || option->type == PGM_TYPE_LOCAL_NAME;
}

static PyObject *options_that(bool (*fits)(const pgm_option *))
{
    PyObject *list = PyList_New(0);
    for (size_t i = 0; list && i < PGM_OPTION_COUNT; i++) {
        if (fits(&pgm_options[i]))
            list = with_element(list, PyUnicode_FromString(pgm_options[i].name));
    }
    return list;
}

static PyObject *event_types(void)
{
    PyObject *list = PyList_New(0);
    for (const named *type = pgm_event_type; list && type->name; type++)
        list = with_element(list, PyUnicode_FromString(type->name));
    return list;
}

bool add_library_names(PyObject *module)
{
    PyObject *names =
        Py_BuildValue("{ss sN sN sN sN}", "VERSION", pgm_library_version(), "EVENT_TYPES",
                      event_types(), "LOSS_CAUSES", names_of_causes(UINT32_MAX), "TIME_OPTIONS",
                      options_that(takes_time), "NAME_OPTIONS", options_that(takes_name));
    const bool is_added = names && PyDict_Update(PyModule_GetDict(module), names) == 0;
    Py_XDECREF(names);
    return is_added;
}

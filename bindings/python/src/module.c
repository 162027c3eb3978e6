#include "native.h"

PyObject *error_class, *closed_class, *option_error_class;
PyTypeObject *message_type, *batch_type, *socket_type;
unsigned process_generation;

PyObject *raise_error(PyObject *class, const char *text)
{
    PyObject *message = PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "backslashreplace");
    if (message)
        PyErr_SetObject(class, message);
    Py_XDECREF(message);
    return NULL;
}

PyObject *none_if(bool went_well)
{
    return went_well ? Py_NewRef(Py_None) : raise_error(error_class, pgm_last_error());
}

bool expect_arguments(Py_ssize_t given, Py_ssize_t wanted)
{
    if (given != wanted)
        PyErr_Format(PyExc_TypeError, "expected %zd arguments, got %zd", wanted, given);
    return given == wanted;
}

void free_instance(PyObject *self)
{
    PyTypeObject *type = Py_TYPE(self);
    ((freefunc)PyType_GetSlot(type, Py_tp_free))(self);
    Py_DECREF(type);
}

static void enter_child(void)
{
    process_generation++;
}

static bool import_errors(void)
{
    PyObject *errors = PyImport_ImportModule("pgmcast._errors");
    const bool is_whole = errors && (error_class = PyObject_GetAttrString(errors, "Error")) &&
                          (closed_class = PyObject_GetAttrString(errors, "ClosedError")) &&
                          (option_error_class = PyObject_GetAttrString(errors, "OptionError"));
    Py_XDECREF(errors);
    return is_whole;
}

/* The type lasts as long as the process. */
static PyTypeObject *add_type(PyObject *module, PyType_Spec *spec)
{
    PyTypeObject *type = (PyTypeObject *)PyType_FromSpec(spec);
    return type && PyModule_AddType(module, type) == 0 ? type : NULL;
}

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = { PyModuleDef_HEAD_INIT, .m_name = "pgmcast._native",
                                      .m_size = -1 };
    PyObject *module = PyModule_Create(&definition);
    if (!module || !import_errors() || !(message_type = add_type(module, &message_spec)) ||
        !(batch_type = add_type(module, &batch_spec)) ||
        !(socket_type = add_type(module, &socket_spec)) || !add_type(module, &send_call_spec) ||
        !add_type(module, &receive_call_spec) || !add_library_names(module)) {
        Py_XDECREF(module);
        return NULL;
    }
    pthread_atfork(NULL, NULL, enter_child);
    return module;
}

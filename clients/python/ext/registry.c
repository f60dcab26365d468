/* Queries and imports. Both pass JSON through, for opkiln.registry to read. */
#include "core.h"

void registry_add_reply(void *list, const char *json)
{
    gil_take();
    PyObject *text = PyErr_Occurred() ? NULL : PyBytes_FromString(json);
    if (text)
        PyList_Append(list, text);
    Py_XDECREF(text);
    gil_release();
}

PyObject *registry_end_call(PyObject *list, opkiln_status status)
{
    return PyErr_Occurred() || !check_status(status) ? NULL : Py_NewRef(list);
}

PyObject *registry_call(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *method, *parameters;
    opkiln_client *client = get_client();
    AUTO_REF PyObject *list = client ? PyList_New(0) : NULL;
    if (!list || !PyArg_ParseTuple(args, "ss", &method, &parameters))
        return NULL;
    return registry_end_call(
        list, WITHOUT_GIL(opkiln_call(client, method, parameters, registry_add_reply, list)));
}

/* Returns the dtype, the format and the shape, of which the last two may be None. */
PyObject *registry_parse_description(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *text;
    opkiln_description description;
    const opkiln_described *described = &description.described;
    if (!PyArg_ParseTuple(args, "s", &text) ||
        !check_status(opkiln_parse_description(text, &description)))
        return NULL;
    AUTO_REF PyObject *shape = described->rank < 0
                                   ? Py_NewRef(Py_None)
                                   : extents_to_tuple(described->shape, described->rank);
    return shape ? Py_BuildValue("szO", described->dtype, described->format, shape) : NULL;
}

/* The caller gives the list, since a refused import has replies too. A folder's bytes are None. */
PyObject *registry_import(PyObject *Py_UNUSED(module), PyObject *args)
{
    PyObject *list, *given;
    const char *catalog;
    int skips_invalid;
    opkiln_client *client = get_client();
    if (!client || !PyArg_ParseTuple(args, "O!O!zp", &PyList_Type, &list, &PyTuple_Type, &given,
                                     &catalog, &skips_invalid))
        return NULL;
    size_t n_files = (size_t)PyTuple_Size(given);
    opkiln_file *files = PyMem_Calloc(n_files, sizeof *files);
    if (!files)
        return PyErr_NoMemory();
    bool ok = true;
    for (size_t i = 0; ok && i < n_files; i++) {
        ok = PyArg_Parse(PyTuple_GetItem(given, (Py_ssize_t)i), "(sz#)", &files[i].name,
                         &files[i].bytes, &files[i].size);
        files[i].size = files[i].bytes ? files[i].size : OPKILN_FOLDER_SIZE;
    }
    PyObject *result = NULL;
    if (ok) {
        uint32_t flags = skips_invalid ? OPKILN_SKIP_INVALID : 0;
        result = registry_end_call(list,
                                   WITHOUT_GIL(opkiln_ops_import(client, catalog, files, n_files,
                                                                 flags, registry_add_reply, list)));
    }
    PyMem_Free(files);
    return result;
}

/* _core.transfer(path, is_restore): a backup to the file, or a restore from it. */
PyObject *registry_transfer(PyObject *Py_UNUSED(module), PyObject *args)
{
    const char *path;
    int is_restore;
    opkiln_client *client = get_client();
    AUTO_REF PyObject *list = client ? PyList_New(0) : NULL;
    if (!list || !PyArg_ParseTuple(args, "yp", &path, &is_restore))
        return NULL;
    return registry_end_call(list, WITHOUT_GIL((is_restore ? opkiln_restore : opkiln_backup)(
                                       client, path, registry_add_reply, list)));
}

// A simulation makes thousands of small puts per step. A frame of Python, or pybind11's dispatch,
// would cost more than such a put, so those whose arguments need no converting go round both.
#include <Python.h>
#include <structmember.h>

#include "bound_writer.hpp"

namespace bp5::python {
namespace {

/// All borrowed.
struct PutArguments {
  PyObject* name;
  PyObject* data;
  PyObject* shape = Py_None;
  PyObject* start = Py_None;
};

struct Target {
  std::shared_ptr<GuardedWriter> writer;
  /// Clearing a new one would take a third of a put. Null while it is in use.
  std::unique_ptr<Put> spare;
};

/// Made once and never released, since the module is never unloaded.
struct Constants {
  PyObject* ndarray;
  PyObject* shape;
  PyObject* start;
  PyObject* target;
} constants;

/// Takes a tuple of plain integers that are not negative, and nothing else.
bool read_plain_tuple(PyObject* tuple, std::array<u64, kMaxDims>& memory, ExtentSpan& extents) {
  if (!PyTuple_CheckExact(tuple) || PyTuple_GET_SIZE(tuple) > std::ssize(memory)) return false;
  extents = {memory.data(), static_cast<std::size_t>(PyTuple_GET_SIZE(tuple))};
  for (std::size_t i = 0; i < extents.size(); ++i) {
    PyObject* item = PyTuple_GET_ITEM(tuple, i);
    int overflow = 0;
    const long long value =
        PyLong_CheckExact(item) ? PyLong_AsLongLongAndOverflow(item, &overflow) : -1;
    if (value < 0) return false;
    memory[i] = value;
  }
  return true;
}

bool describe_plain(PyObject* data, InputArray& input) {
  if (PyFloat_CheckExact(data)) {
    const double* value = &reinterpret_cast<PyFloatObject*>(data)->ob_fval;
    input = {{{sizeof(double)}, reinterpret_cast<const std::byte*>(value)}, DType::float64};
    return true;
  }
  return Py_IS_TYPE(data, reinterpret_cast<PyTypeObject*>(constants.ndarray)) &&
         describe_input(py::reinterpret_borrow<py::array>(data), input);
}

bool put_if_plain(GuardedWriter& writer, const PutArguments& arguments, Put& put) {
  const auto [name, data, shape, start] = arguments;
  if (!PyUnicode_CheckExact(name) || !PyUnicode_IS_COMPACT_ASCII(name)) return false;
  put.name = {static_cast<const char*>(PyUnicode_DATA(name)),
              static_cast<std::size_t>(PyUnicode_GET_LENGTH(name))};
  if (!describe_plain(data, put.input)) return false;
  put.kind = put.input.view.ndim == 0 ? Kind::scalar : Kind::global;
  static constexpr std::array<u64, kMaxDims> kOrigin{};
  std::array<u64, kMaxDims> shape_memory;
  std::array<u64, kMaxDims> start_memory;
  if (shape == Py_None && start == Py_None) {
    put.shape = put.input.view.shape();
    put.start = ExtentSpan(kOrigin).first(put.shape.size());
  } else {
    if (put.kind == Kind::scalar || !read_plain_tuple(shape, shape_memory, put.shape)) return false;
    put.start = ExtentSpan(kOrigin).first(put.shape.size());
    if (start != Py_None && !read_plain_tuple(start, start_memory, put.start)) return false;
  }
  put_through(writer, put, data);
  return true;
}

/// A method of a step, around the function that can make any put.
struct PutMethod {
  PyObject head;
  vectorcallfunc call;
  PyObject* function;
};

PyObject* function_of(PyObject* method) { return reinterpret_cast<PutMethod*>(method)->function; }

/// Returns false if a keyword other than the shape and the start lacks its default.
bool read_keywords(PyObject* function, PyObject* keywords, PyObject* const* values,
                   PutArguments& arguments) {
  if (keywords == nullptr) return true;
  PyObject* defaults = PyFunction_GET_KW_DEFAULTS(function);
  if (defaults == nullptr) return false;
  for (Py_ssize_t i = 0; i < PyTuple_GET_SIZE(keywords); ++i) {
    PyObject* keyword = PyTuple_GET_ITEM(keywords, i);
    if (keyword == constants.shape) {
      arguments.shape = values[i];
    } else if (keyword == constants.start) {
      arguments.start = values[i];
    } else if (PyDict_GetItem(defaults, keyword) != values[i]) {
      return false;
    }
  }
  return true;
}

bool try_plain(PyObject* function, PyObject* const* values, PyObject* keywords) {
  PutArguments arguments{values[1], values[2]};
  if (!read_keywords(function, keywords, values + 3, arguments)) return false;
  const py::object capsule = py::getattr(values[0], constants.target);
  if (!PyCapsule_CheckExact(capsule.ptr())) return false;
  Target& target = *static_cast<Target*>(PyCapsule_GetPointer(capsule.ptr(), nullptr));
  std::unique_ptr<Put> put = target.spare ? std::move(target.spare) : std::make_unique<Put>();
  const bool is_done = put_if_plain(*target.writer, arguments, *put);
  put->owner.reset();
  target.spare = std::move(put);
  return is_done;
}

PyObject* call_method(PyObject* method, PyObject* const* values, std::size_t count,
                      PyObject* keywords) {
  try {
    if (PyVectorcall_NARGS(count) == 3 && try_plain(function_of(method), values, keywords))
      Py_RETURN_NONE;
  } catch (const std::exception&) {
    py::detail::try_translate_exceptions();
    return nullptr;
  }
  return PyObject_Vectorcall(function_of(method), values, count, keywords);
}

// To help(), inspect and mocks, the method looks like its function.
PyObject* bind_method(PyObject* method, PyObject* step, PyObject* /*type*/) {
  return step == nullptr ? Py_NewRef(function_of(method)) : PyMethod_New(method, step);
}

PyObject* attribute_of_function(PyObject* method, PyObject* name) {
  return PyObject_GetAttr(function_of(method), name);
}

py::object make_method_type() {
  static std::array<PyMemberDef, 2> members{
      {{"__vectorcalloffset__", T_PYSSIZET, offsetof(PutMethod, call), READONLY}}};
  std::array<PyType_Slot, 5> slots{
      {{Py_tp_members, members.data()},
       {Py_tp_call, reinterpret_cast<void*>(&PyVectorcall_Call)},
       {Py_tp_descr_get, reinterpret_cast<void*>(&bind_method)},
       {Py_tp_getattro, reinterpret_cast<void*>(&attribute_of_function)}}};
  PyType_Spec spec{"bp5._core.PutMethod", sizeof(PutMethod), 0,
                   Py_TPFLAGS_HAVE_VECTORCALL | Py_TPFLAGS_METHOD_DESCRIPTOR |
                       Py_TPFLAGS_IMMUTABLETYPE | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                   slots.data()};
  auto type = py::reinterpret_steal<py::object>(PyType_FromSpec(&spec));
  if (!type) throw py::error_already_set();
  return type;
}

/// The method never releases `function`: both live as long as their class.
py::object wrap(py::handle type, py::function function) {
  if (!PyFunction_Check(function.ptr())) throw py::type_error("expected a function of Python");
  auto* method = PyObject_New(PutMethod, reinterpret_cast<PyTypeObject*>(type.ptr()));
  if (method == nullptr) throw py::error_already_set();
  method->call = &call_method;
  method->function = function.release().ptr();
  return py::reinterpret_steal<py::object>(&method->head);
}

py::capsule target_of(const std::shared_ptr<GuardedWriter>& writer) {
  return {new Target{writer}, [](void* owned) { delete static_cast<Target*>(owned); }};
}

}  // namespace

void register_plain_put(py::module_& module) {
  constants = {py::object(py::module_::import("numpy").attr("ndarray")).release().ptr(),
               PyUnicode_InternFromString("shape"), PyUnicode_InternFromString("start"),
               PyUnicode_InternFromString("_plain_target")};
  module.def("plain_target", &target_of, "writer"_a);
  module.def(
      "with_plain_put",
      [type = make_method_type().release()](py::function function) {
        return wrap(type, std::move(function));
      },
      "function"_a);
}

}  // namespace bp5::python

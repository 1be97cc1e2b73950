#include "gil.hpp"

#include <unistd.h>

namespace bp5::python {
namespace {

[[noreturn]] void sleep_until_exit() {
  for (;;) pause();
}

/// Before 3.14, an exiting Python ends a thread that asks for the GIL by unwinding its stack,
/// where destructors need the GIL or must not throw. So the thread sleeps here, as it does in 3.14.
template <class Call>
auto or_sleep_at_exit(const Call& call_of_c_api) {
  try {
    return call_of_c_api();
  } catch (...) {
    sleep_until_exit();
  }
}

PyGILState_STATE take_gil() {
  // An interpreter that is exiting cannot take on another thread.
  if (Py_IsInitialized() == 0 && PyGILState_GetThisThreadState() == nullptr) sleep_until_exit();
  return or_sleep_at_exit(PyGILState_Ensure);
}

void run_signal_handlers() {
  const WithGil locked;
  if (or_sleep_at_exit(PyErr_CheckSignals) != 0) throw py::error_already_set();
}

}  // namespace

WithoutGil::WithoutGil() : signals_(run_signal_handlers), thread_(PyEval_SaveThread()) {}

WithoutGil::~WithoutGil() {
  or_sleep_at_exit([&] { PyEval_RestoreThread(thread_); });
}

WithGil::WithGil() : before_(take_gil()) {}

WithGil::~WithGil() {
  or_sleep_at_exit([&] { PyGILState_Release(before_); });
}

py::object call_with_tuple(const py::object& function, const py::tuple& arguments) {
  PyObject* result =
      or_sleep_at_exit([&] { return PyObject_CallObject(function.ptr(), arguments.ptr()); });
  if (result == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::object>(result);
}

std::shared_ptr<py::object> keep_alive(py::object object) {
  return {new py::object(std::move(object)), [](py::object* owned) {
            const WithGil locked;
            or_sleep_at_exit([&] { owned->release().dec_ref(); });
            delete owned;
          }};
}

}  // namespace bp5::python

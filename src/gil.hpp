// Releasing and taking the GIL. Use these in place of pybind11's, which abort the process if the
// interpreter exits meanwhile.
#pragma once

#include <pybind11/pybind11.h>

#include "bp5/base/interrupt.hpp"

namespace bp5::python {

namespace py = pybind11;

/// Releases the GIL. Meanwhile Python's signal handlers can interrupt the core's waits.
class WithoutGil {
 public:
  WithoutGil();
  WithoutGil(const WithoutGil&) = delete;
  WithoutGil& operator=(const WithoutGil&) = delete;
  ~WithoutGil();

 private:
  InterruptCheck signals_;
  PyThreadState* thread_;
};

/// Holds the GIL, on any thread.
class WithGil {
 public:
  WithGil();
  WithGil(const WithGil&) = delete;
  WithGil& operator=(const WithGil&) = delete;
  ~WithGil();

 private:
  PyGILState_STATE before_;
};

using Unlocked = py::call_guard<WithoutGil>;

template <class Action>
auto without_gil(const Action& action) {
  const WithoutGil unlocked;
  return action();
}

py::object call_with_tuple(const py::object& function, const py::tuple& arguments);

/// As `function(arguments...)`, for Python code that may release the GIL.
template <class... Arguments>
py::object call_python(const py::object& function, const Arguments&... arguments) {
  return call_with_tuple(function, py::make_tuple(arguments...));
}

/// Keeps `object` alive. It may be dropped on any thread.
std::shared_ptr<py::object> keep_alive(py::object object);

}  // namespace bp5::python

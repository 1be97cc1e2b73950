#include "bp5/base/queue.hpp"

#include <cstdio>
#include <cstdlib>

#include "bindings.hpp"

namespace bp5::python {
namespace {

void submit(Queue& queue, const std::string& key, const py::function& job) {
  queue.submit(key, [function = keep_alive(job)] {
    const WithGil locked;
    try {
      call_python(*function);
    } catch (py::error_already_set& error) {
      error.discard_as_unraisable(*function);
    }
  });
}

/// Python's own exit handlers cannot set the status. This one runs after them, and after MPI's.
void fail_at_exit() {
  std::atexit([] {
    std::fflush(nullptr);
    std::_Exit(EXIT_FAILURE);
  });
}

}  // namespace

void register_queue(py::module_& module) {
  module.def("fail_at_exit", &fail_at_exit);
  module.def("heed_interrupts", &heed_interrupts);
  py::class_<StopFlag>(module, "StopFlag")
      .def(py::init<>())
      .def("set", &StopFlag::set)
      .def(
          "run",
          [](const StopFlag& self, const py::function& work) {
            const InterruptCheck check = self.check();
            return call_python(work);
          },
          "work"_a);
  py::class_<Queue>(module, "Queue")
      .def(py::init<>())
      .def("submit", &submit, "key"_a, "job"_a)
      .def("wait", &Queue::wait, Unlocked(), "key"_a)
      .def("drain", &Queue::drain, Unlocked());
  py::class_<Task, std::shared_ptr<Task>>(module, "Task")
      .def("cancel", &Task::cancel)
      .def("wait", &Task::wait, Unlocked())
      .def("rethrow", &Task::rethrow)
      .def_property_readonly("is_running",
                             [](const Task& self) { return self.state() == Task::State::running; })
      .def_property_readonly(
          "is_cancelled", [](const Task& self) { return self.state() == Task::State::cancelled; })
      .def_property(
          "is_seen", [](const Task& self) { return self.is_seen.load(); },
          [](Task& self, bool is_seen) { self.is_seen = is_seen; });
}

}  // namespace bp5::python

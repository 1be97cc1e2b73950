#include "bindings.hpp"

namespace bp5::python {
namespace {

py::object exception_type(Fault fault) {
  const auto own = [](const char* name) -> py::object {
    return py::module_::import("bp5._base.errors").attr(name);
  };
  switch (fault) {
    case Fault::io:
      return py::reinterpret_borrow<py::object>(PyExc_OSError);
    case Fault::bad_value:
      return py::reinterpret_borrow<py::object>(PyExc_ValueError);
    case Fault::bad_type:
      return py::reinterpret_borrow<py::object>(PyExc_TypeError);
    case Fault::no_dataset:
      return own("NotADatasetError");
    case Fault::damaged:
    case Fault::missing_file:
      return own("DamagedError");
    case Fault::unsupported:
    case Fault::later_version:
    case Fault::other_machine:
      return own("UnsupportedError");
    case Fault::locked:
      return own("LockedError");
    case Fault::mismatch:
      return own("MismatchError");
    default:
      return own("AbortedError");
  }
}

}  // namespace

void register_errors() {
  py::register_local_exception_translator([](std::exception_ptr thrown) {
    try {
      std::rethrow_exception(std::move(thrown));
    } catch (const Error& error) {
      const py::object type = exception_type(error.fault());
      // It may hold names from a file.
      const py::object message =
          py::module_::import("bp5._base.errors").attr("printable")(to_text(error.what()));
      // OSError picks its subclass by the code.
      const py::object raised = error.fault() == Fault::io
                                    ? type(error.code(), message, to_text(error.path()))
                                    : type(message);
      if (error.fault() == Fault::missing_file || error.fault() == Fault::later_version) {
        raised.attr("_may_be_intact") = true;  // `bp5.repair` then cuts nothing without `force`.
      }
      // `bp5.verify` and `bp5.repair` then judge nothing.
      if (error.fault() == Fault::other_machine) raised.attr("_is_from_other_machine") = true;
      py::set_error(py::type::of(raised), raised);
    }
  });
}

}  // namespace bp5::python

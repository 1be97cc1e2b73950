// What Python needs of the calls that differ between operating systems.
#include "bp5/base/system.hpp"

#include "bindings.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5::python {

void register_system(py::module_& module) {
  module.attr("system_flavour") = system_flavour();
  module.def("usable_processors", &usable_processors);
  module.def("exchange_names", &exchange_names, Unlocked());
  module.def(
      "sync_folder", [](const std::string& path) { posix_file_system().sync_directory(path); },
      Unlocked());
  module.def(
      "lock_unless_held", [](int file) { return try_lock_file(file) != LockState::held; },
      Unlocked());
  module.def(
      "is_lock_held", [](int file) { return file_lock_state(file) == LockState::held; },
      Unlocked());
  module.def(
      "expect_write",
      [](int file, u64 position, u64 size) {
        if (gains_from_reserving(file)) reserve_space(file, position, size);
      },
      Unlocked());
}

}  // namespace bp5::python

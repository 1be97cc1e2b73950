#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace bp5::python;
  module.attr("__version__") = BP5_VERSION;
  register_errors();
  register_team(module);
  register_writer(module);
  register_reader(module);
}

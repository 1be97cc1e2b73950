#include "bindings.hpp"

PYBIND11_MODULE(_core, module) {
  using namespace bp5::python;
  module.attr("__version__") = BP5_VERSION;
  to_dtype(bp5::DType::int8);  // pybind11 looks NumPy up on first use; that belongs to the import.
  register_errors();
  register_codecs(module);
  register_system(module);
  register_team(module);
  register_queue(module);
  register_options(module);
  register_writer(module);
  register_plain_put(module);
  register_reader(module);
}

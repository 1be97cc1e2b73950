// What the bindings of the writer share.
#pragma once

#include "bp5/write/input/writer.hpp"
#include "guarded.hpp"

namespace bp5::python {

using GuardedWriter = Guarded<Writer>;

/// As `Writer::put`. `data` owns the input. The GIL is released only if the put may wait.
inline bool put_through(GuardedWriter& guarded, Put& put, py::handle data) {
  const bool is_done =
      guarded.try_use([&](Writer& writer) { return writer.is_quick(put) && writer.put(put); });
  if (is_done) return true;
  put.owner = keep_alive(py::reinterpret_borrow<py::object>(data));
  return guarded.use([&](Writer& writer) { return writer.put(put); });
}

}  // namespace bp5::python

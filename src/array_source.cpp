#include "bp5/write/input/array_source.hpp"

#include "bindings.hpp"

namespace bp5::python {
namespace {

/// Calls an object that follows the protocol `ArraySource` in _core.pyi.
class PythonArraySource final : public ArraySource {
 public:
  explicit PythonArraySource(const py::object& source)
      : source_(keep_alive(source)), piece_(keep_alive(py::none())) {}

  ByteSpan cells_from(u64 offset) override { return piece("cells_from", offset); }
  ByteSpan encoded_from(u64 offset) override { return piece("encoded_from", offset); }
  bool has_bounds() const override { return true; }

  Bytes bounds() override {
    const WithGil locked;
    const py::bytes pair = call_python(source_->attr("bounds"));
    return copy_of(bytes_of(pair));
  }

  u64 encoded_size() override {
    const WithGil locked;
    return call_python(source_->attr("encoded_size")).cast<u64>();
  }

  std::shared_ptr<ArraySource> snapshot() override {
    const WithGil locked;
    return python_array_source(call_python(source_->attr("snapshot")));
  }

 private:
  ByteSpan piece(const char* method, u64 offset) {
    const WithGil locked;
    const auto array =
        py::array::ensure(call_python(source_->attr(method), offset), py::array::c_style);
    if (!array || array.size() == 0)
      throw std::logic_error("an array source has handed out no bytes");
    *piece_ = array;
    return {static_cast<const std::byte*>(array.data()), static_cast<std::size_t>(array.nbytes())};
  }

  std::shared_ptr<py::object> source_;
  std::shared_ptr<py::object> piece_;  ///< The last that was handed out.
};

}  // namespace

std::shared_ptr<ArraySource> python_array_source(const py::object& source) {
  return source.is_none() ? nullptr : std::make_shared<PythonArraySource>(source);
}

}  // namespace bp5::python

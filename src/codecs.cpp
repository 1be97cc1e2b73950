#include "bindings.hpp"

namespace bp5::python {
namespace {

/// Lent to Python for one call. The codecs keep no reference to it.
py::memoryview lend(ByteSpan bytes) {
  return py::memoryview::from_memory(bytes.data(), std::ssize(bytes));
}

/// A traceback would keep lent memory within reach, so only the message is passed on.
[[noreturn]] void fail_as(const py::error_already_set& error, Fault otherwise) {
  if (error.matches(PyExc_MemoryError)) throw std::bad_alloc();
  if (!error.matches(PyExc_Exception)) throw error;  // Ctrl-C.
  const bool is_lacking =
      error.matches(PyExc_ImportError) || error.matches(PyExc_NotImplementedError);
  fail(is_lacking ? Fault::unsupported : otherwise, std::string(py::str(error.value())));
}

class PythonCompressor final : public Compressor {
 public:
  explicit PythonCompressor(const py::function& function) : function_(keep_alive(function)) {}

  bool compress(ByteSpan plain, const CodecField& field, Bytes& out) const override {
    const WithGil locked;
    try {
      const py::object chunk =
          call_python(*function_, lend(plain), to_dtype(field.dtype), to_tuple(field.shape));
      if (chunk.is_none()) return false;
      const ByteSpan bytes = bytes_of(chunk.cast<std::string_view>());
      out.assign(bytes.begin(), bytes.end());
      return true;
    } catch (const py::error_already_set& error) {
      fail_as(error, Fault::bad_value);
    }
  }

 private:
  std::shared_ptr<py::object> function_;
};

class PythonDecompressor final : public Decompressor {
 public:
  py::object function;  ///< Guarded by the GIL.

  void decompress(const Codec& codec, const CodecField& field, ByteSpan chunk, MutableBytes out,
                  std::size_t threads) const override {
    const WithGil locked;
    try {
      call_python(function, codec.name, lend(chunk),
                  py::memoryview::from_memory(out.data(), std::ssize(out)), to_dtype(field.dtype),
                  to_tuple(field.shape), field.mode, to_text(field.parameter), threads);
    } catch (const py::error_already_set& error) {
      fail_as(error, Fault::damaged);
    }
  }
};

PythonDecompressor& the_decompressor() {
  static auto& instance = *new PythonDecompressor;  // Threads may outlive `main`.
  return instance;
}

std::shared_ptr<Compressor> make_compressor(std::string_view name, const py::function& function,
                                            const std::string& mode, const std::string& parameter,
                                            u64 chunk_size) {
  auto compressor = std::make_shared<PythonCompressor>(function);
  compressor->codec = find_codec(name);
  if (compressor->codec == nullptr) fail(Fault::bad_value, "the core has no codec ", name);
  compressor->mode = mode;
  compressor->parameter = parameter;
  compressor->chunk_size = chunk_size;
  return compressor;
}

}  // namespace

const Decompressor& python_decompressor() { return the_decompressor(); }

void register_codecs(py::module_& module) {
  py::class_<Compressor, std::shared_ptr<Compressor>>(module, "Compressor")
      .def(py::init(&make_compressor), "name"_a, "function"_a, "mode"_a, "parameter"_a,
           "chunk_size"_a)
      .def_property_readonly("has_chunks",
                             [](const Compressor& self) { return self.codec->has_chunks(); });
  module.def(
      "use_decompressor",
      [](const py::function& function) { the_decompressor().function = function; }, "function"_a);
}

}  // namespace bp5::python

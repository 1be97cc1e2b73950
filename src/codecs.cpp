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
  fail(error.matches(PyExc_ImportError) ? Fault::unsupported : otherwise,
       std::string(py::str(error.value())));
}

class PythonCompressor final : public Compressor {
 public:
  PythonCompressor(u8 id, const py::function& function, std::string mode, std::string parameter)
      : function_(keep_alive(function)) {
    codec = static_cast<Operator>(id);
    zfp_mode = std::move(mode);
    zfp_parameter = std::move(parameter);
  }

  bool compress(ByteSpan plain, const ZfpField& field, Bytes& out) const override {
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
  void decompress(Operator codec, const ZfpField& field, ByteSpan chunk, MutableBytes out,
                  std::size_t threads) const override {
    const WithGil locked;
    try {
      // Loaded with the package. Importing it would run Python code, and may release the GIL.
      const py::object codecs = py::handle(PyImport_GetModuleDict())["bp5._codecs"];
      const auto target = py::memoryview::from_memory(out.data(), std::ssize(out));
      if (codec == Operator::blosc) {
        call_python(codecs.attr("blosc").attr("decompress"), lend(chunk), target, threads);
      } else if (codec == Operator::bzip2) {
        call_python(codecs.attr("bzip2").attr("decompress"), lend(chunk), target);
      } else {
        call_python(codecs.attr("zfp").attr("decompress"), lend(chunk), target,
                    to_dtype(field.dtype), to_tuple(field.shape), field.mode,
                    to_text(field.parameter));
      }
    } catch (const py::error_already_set& error) {
      fail_as(error, Fault::damaged);
    }
  }
};

}  // namespace

const Decompressor& python_decompressor() {
  static const auto& instance = *new PythonDecompressor;  // Threads may outlive `main`.
  return instance;
}

void register_codecs(py::module_& module) {
  py::class_<Compressor, std::shared_ptr<Compressor>>(module, "Compressor")
      .def(py::init([](u8 id, const py::function& function, const std::string& mode,
                       const std::string& parameter) {
             return std::shared_ptr<Compressor>(
                 std::make_shared<PythonCompressor>(id, function, mode, parameter));
           }),
           "operator"_a, "function"_a, "zfp_mode"_a = "", "zfp_parameter"_a = "");
}

}  // namespace bp5::python

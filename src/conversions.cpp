#include "bindings.hpp"

namespace bp5::python {
namespace {

bool describe_type(const py::dtype& dtype, InputArray& input) {
  const auto size = static_cast<std::size_t>(dtype.itemsize());
  const auto store_as = [&](DType type, Marker marker) {
    input.dtype = type;
    input.marker = marker;
    input.is_big_endian = dtype.byteorder() == '>';
    return true;
  };
  const auto among = [&](DType first, DType last) {
    for (auto code = static_cast<u8>(first); code <= static_cast<u8>(last); ++code) {
      const auto type = static_cast<DType>(code);
      if (size_of(type) == size)
        return store_as(type, type == DType::long_double ? kOwnLongDouble : Marker::none);
    }
    return false;
  };
  switch (dtype.kind()) {
    case 'b':
      return store_as(DType::uint8, Marker::boolean);
    case 'i':
      return among(DType::int8, DType::int64);
    case 'u':
      return among(DType::uint8, DType::uint64);
    case 'c':
      return among(DType::complex64, DType::complex128);
    case 'f':
      if (size == 2) return store_as(DType::float32, Marker::half);
      return among(DType::float32, DType::long_double);
    default:
      return false;
  }
}

}  // namespace

py::str to_text(std::string_view bytes) {
  PyObject* text = PyUnicode_DecodeUTF8(bytes.data(), std::ssize(bytes), "surrogateescape");
  if (text == nullptr) throw py::error_already_set();
  return py::reinterpret_steal<py::str>(text);
}

py::list to_texts(const std::vector<std::string>& strings) {
  py::list texts(strings.size());
  for (std::size_t i = 0; i < strings.size(); ++i) texts[i] = to_text(strings[i]);
  return texts;
}

py::bytes to_bytes(ByteSpan bytes) { return {text_of(bytes).data(), bytes.size()}; }

py::tuple to_tuple(ExtentSpan extents) {
  py::tuple tuple(extents.size());
  for (std::size_t i = 0; i < extents.size(); ++i) tuple[i] = extents[i];
  return tuple;
}

py::dtype to_dtype(DType type, Marker marker) {
  if (type == DType::string) return py::dtype("O");
  if (type == DType::long_double && sizeof(long double) != size_of(type)) {
    fail(Fault::other_machine, "long double has no 16 bytes on this machine");
  }
  if (marker == Marker::boolean || marker == Marker::half)
    return py::dtype(std::string(name_of(type, marker)));
  // NumPy's numbers for the types, which cost less than their names.
  constexpr std::array<u8, 16> kNumbers{0, 1, 3, 5, 7, 2, 4, 6, 8, 11, 12, 13, 14, 15, 0, 1};
  return py::dtype(int{kNumbers.at(static_cast<std::size_t>(type))});
}

py::array to_numbers(ByteSpan bytes, DType type, Marker marker) {
  py::array stored(to_dtype(type), std::vector{bytes.size() / size_of(type)});
  std::ranges::copy(bytes, static_cast<std::byte*>(stored.mutable_data()));
  if (marker == Marker::none || marker == kOwnLongDouble) return stored;
  return stored.attr("astype")(to_dtype(type, marker));
}

py::object value_of(const Attribute& attribute) {
  if (is_foreign(attribute.marker))
    require_own_format(attribute.marker, concat("attribute '", attribute.name, "'"));
  const py::object values = attribute.dtype == DType::string
                                ? py::object(to_texts(attribute.strings))
                                : to_numbers(attribute.numbers, attribute.dtype, attribute.marker);
  return attribute.is_array ? values : values[py::int_(0)];
}

void describe_layout(const py::array& array, Layout& layout) {
  layout.ndim = array.ndim();
  if (layout.ndim > kMaxDims) {
    fail(Fault::bad_value, "an array has ", layout.ndim, " dimensions; the limit is ", kMaxDims);
  }
  layout.item_size = array.itemsize();
  for (std::size_t axis = 0; axis < layout.ndim; ++axis) {
    layout.lengths[axis] = array.shape()[axis];
    layout.strides[axis] = array.strides()[axis];
  }
}

bool describe_input(const py::array& array, InputArray& input) {
  if (!describe_type(array.dtype(), input)) return false;
  describe_layout(array, input.view);
  input.view.data = static_cast<const std::byte*>(array.data());
  return true;
}

MutableView writable_view(py::array& array) {
  MutableView view;
  describe_layout(array, view);
  view.data = static_cast<std::byte*>(array.mutable_data());
  return view;
}

}  // namespace bp5::python

// What the parts of the module share.
#pragma once

#include <pybind11/native_enum.h>
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bp5/base/view.hpp"
#include "bp5/format/codec.hpp"
#include "bp5/format/marker.hpp"
#include "bp5/storage/file_system.hpp"
#include "bp5/write/input/input_array.hpp"
#include "gil.hpp"

namespace bp5::python {

using namespace py::literals;

void register_errors();
void register_codecs(py::module_& module);
void register_system(py::module_& module);
void register_team(py::module_& module);
void register_queue(py::module_& module);
void register_options(py::module_& module);
void register_writer(py::module_& module);
void register_plain_put(py::module_& module);
void register_reader(py::module_& module);

/// Names and strings are UTF-8, and other bytes survive the round trip as surrogates.
py::str to_text(std::string_view bytes);
py::list to_texts(const std::vector<std::string>& strings);
py::bytes to_bytes(ByteSpan bytes);
py::tuple to_tuple(ExtentSpan extents);

py::dtype to_dtype(DType type, Marker marker = Marker::none);
/// A copy of stored elements, as a 1-D array of the type that the user gave.
py::array to_numbers(ByteSpan bytes, DType type, Marker marker);
py::object value_of(const Attribute& attribute);

/// Fills in all but the data pointer.
void describe_layout(const py::array& array, Layout& layout);
/// Returns false if BP5 cannot store the array's dtype.
bool describe_input(const py::array& array, InputArray& input);
MutableView writable_view(py::array& array);

/// Null for None.
std::shared_ptr<ArraySource> python_array_source(const py::object& source);

/// Calls a `bp5._read.remote.RemoteFiles`.
std::unique_ptr<FileSystem> python_file_system(const py::object& files);

/// Calls `bp5._codecs`.
const Decompressor& python_decompressor();

}  // namespace bp5::python

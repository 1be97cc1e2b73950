#include "bound_writer.hpp"
#include "bp5/comm/sockets.hpp"
#include "bp5/write/background/async_writer.hpp"

namespace bp5::python {
namespace {

const char* advice_for(char kind) {
  switch (kind) {
    case 'M':
    case 'm':
      return "store astype('int64') with the unit in an attribute, or use bp5.from_xarray";
    case 'U':
    case 'S':
    case 'T':
      return "store one str, or a list of str as an attribute, or use bp5.from_xarray";
    case 'V':
      return "store each field by itself, or raw bytes as view('uint8')";
    case 'c':
      return "store astype('complex128'), or the real and the imaginary part";
    default:
      return "convert it to an array of numbers";
  }
}

void require_input(const py::array& array, InputArray& input, std::string_view what,
                   std::string_view name) {
  if (describe_input(array, input)) return;
  fail(Fault::bad_type, what, " '", name, "': BP5 cannot store the dtype ",
       std::string(py::str(array.dtype())), "; ", advice_for(array.dtype().kind()));
}

bool put_any(GuardedWriter& writer, std::string_view name, const py::object& data, Kind kind,
             const Extents& shape, const Extents& start, bool lend,
             const std::shared_ptr<Compressor>& compressor, const py::object& source) {
  Put put{.name = name, .kind = kind, .shape = shape, .start = start, .compressor = compressor};
  // Python keeps what it lends, since letting go of it needs the GIL.
  if (lend) put.lender = std::shared_ptr<const void>(std::shared_ptr<void>(), data.ptr());
  if (py::isinstance<py::bytes>(data)) {
    put.input.dtype = DType::string;
    put.text = data.cast<std::string_view>();
  } else {
    require_input(data, put.input, "variable", name);
  }
  if (!source.is_none()) {
    put.input = put.input.relocated(nullptr);
    put.input.source = python_array_source(source);
  }
  return put_through(writer, put, data);
}

void set_attribute(GuardedWriter& writer, const std::string& name, const py::object& value,
                   bool with_step) {
  Attribute attribute{name, DType::string};
  if (py::isinstance<py::bytes>(value)) {
    attribute.strings = {value.cast<std::string>()};
  } else if (py::isinstance<py::list>(value)) {
    attribute.is_array = true;
    attribute.strings = value.cast<std::vector<std::string>>();
  } else {
    InputArray input;
    require_input(value, input, "attribute", name);
    attribute = {name, input.dtype, input.view.ndim > 0, Bytes(input.stored_size()),
                 {},   input.marker};
    if (!attribute.numbers.empty()) input.load(0, input.view.cells(), attribute.numbers.data());
  }
  const auto set = [&](Writer& core) {
    core.set_attribute(std::move(attribute), with_step);
    return true;
  };
  if (!writer.try_use(set)) writer.use(set);
}

std::map<std::string, u64> sizes_after_cutting(const std::string& path, std::int64_t keep_steps) {
  const ResumePoint point = find_resume_point({&posix_file_system(), path}, keep_steps);
  const auto [index, steps, formats] = point.sizes_with_closing;
  std::map<std::string, u64> sizes{{std::string(kIndexFile), index},
                                   {std::string(kStepsFile), steps},
                                   {std::string(kFormatsFile), formats}};
  for (u64 number = 0; number < point.subfile_sizes.size(); ++number) {
    sizes[subfile_name(number)] = point.subfile_sizes[number];
  }
  return sizes;
}

/// Without the GIL.
template <class Concrete, class... Arguments>
std::shared_ptr<GuardedWriter> open_as(const std::string& path, bool discard,
                                       const Arguments&... arguments) {
  const Directory directory{discard ? &null_file_system() : &posix_file_system(), path};
  return {new GuardedWriter(std::make_unique<Concrete>(directory, arguments...)),
          [](GuardedWriter* writer) {
            if (!writer->is_inherited()) delete writer;
          }};
}

std::shared_ptr<GuardedWriter> open_async(const std::string& path, bool discard,
                                          const std::shared_ptr<Team>& team,
                                          const std::map<std::size_t, int>& sockets,
                                          const WriteOptions& options, u64 ring_size,
                                          bool gives_way, bool writes_behind, const Queue& queue,
                                          const std::string& key) {
  const auto worker_team =
      std::make_shared<Team>(socket_comm(team->rank(), team->nodes(), sockets));
  return open_as<AsyncWriter>(path, discard, team, worker_team, options,
                              AsyncOptions{ring_size, gives_way, writes_behind}, queue, key);
}

template <auto Method>
auto call_async(GuardedWriter& guarded) {
  return guarded.use([](Writer& writer) { return (dynamic_cast<AsyncWriter&>(writer).*Method)(); });
}

template <auto Method, class... Arguments>
auto call_writer(GuardedWriter& guarded, const Arguments&... arguments) {
  return guarded.use([&](Writer& writer) { return (writer.*Method)(arguments...); });
}

py::dict earlier_attributes(GuardedWriter& writer) {
  py::dict values;
  for (const Attribute& attribute : call_writer<&Writer::earlier_attributes>(writer))
    values[to_text(attribute.name)] = value_of(attribute);
  return values;
}

}  // namespace

void register_writer(py::module_& module) {
  module.def("sizes_after_cutting", &sizes_after_cutting, "path"_a, "keep_steps"_a);
  py::class_<GuardedWriter, std::shared_ptr<GuardedWriter>>(module, "Writer")
      .def_static("open", &open_as<SyncWriter, std::shared_ptr<Team>, WriteOptions>, Unlocked(),
                  "path"_a, "discard"_a, "team"_a, "options"_a)
      .def_static("open_async", &open_async, Unlocked(), "path"_a, "discard"_a, "team"_a,
                  "sockets"_a, "options"_a, "pool_size"_a, "gives_way"_a, "writes_behind"_a,
                  "queue"_a, "key"_a)
      .def_property_readonly("last_task", &call_async<&AsyncWriter::last_task>)
      .def_property_readonly("is_inherited", &GuardedWriter::is_inherited)
      .def("wait", &call_async<&AsyncWriter::wait>)
      .def_property_readonly("step", &call_writer<&Writer::step>)
      .def_property_readonly(
          "warnings",
          [](GuardedWriter& self) { return to_texts(call_writer<&Writer::warnings>(self)); })
      .def("earlier_attributes", &earlier_attributes)
      .def("put", &put_any, "name"_a, "data"_a, "kind"_a, "shape"_a, "start"_a, "lend"_a,
           "compressor"_a.none(true), "source"_a = py::none())
      .def("set_attribute", &set_attribute, "name"_a, "value"_a, "with_step"_a)
      .def("resize", &call_writer<&Writer::resize, std::string, Extents>, "name"_a, "shape"_a)
      .def("begin_step", &call_writer<&Writer::begin_step>)
      .def("commit", &call_writer<&Writer::commit>)
      .def("abort", &call_writer<&Writer::abort, std::string>, "cause"_a)
      .def("close", &call_writer<&Writer::close>)
      .def("abandon", &call_writer<&Writer::abandon>);
}

}  // namespace bp5::python

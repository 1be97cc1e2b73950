#include "bp5/read/reader.hpp"

#include <fnmatch.h>

#include "bindings.hpp"
#include "bp5/read/consistency.hpp"
#include "bp5/read/history.hpp"
#include "bp5/stream/stream_catalog.hpp"

namespace bp5::python {
namespace {

struct OpenDataset {
  /// Without `files`, the path is one of this machine.
  OpenDataset(std::unique_ptr<FileSystem> files, const std::string& path,
              const ReadOptions& options, ByteSpan snapshot)
      : remote(std::move(files)),
        reader(Directory{remote ? remote.get() : &posix_file_system(), path}, options, snapshot),
        attributes(reader.catalog()) {}

  OpenDataset(std::unique_ptr<Catalog> catalog, const ReadOptions& options)
      : reader(std::move(catalog), options), attributes(reader.catalog()) {}

  Catalog& catalog() { return reader.catalog(); }

  std::unique_ptr<FileSystem> remote;
  Reader reader;
  AttributeLog attributes;
};

using Numbers = py::array_t<u64, py::array::c_style | py::array::forcecast>;

ExtentSpan span_of(const Numbers& numbers) {
  return {numbers.data(), static_cast<std::size_t>(numbers.size())};
}

/// Each axis is `(start, count, step)`, or a uint64 array, which is borrowed.
Selection selection_of(const py::list& axes, std::size_t ndim) {
  Selection selection;
  for (const py::handle axis : axes) {
    if (Numbers::check_(axis)) {
      const ExtentSpan list = span_of(py::reinterpret_borrow<Numbers>(axis));
      selection.push_back({.count = list.size(), .list = list.data()});
    } else {
      const auto [start, count, step] = axis.cast<std::array<u64, 3>>();
      if (step == 0) throw py::value_error("the step of a selection cannot be zero");
      selection.push_back({start, count, step});
    }
  }
  if (selection.size() != ndim) throw py::value_error("the selection does not fit the array");
  return selection;
}

MutableView view_for(py::array& out, const StoredArray& array, const Selection& selection) {
  const MutableView view = writable_view(out);
  if (view.item_size != array.variable.item_size ||
      !std::ranges::equal(view.shape(), selection, {}, {}, &Axis::count)) {
    throw py::value_error("the buffer does not fit the selection");
  }
  return view;
}

std::size_t checked_block(const StoredArray& array, std::size_t block) {
  if (block >= array.places.size()) throw py::index_error("no such block");
  return block;
}

void read_selection(OpenDataset& self, const StoredArray& array, const py::list& axes,
                    py::array out, std::string_view fill_value,
                    const std::optional<Numbers>& among) {
  const Selection selection = selection_of(axes, array.ndim);
  const MutableView view = view_for(out, array, selection);
  if (fill_value.size() != view.item_size) throw py::value_error("the fill value does not fit");
  const auto blocks = among ? std::optional(span_of(*among)) : std::nullopt;
  for (const u64 block : blocks.value_or(ExtentSpan())) checked_block(array, block);
  without_gil([&] { self.reader.read(array, selection, view, bytes_of(fill_value), blocks); });
}

void read_steps(OpenDataset& self, const Numbers& steps, std::string_view name,
                const py::list& axes, py::array out, std::string_view fill_value) {
  const MutableView view = writable_view(out);
  const Selection selection = selection_of(axes, view.ndim - 1);
  if (view.lengths[0] != span_of(steps).size() || fill_value.size() != view.item_size ||
      !std::ranges::equal(view.shape().subspan(1), selection, {}, {}, &Axis::count)) {
    throw py::value_error("the buffer does not fit the selection");
  }
  without_gil(
      [&] { self.reader.read_steps(span_of(steps), name, selection, view, bytes_of(fill_value)); });
}

Numbers blocks_in(const StoredArray& array, const py::list& axes) {
  const Selection selection = selection_of(axes, array.ndim);
  const Extents blocks = without_gil([&] { return Reader::blocks_in(array, selection); });
  return Numbers(std::ssize(blocks), blocks.data());
}

void read_block(OpenDataset& self, const StoredArray& array, std::size_t block,
                const py::list& axes, py::array out) {
  const Selection selection = selection_of(axes, array.ndim);
  const MutableView view = view_for(out, array, selection);
  without_gil([&] { self.reader.read_block(array, checked_block(array, block), selection, view); });
}

py::dtype dtype_of(const StoredArray& array, Marker marker) {
  if (array.variable.dtype != DType::structure) return to_dtype(array.variable.dtype, marker);
  py::list names;
  py::list formats;
  py::list offsets;
  for (const Member& member : array.members) {
    const py::object element = to_dtype(member.dtype);
    names.append(to_text(member.name));
    formats.append(member.length == 0 ? element
                                      : py::make_tuple(element, py::make_tuple(member.length)));
    offsets.append(member.offset);
  }
  return {names, formats, offsets, array.variable.item_size};
}

py::object values_of(const StoredArray& array, ByteSpan numbers,
                     const std::vector<std::string>& strings) {
  if (is_foreign(array.marker)) require_own_format(array.marker, array.title());
  if (array.variable.dtype != DType::string)
    return to_numbers(numbers, array.variable.dtype, array.marker);
  return py::module_::import("numpy").attr("array")(to_texts(strings), "O");
}

py::object bounds_of(const StoredArray& array, std::optional<std::size_t> block) {
  const std::size_t count =
      is_value(array.variable.kind) ? volume(array.shape) : array.places.size();
  if (block && *block >= count) throw py::index_error("no such block");
  const Bytes bounds = block ? array.bounds(*block, *block + 1) : array.bounds(0, count);
  if (bounds.empty() || is_foreign(array.marker)) return py::none();
  return py::tuple(to_numbers(bounds, array.variable.dtype, array.marker));
}

py::array table_of(const StoredArray& array, const Extents& tuples) {
  return py::array_t<std::int64_t>({array.places.size(), array.ndim},
                                   reinterpret_cast<const std::int64_t*>(tuples.data()));
}

py::dict attributes_set_in(OpenDataset& self, std::size_t step,
                           const std::vector<std::string>& patterns) {
  const std::vector<Attribute> attributes = without_gil([&] {
    Catalog& catalog = self.catalog();
    return step < catalog.step_count() ? catalog.attributes_set_in(step)
                                       : catalog.closing_attributes();
  });
  py::dict values;
  for (const Attribute& attribute : attributes) {
    const auto matches = [&](const std::string& pattern) {
      return fnmatch(pattern.c_str(), attribute.name.c_str(), FNM_PATHNAME) == 0;
    };
    if (attribute.name.starts_with(kOwnPrefix)) continue;
    if (patterns.empty() || std::ranges::any_of(patterns, matches))
      values[to_text(attribute.name)] = value_of(attribute);
  }
  return values;
}

std::unique_ptr<OpenDataset> join_stream(const std::string& path, std::shared_ptr<Team> team,
                                         double timeout, std::size_t threads) {
  return std::make_unique<OpenDataset>(
      std::make_unique<StreamCatalog>(path, std::move(team), timeout),
      ReadOptions{.threads = threads, .decompressor = &python_decompressor()});
}

std::optional<u64> advance_stream(OpenDataset& self, double timeout) {
  const std::optional<u64> step = dynamic_cast<StreamCatalog&>(self.catalog()).advance(timeout);
  self.attributes.forget_closing_attributes();
  if (step) self.attributes.take_in(*step);
  return step;
}

void register_stored_array(py::module_& module) {
  using Self = const StoredArray&;
  py::class_<StoredArray>(module, "StoredArray")
      .def_property_readonly("name", [](Self self) { return to_text(self.variable.name); })
      .def_property_readonly("kind", [](Self self) { return name_of(self.variable.kind); })
      .def_property_readonly("dtype", [](Self self) { return dtype_of(self, self.marker); })
      .def_property_readonly("stored_dtype", [](Self self) { return dtype_of(self, Marker::none); })
      .def_property_readonly("shape", [](Self self) { return to_tuple(self.shape); })
      .def_property_readonly("values",
                             [](Self self) { return values_of(self, self.numbers, self.strings); })
      .def_property_readonly("starts", [](Self self) { return table_of(self, self.starts); })
      .def_property_readonly("counts", [](Self self) { return table_of(self, self.counts); })
      .def_property_readonly(
          "is_framed", [](Self self) { return std::ranges::any_of(self.places, &Place::framed); })
      .def_property_readonly("block_count", [](Self self) { return self.places.size(); })
      .def_property_readonly("stored_type", [](Self self) { return name_of(self.variable.dtype); })
      .def("writer_of", [](Self self, std::size_t block) { return self.places.at(block).writer; })
      .def_readonly("step", &StoredArray::step)
      .def_readonly("ndim", &StoredArray::ndim)
      .def_readonly("may_be_lossy", &StoredArray::may_be_lossy)
      .def_readonly("writers_disagree", &StoredArray::writers_disagree)
      .def("consistency",
           [](Self self) {
             const auto [outside, overlap, missing_cells] = check_consistency(self);
             return std::tuple(outside, overlap, missing_cells);
           })
      .def("blocks_in", &blocks_in, "axes"_a)
      .def("bounds", &bounds_of, "block"_a);

  py::class_<History>(module, "History")
      .def_readonly("steps", &History::steps)
      .def_readonly("first", &History::first)
      .def_readonly("keeps_shape", &History::keeps_shape)
      .def_readonly("keeps_type", &History::keeps_type)
      .def_property_readonly("values", [](const History& self) {
        return values_of(self.first, self.numbers, self.strings);
      });
}

}  // namespace

void register_reader(py::module_& module) {
  register_stored_array(module);
  using Self = OpenDataset&;
  py::class_<OpenDataset>(module, "Reader")
      .def(py::init([](const std::string& path, std::size_t threads, bool verify_all, bool flatten,
                       std::string_view snapshot, const StorageChoice& storage,
                       std::size_t ranks_on_node, const py::object& files) {
             auto remote = files.is_none() ? nullptr : python_file_system(files);
             return without_gil([&] {
               return std::make_unique<OpenDataset>(
                   std::move(remote), path,
                   ReadOptions{threads, verify_all, flatten, &python_decompressor(), storage,
                               ranks_on_node},
                   bytes_of(snapshot));
             });
           }),
           "path"_a, "threads"_a, "verify_all"_a, "flatten"_a, "snapshot"_a, "storage"_a,
           "ranks_on_node"_a, "files"_a)
      .def_static("join_stream", &join_stream, "path"_a, "team"_a, "timeout"_a, "threads"_a,
                  Unlocked())
      .def("advance", &advance_stream, "timeout"_a, Unlocked())
      .def_property_readonly("storage", [](Self self) { return self.reader.traits().kind; })
      .def("snapshot",
           [](Self self) { return to_bytes(without_gil([&] { return self.reader.snapshot(); })); })
      .def(
          "fingerprint",
          [](Self self) {
            const auto [position, size, value] = self.catalog().fingerprint();
            return std::tuple(position, size, value);
          },
          Unlocked())
      .def(
          "require_earlier",
          [](Self self, const std::string& path, u64 position, u64 size, u64 value) {
            self.catalog().require_earlier({position, size, value}, path);
          },
          "path"_a, "position"_a, "size"_a, "value"_a, Unlocked())
      .def("format", [](Self self) { return self.catalog().format(); })
      .def(
          "step_count", [](Self self) { return self.catalog().step_count(); }, Unlocked())
      .def(
          "refresh",
          [](Self self) {
            constexpr std::array kStates{"closed", "alive", "dead", "unknown"};
            const WriterState state = self.catalog().refresh();
            self.attributes.forget_closing_attributes();
            return kStates.at(static_cast<std::size_t>(state));
          },
          Unlocked())
      .def(
          "step_names",
          [](Self self, std::size_t step) {
            return to_texts(*without_gil([&] { return self.catalog().names(step); }));
          },
          "step"_a)
      .def(
          "names",
          [](Self self, const Numbers& steps) {
            py::dict runs;
            for (const auto& [name, edges] :
                 without_gil([&] { return names_in(self.catalog(), span_of(steps)); })) {
              runs[to_text(name)] = to_tuple(edges);
            }
            return runs;
          },
          "steps"_a)
      .def(
          "find",
          [](Self self, std::size_t step, std::string_view name) {
            return self.catalog().find(step, name);
          },
          "step"_a, "name"_a, Unlocked())
      .def(
          "history",
          [](Self self, const Numbers& steps, std::string_view name) {
            return without_gil([&] { return history_of(self.catalog(), span_of(steps), name); });
          },
          "steps"_a, "name"_a)
      .def(
          "attribute_names",
          [](Self self, std::size_t step, std::string_view prefix) {
            return to_texts(without_gil([&] { return self.attributes.names(step, prefix); }));
          },
          "step"_a, "prefix"_a)
      .def(
          "attribute",
          [](Self self, std::size_t step, std::string_view name) -> py::object {
            const auto found = without_gil([&] { return self.attributes.find(step, name); });
            return found ? value_of(*found) : py::none();
          },
          "step"_a, "name"_a)
      .def(
          "require_stored",
          [](Self self, const StoredArray& array, const py::list& axes) {
            const Selection selection = selection_of(axes, array.ndim);
            without_gil([&] { self.reader.require_stored(array, selection); });
          },
          "array"_a, "axes"_a)
      .def(
          "require_block",
          [](Self self, const StoredArray& array, std::size_t block) {
            self.reader.require_stored(array, checked_block(array, block));
          },
          "array"_a, "block"_a, Unlocked())
      .def("attributes_set_in", &attributes_set_in, "step"_a, "patterns"_a)
      .def(
          "verify",
          [](Self self, const StoredArray& array) {
            const auto [checked, unchecked] = self.reader.verify(array);
            return std::pair(checked, unchecked);
          },
          "array"_a, Unlocked())
      .def(
          "efficient_run",
          [](Self self, const StoredArray& array) { return self.reader.efficient_run(array); },
          "array"_a)
      .def("read", &read_selection, "array"_a, "axes"_a, "out"_a.noconvert(), "fill_value"_a,
           "among"_a)
      .def("read_steps", &read_steps, "steps"_a, "name"_a, "axes"_a, "out"_a.noconvert(),
           "fill_value"_a)
      .def("read_block", &read_block, "array"_a, "block"_a, "axes"_a, "out"_a.noconvert());
}

}  // namespace bp5::python

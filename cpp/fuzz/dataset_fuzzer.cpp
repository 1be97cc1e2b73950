// Asks everything of a dataset made of arbitrary bytes. Only `Error` may come of it.
#include "bp5/read/consistency.hpp"
#include "bp5/read/history.hpp"
#include "bp5/read/reader.hpp"
#include "bp5/write/journal/resume.hpp"
#include "tests/memory_file_system.hpp"

namespace bp5 {
namespace {

constexpr std::size_t kMostSteps = 8;
constexpr std::size_t kMostBlocks = 4;
constexpr u64 kMostBytes = 64 * kKiB;

/// A refusal ends only its own question, so that the later ones are asked too.
template <class Action>
void attempt(Action action) {
  try {
    action();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
  }
}

/// Each file is a u8 length, a path, a u32 length and the contents; see make_seeds.py.
void unpack(ByteSpan input, FileSystem& files) {
  for (Cursor cursor(Region(input, "input")); !cursor.done();) {
    const auto path = cursor.items(cursor.get<u8>("length"), 1, "path").as<std::string>();
    const u64 size = cursor.get<u32>("length");
    const auto bytes = cursor.items(std::min(size, cursor.remaining()), 1, "file").as<Bytes>();
    files.make_directory("/" + path.substr(0, path.rfind('/') + 1));
    files.open(path, OpenMode::create)->write(0, bytes);
  }
}

/// Calls `read` for the first cells of `shape`, and for cells spread all over it.
template <class Read>
void read_samples(ExtentSpan shape, u64 item_size, Read read) {
  if (item_size > kMostBytes) return;
  for (const bool spread : {false, true}) {
    Selection selection;
    Extents counts;
    u64 bytes = item_size;
    for (const u64 length : shape) {
      const u64 count = std::min<u64>(length, bytes * 3 > kMostBytes ? 1 : 3);
      selection.push_back({0, count, spread && count > 1 ? (length - 1) / (count - 1) : 1});
      counts.push_back(count);
      bytes *= count;
    }
    if (bytes == 0) return;
    Bytes out(bytes);
    attempt([&] { read(selection, {Layout::row_major(counts, item_size), out.data()}); });
  }
}

void examine_array(Reader& reader, const StoredArray& array) {
  check_consistency(array);
  if (is_value(array.variable.kind)) return;
  array.bounds(0, array.places.size());
  attempt([&] { reader.verify(array); });
  const u64 item_size = array.variable.item_size;
  if (array.variable.kind != Kind::local) {
    read_samples(array.shape, item_size, [&](const Selection& selection, const MutableView& out) {
      reader.read(array, selection, out, Bytes(item_size));
    });
  }
  for (std::size_t block = 0; block < std::min(array.places.size(), kMostBlocks); ++block) {
    read_samples(array.count_of(block), item_size,
                 [&](const Selection& selection, const MutableView& out) {
                   reader.read_block(array, block, selection, out);
                 });
  }
}

void examine(const Directory& directory, bool verify_all) {
  Reader reader(directory, {.threads = 1, .verify_all = verify_all});
  Catalog& catalog = reader.catalog();
  Extents steps;
  for (std::size_t step = 0; step < std::min(catalog.step_count(), kMostSteps); ++step) {
    steps.push_back(step);
    attempt([&] { catalog.attributes_set_in(step); });
    attempt([&] {
      const Names names = catalog.names(step);
      for (const std::string& name : *names) {
        attempt([&] { examine_array(reader, catalog.find(step, name).value()); });
      }
    });
  }
  attempt([&] {
    const auto names = names_in(catalog, steps);
    if (!names.empty()) history_of(catalog, steps, names.rbegin()->first);
  });
  attempt([&] { AttributeLog(catalog).names(catalog.step_count(), ""); });
  attempt([&] { Reader(directory, {.threads = 1}, reader.snapshot()); });
  catalog.refresh();
}

}  // namespace
}  // namespace bp5

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer chooses the name.
extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  using namespace bp5;
  MemoryFileSystem files;
  const Directory directory{&files, "d.bp"};
  attempt([&] { unpack(std::as_bytes(std::span(data, size)), files); });
  attempt([&] { examine(directory, size % 2 == 0); });
  attempt([&] { find_resume_point(directory, std::nullopt); });
  attempt([&] { find_resume_point(directory, 1); });
  return 0;
}

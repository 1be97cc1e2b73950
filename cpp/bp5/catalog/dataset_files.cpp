#include "bp5/catalog/dataset_files.hpp"

#include "bp5/base/error.hpp"
#include "bp5/base/parallel.hpp"
#include "bp5/format/index.hpp"

namespace bp5 {
namespace {

Bytes start_of(const ReadFile& file, u64 size, const StorageTraits& traits) {
  Bytes bytes(std::min(size, std::max<u64>(traits.request_size, kMiB)));
  bytes.resize(file.read_up_to(0, bytes));
  return bytes;
}

void side_by_side(const std::vector<std::function<void()>>& tasks) {
  parallel_for(tasks.size(), tasks.size(), [&](std::size_t task, std::size_t) { tasks[task](); });
}

}  // namespace

DatasetFiles DatasetFiles::open(const Directory& directory) {
  DatasetFiles files{directory.open_for_reading(kIndexFile)};
  const auto read_index = [&] {
    files.index_size = files.index->size();
    files.index_start = start_of(*files.index, files.index_size, directory.traits);
  };
  if (!directory.traits.is_far()) {
    read_index();
    return files;
  }

  const auto open_if_there = [&](std::string_view name, std::unique_ptr<ReadFile>& file,
                                 u64& size) {
    try {
      file = directory.open_for_reading(name);
      size = file->size();
    } catch (const Error&) {
      file.reset();  // Whoever needs it will try again, and report why.
    }
  };
  std::unique_ptr<ReadFile> formats;
  u64 formats_size = 0;
  side_by_side({read_index, [&] { open_if_there(kStepsFile, files.steps, files.steps_size); },
                [&] { open_if_there(kFormatsFile, formats, formats_size); }});

  // A writer that replaces a dataset deletes the old files before it commits a step. So those that
  // still have their names after the index has shown one belong to it.
  std::atomic<bool> may_be_others = files.index_size <= kIndexHeaderSize;
  const auto check = [&](const ReadFile* file) {
    return [&, file] {
      if (file == nullptr || file->is_replaced()) may_be_others = true;
    };
  };
  side_by_side({check(files.index.get()), check(files.steps.get()), check(formats.get()), [&] {
                  if (formats)
                    files.formats_start = start_of(*formats, formats_size, directory.traits);
                }});
  if (may_be_others) {
    files.steps.reset();
    files.steps_size = 0;
    files.formats_start.clear();
  }
  return files;
}

}  // namespace bp5

// What a walk over the steps of a local BP4 dataset reads.
#include <numeric>

#include "bp5/catalog/open.hpp"
#include "bp5/read/history.hpp"
#include "memory_file_system.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

class Bp4Walk : public testing::Test {
 protected:
  static constexpr u64 kStepCount = 20;

  struct Reads {
    u64 count = 0;
    u64 bytes = 0;
  };

  /// An index of one variable, whose blocks are described in `size` bytes that nobody looks at.
  static Bytes index_of_variables(u64 size) {
    Bytes entry(6);  // Its number and group.
    put<u16>(entry, 1);
    put<char>(entry, 'x');
    entry.resize(entry.size() + 11 + size);  // After the order, the type and the block count.
    Bytes index(12);
    put<u32>(index, static_cast<u32>(entry.size()));
    append(index, entry);
    return index;
  }

  std::unique_ptr<Catalog> open_steps_of(u64 size) {
    Bytes index(kBp4HeaderSize);
    std::ranges::copy(bytes_of("ADIOS-BP v"), index.begin());
    index[37] = std::byte{4};
    Bytes metadata = index;
    for (u64 step = 0; step < kStepCount; ++step) {
      const u64 begin = metadata.size();
      append(metadata, index_of_variables(size));
      put<std::array<u64, 8>>(index, {step + 1, 0, begin, begin, metadata.size(), metadata.size()});
    }
    files.make_directory(directory.path);
    directory.open(kIndexFile, OpenMode::create)->write(0, index);
    directory.open(kStepsFile, OpenMode::create)->write(0, metadata);
    std::iota(steps.begin(), steps.end(), 0);
    return open_catalog(directory);
  }

  Reads reads_of(const std::function<void()>& action) {
    Reads reads;
    files.set_hook([&](const MemoryFileSystem::Operation& operation) {
      if (operation.call == MemoryFileSystem::Call::read) {
        ++reads.count;
        reads.bytes += operation.size;
      }
      return MemoryFileSystem::Outcome();
    });
    action();
    files.set_hook(nullptr);
    return reads;
  }

  MemoryFileSystem files;
  Directory directory{&files, "/old.bp"};
  Extents steps = Extents(kStepCount);
};

TEST_F(Bp4Walk, ReadsSmallStepsTogether) {
  const auto catalog = open_steps_of(100);
  EXPECT_EQ(reads_of([&] { history_of(*catalog, steps, "other"); }).count, 2U);  // And one check.
}

TEST_F(Bp4Walk, ReadsOnlyWhatItNeedsOfLargeSteps) {
  const auto catalog = open_steps_of(256 * kKiB);
  EXPECT_LT(reads_of([&] { history_of(*catalog, steps, "other"); }).bytes, 64 * kKiB);
}

TEST_F(Bp4Walk, NamesARestartAsTheCause) {
  const auto catalog = open_steps_of(100);
  const auto metadata = directory.open(kStepsFile, OpenMode::update);
  metadata->truncate(metadata->size() / 2);
  EXPECT_FAULT(history_of(*catalog, steps, "other"), damaged, "cut back or replaced");
}

TEST_F(Bp4Walk, HoldsNothingAfterAFailure) {
  const auto catalog = open_steps_of(100);
  const auto give_up = [](std::size_t /*at*/) { fail(Fault::aborted, "enough"); };
  EXPECT_FAULT(visit_steps(*catalog, steps, give_up), aborted, "enough");
  Fingerprint unchecked;
  EXPECT_EQ(reads_of([&] { catalog->find_unchecked(5, "other", unchecked); }).count, 1U);
}

}  // namespace
}  // namespace bp5

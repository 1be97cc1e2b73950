#include "bp5/write/transport/write_behind.hpp"

#include "support.hpp"

namespace bp5 {
namespace {

using RangesInMiB = std::vector<std::pair<u64, u64>>;

/// Notes the hints, joining those that continue each other.
struct HintedFile final : File {
  HintedFile() : File("data.0") {}

  void start_flush(u64 position, u64 size) override {
    if (flushed.empty() || flushed.back().second != position / kMiB)
      flushed.emplace_back(position / kMiB, 0);
    flushed.back().second = (position + size) / kMiB;
  }
  void release_cache(u64 position, u64 size) override {
    released.emplace_back(position / kMiB, (position + size) / kMiB);
  }

  u64 size() const override { return 0; }
  void truncate(u64 /*size*/) override {}
  void sync() override {}
  void close() override {}
  LockState try_lock() override { return LockState::free; }
  LockState lock_state() const override { return LockState::free; }
  bool is_replaced() const override { return false; }
  std::ptrdiff_t read_some(u64 /*position*/, MutableBytes /*out*/) const override { return 0; }
  std::ptrdiff_t write_some(u64 /*position*/, ByteSpan /*bytes*/, ByteSpan /*tail*/) override {
    return 0;
  }

  RangesInMiB flushed;
  RangesInMiB released;
};

void write_steps_to(HintedFile& file, const RangesInMiB& steps) {
  WriteBehind behind;
  for (const auto& [begin, end] : steps) {
    behind.release(file);
    behind.note(begin * kMiB, (end - begin) * kMiB);
    while (behind.flush_some(file)) {
    }
  }
}

TEST(WriteBehind, LeavesASmallFileAlone) {
  HintedFile file;
  write_steps_to(file, {{0, 128}, {128, 256}, {256, 257}});
  EXPECT_EQ(file.flushed, RangesInMiB());
  EXPECT_EQ(file.released, RangesInMiB());
}

TEST(WriteBehind, SparesTheEndAndWhatEarlierRunsWrote) {
  HintedFile file;
  write_steps_to(file, {{1000, 1300}, {1300, 1400}, {1400, 1500}, {1500, 1600}});
  EXPECT_EQ(file.flushed, (RangesInMiB{{1000, 1344}}));
  EXPECT_EQ(file.released, (RangesInMiB{{1000, 1044}, {1000, 1144}, {1044, 1244}}));
}

TEST(WriteBehind, StartsAgainAfterADiscardedStep) {
  HintedFile file;
  write_steps_to(file, {{0, 900}, {0, 300}});
  EXPECT_EQ(file.flushed, (RangesInMiB{{0, 644}, {0, 44}}));
}

}  // namespace
}  // namespace bp5

#include <atomic>
#include <set>
#include <thread>

#include "bp5/storage/lustre.hpp"
#include "bp5/write/transport/subfile_assignment.hpp"
#include "marked_steps.hpp"

namespace bp5::marked {
namespace {

constexpr std::array kStrategies{Aggregation::everyone_writes, Aggregation::everyone_writes_serial,
                                 Aggregation::two_level_shm, Aggregation::data_size_based};

bool writes_subfile(const MemoryFileSystem::Operation& operation) {
  return operation.call == MemoryFileSystem::Call::write &&
         operation.path.find("data.") != std::string::npos;
}

TEST(Strategies, WorkOn256Ranks) {
  constexpr u64 kRanks = 256;
  Extents nodes;
  for (u64 rank = 0; rank < kRanks; ++rank) nodes.push_back(rank / 32);
  for (const Aggregation strategy : kStrategies) {
    MemoryFileSystem files;
    const Directory directory{&files, "run.bp"};
    run_on_threads(nodes, [&](const std::shared_ptr<Comm>& comm) {
      SyncWriter writer(directory, std::make_shared<Team>(comm),
                        {.subfiles = 12, .aggregation = strategy, .shm_size = kMiB});
      const u64 rank = comm->rank();
      const u64 one = 1;
      for (u64 step = 0; step < 2; ++step) {
        const u64 value = 1000 * step + rank;
        const View view{Layout::row_major({&one, 1}, 8),
                        reinterpret_cast<const std::byte*>(&value)};
        writer.begin_step();
        writer.put({"a", Kind::global, {view, DType::uint64}, {}, {&kRanks, 1}, {&rank, 1}});
        writer.commit();
      }
      writer.close();
    });
    Reader reader(directory);
    Extents found(kRanks);
    reader.read(reader.catalog().find(1, "a").value(), {{0, kRanks}},
                {Layout::row_major({&kRanks, 1}, 8), reinterpret_cast<std::byte*>(found.data())},
                Bytes(8));
    Extents wanted(kRanks);
    std::iota(wanted.begin(), wanted.end(), 1000);
    EXPECT_EQ(found, wanted);
  }
}

TEST(Strategies, SerialRanksNeverWriteOneSubfileAtOnce) {
  MemoryFileSystem files;
  std::atomic<int> writing = 0;
  files.set_hook([&](const MemoryFileSystem::Operation& operation) {
    if (!writes_subfile(operation)) return MemoryFileSystem::Outcome();
    EXPECT_EQ(++writing, 1);
    std::this_thread::sleep_for(std::chrono::milliseconds(2));
    --writing;
    return MemoryFileSystem::Outcome();
  });
  const Job job{
      {0, 1, 0, 1}, {.subfiles = 1, .aggregation = Aggregation::everyone_writes_serial}, {2, 4}};
  write({&files, "run.bp"}, job);
  EXPECT_EQ(read({&files, "run.bp"}), job.attempts);
}

TEST(Strategies, OnlyAggregatorsWrite) {
  for (const u64 subfiles : {1, 2, 6}) {
    MemoryFileSystem files;
    std::mutex mutex;
    std::set<std::thread::id> writers;
    files.set_hook([&](const MemoryFileSystem::Operation& operation) {
      const std::scoped_lock lock(mutex);
      if (writes_subfile(operation)) writers.insert(std::this_thread::get_id());
      return MemoryFileSystem::Outcome();
    });
    const Job job{
        Extents(6),
        {.subfiles = subfiles, .aggregation = Aggregation::two_level_shm, .aggregators = 2},
        {2, 4}};
    write({&files, "run.bp"}, job);
    EXPECT_EQ(read({&files, "run.bp"}), job.attempts);
    EXPECT_EQ(writers.size(), 2U);
  }
}

TEST(Strategies, LargeBlocksAreAligned) {
  for (const Aggregation strategy : kStrategies) {
    MemoryFileSystem files;
    const Directory directory{&files, "run.bp"};
    const Job job{
        {0, 0, 0}, {.subfiles = 1, .aggregation = strategy, .alignment = 12288}, {2, 4, 6}, 4};
    write(directory, job);
    EXPECT_EQ(read(directory), job.attempts);
    EXPECT_EQ(Reader(directory).catalog().find(1, "large").value().places.at(0).position, 12288U);
  }
}

TEST(Strategies, SubfilesAreBalancedByBytes) {
  EXPECT_EQ(balance_subfiles(Extents{10, 90, 40, 0, 30, 10}, 2), (Extents{1, 0, 1, 0, 1, 1}));
}

TEST(Striping, IsSetBeforeTheSubfilesAreMade) {
  struct Striped : MemoryFileSystem {
    bool set_striping(const std::string& directory, u64 count, u64 size) override {
      calls.push_back(concat(directory, " ", count, " ", size, " ",
                             kind(directory) == PathKind::directory,
                             kind(directory + "/data.0") == PathKind::missing));
      return true;
    }
    std::vector<std::string> calls;
  } files;
  write({&files, "run.bp"}, {{0, 0}, {.stripe_count = 8, .stripe_size = kMiB}, {2}});
  EXPECT_EQ(files.calls, std::vector<std::string>{"run.bp 8 1048576 11"});
}

TEST(Striping, RequestHasLustresLayout) {
  const LustreStriping request = LustreStriping::of(~u64{0}, 4 * kMiB);
  EXPECT_EQ((std::bit_cast<std::array<u32, 8>>(request)),
            (std::array<u32, 8>{0x0bd10bd0, 1, 0, 0, 0, 0, 0x400000, 0xffffffff}));
}

}  // namespace
}  // namespace bp5::marked

// How many requests far storage gets, and what holds under the habits of NFS.
#include <condition_variable>
#include <thread>

#include "bp5/read/history.hpp"
#include "marked_steps.hpp"

namespace bp5::marked {
namespace {

using Call = MemoryFileSystem::Call;
using Operation = MemoryFileSystem::Operation;

Marks marks_up_to(u64 count) {
  Marks marks(count);
  std::iota(marks.begin(), marks.end(), 1);
  return marks;
}

class NetworkStorage : public testing::Test {
 protected:
  struct Calls {
    std::vector<Operation> all;
    std::set<std::thread::id> threads;

    u64 count(Call call) const { return std::ranges::count(all, call, &Operation::call); }
    /// What goes to the metadata server, apart from opening.
    u64 lookups() const { return count(Call::kind) + count(Call::is_replaced) + count(Call::size); }
  };

  Calls calls_of(const std::function<void()>& action) {
    std::mutex mutex;
    Calls calls;
    files.set_hook([&](const Operation& operation) {
      const std::scoped_lock lock(mutex);
      calls.all.push_back(operation);
      calls.threads.insert(std::this_thread::get_id());
      return MemoryFileSystem::Outcome();
    });
    action();
    files.set_hook(nullptr);
    return calls;
  }

  /// Whether `count` transfers of values were ever under way together. Each waits for that.
  bool waits_side_by_side(u64 count, const std::function<void()>& action) {
    std::mutex mutex;
    std::condition_variable arrived;
    u64 waiting = 0;
    bool has_given_up = false;
    files.set_hook([&](const Operation& operation) {
      std::unique_lock lock(mutex);
      if (operation.size > kPiece / 2 && !has_given_up) {
        ++waiting;
        arrived.notify_all();
        has_given_up |=
            !arrived.wait_for(lock, std::chrono::seconds(20), [&] { return waiting >= count; });
      }
      return MemoryFileSystem::Outcome();
    });
    action();
    files.set_hook(nullptr);
    return waiting >= count && !has_given_up;
  }

  /// Each rank puts `blocks` blocks of `cells` values in each step.
  void write_blocks(const Extents& nodes, u64 steps, u64 blocks, u64 cells) {
    run_on_threads(nodes, [&](const std::shared_ptr<Comm>& comm) {
      SyncWriter writer(directory, std::make_shared<Team>(comm), {});
      const u64 total = nodes.size() * blocks * cells;
      for (u64 step = 0; step < steps; ++step) {
        writer.begin_step();
        for (u64 block = 0; block < blocks; ++block) {
          const u64 start = (comm->rank() * blocks + block) * cells;
          Extents values(cells);
          std::iota(values.begin(), values.end(), start);
          const View view{Layout::row_major({&cells, 1}, 8),
                          reinterpret_cast<const std::byte*>(values.data())};
          writer.put({"a", Kind::global, {view, DType::uint64}, {}, {&total, 1}, {&start, 1}});
        }
        writer.commit();
      }
      writer.close();
    });
  }

  static void expect_blocks(Reader& reader, u64 start, u64 count) {
    Extents values(count);
    const MutableView out{Layout::row_major({&count, 1}, 8),
                          reinterpret_cast<std::byte*>(values.data())};
    reader.read(reader.catalog().find(0, "a").value(), {{start, count}}, out, Bytes(8));
    Extents expected(count);
    std::iota(expected.begin(), expected.end(), start);
    EXPECT_TRUE(values == expected);
  }

  static constexpr u64 kPiece = kMiB;  ///< The request size.
  MemoryFileSystem files{{StorageKind::network, 128 * kKiB, kPiece, kPiece, 8}};
  Directory directory{&files, "run.bp"};
};

TEST_F(NetworkStorage, AThousandSmallBlocksTakeOneRequestEachWay) {
  const Calls writing = calls_of([&] { write_blocks({0}, 1, 1000, 10); });
  EXPECT_EQ(std::ranges::count_if(writing.all,
                                  [](const Operation& operation) {
                                    return operation.call == Call::write &&
                                           operation.path == "run.bp/data.0";
                                  }),
            1);
  Reader reader(directory);
  EXPECT_LE(calls_of([&] { expect_blocks(reader, 0, 10'000); }).count(Call::read), 4);
}

TEST_F(NetworkStorage, OpeningAndAHistoryTakeNoMoreRequestsForMoreSteps) {
  const auto requests = [&](u64 steps) {
    write(directory, {{0}, {}, marks_up_to(steps)});
    return calls_of([&] {
             Reader reader(directory);
             Extents all(steps);
             std::iota(all.begin(), all.end(), 0);
             EXPECT_EQ(history_of(reader.catalog(), all, "odd").steps.size(), steps / 2);
             const Extents shape{steps, kFieldCells};
             Extents values(steps * kFieldCells);
             reader.read_steps(
                 all, "field", {{0, kFieldCells}},
                 {Layout::row_major(shape, 8), reinterpret_cast<std::byte*>(values.data())},
                 Bytes(8));
             EXPECT_EQ(values.back(), values_of(steps, steps - 1, kFieldCells).back());
           })
        .all.size();
  };
  EXPECT_LE(requests(4), 25);
  EXPECT_LE(requests(300), 25);
}

TEST_F(NetworkStorage, LargeBlocksTravelInAlignedRequestsSideBySide) {
  constexpr u64 kCells = 8 * kPiece / 8;
  for (const Operation& operation : calls_of([&] { write_blocks({0}, 2, 1, kCells); }).all) {
    if (operation.call != Call::write || operation.size <= kPiece / 2) continue;
    EXPECT_EQ((operation.position + operation.size) % kPiece, 0);
  }
  EXPECT_TRUE(waits_side_by_side(6, [&] { write_blocks({0}, 1, 1, kCells); }));
  EXPECT_TRUE(waits_side_by_side(6, [&] { write_blocks({0}, 1, 1024, kCells / 1024); }));
  Reader reader(directory, {.threads = 1});
  EXPECT_TRUE(waits_side_by_side(6, [&] { expect_blocks(reader, 0, kCells); }));
}

TEST_F(NetworkStorage, TheRanksOfANodeShareTheRequestsInFlight) {
  write_blocks({0}, 1, 1, 8 * kPiece / 8);
  Reader reader(directory, {.threads = 1, .ranks_on_node = 128});
  EXPECT_EQ(calls_of([&] { expect_blocks(reader, 0, 8 * kPiece / 8); }).threads.size(), 1);
}

TEST_F(NetworkStorage, AWritingRankAddsOneOpenAndACommitAsksNothing) {
  Extents nodes(256);
  for (u64 rank = 0; rank < nodes.size(); ++rank) nodes[rank] = rank / 128;
  const auto cost = [&](const std::string& path, const Extents& ranks, u64 steps) {
    directory.path = path;
    const Calls calls = calls_of([&] { write_blocks(ranks, steps, 1, 10); });
    return Extents{calls.count(Call::open), calls.lookups(), calls.count(Call::list)};
  };
  const Extents alone = cost("a.bp", {0}, 1);
  EXPECT_EQ(alone, (Extents{5, 13, 1}));
  EXPECT_EQ(cost("b.bp", {0}, 5), alone);
  EXPECT_EQ(cost("c.bp", nodes, 3), (Extents{alone[0] + 255, alone[1], alone[2]}));
}

TEST_F(NetworkStorage, AReadingRankOpensOnlyTheIndexUntilItReads) {
  write_blocks({0}, 3, 1, 10);
  Bytes snapshot;
  const Calls first = calls_of([&] { Reader reader(directory); });
  EXPECT_EQ((Extents{first.count(Call::open), first.lookups(), first.count(Call::list)}),
            (Extents{3, 6, 0}));
  snapshot = Reader(directory).snapshot();
  EXPECT_EQ(calls_of([&] { Reader other(directory, {}, snapshot); }).all.size(), 1);
}

class Nfs : public testing::Test {
 protected:
  Directory on_node(u64 node) { return {&files.on_node(node), "run.bp"}; }

  MemoryFileSystem files{StorageTraits::of(StorageKind::nfs)};
};

TEST_F(Nfs, TheModelHasItsHabits) {
  files.make_directory("run.bp");
  EXPECT_FALSE(on_node(1).has("a"));
  const auto first = on_node(0).open("a", OpenMode::create);
  EXPECT_FALSE(on_node(1).has("a"));
  const auto second = on_node(1).open("a", OpenMode::create);
  first->write(0, bytes_of("x"));
  first->sync();
  EXPECT_EQ(second->size(), 0);
  second->write(1, bytes_of("y"));
  second->sync();
  EXPECT_EQ(files.open("run.bp/a", OpenMode::read)->read_rest(), packed<char>({0, 'y'}));
  files.set_hook([](const Operation& operation) {
    return MemoryFileSystem::Outcome{operation.call == Call::write ? EDQUOT : 0};
  });
  first->write(0, bytes_of("z"));
  EXPECT_FAULT(first->sync(), io, "quota");
}

TEST_F(Nfs, ANodeThatRemembersTheFolderAsMissingStillWrites) {
  EXPECT_EQ(files.on_node(1).kind("run.bp"), PathKind::missing);
  const Job job{{0, 1}, {}, {1, 2}};
  EXPECT_TRUE(write({&files, "run.bp"}, job) == (Report{true, job.attempts, true}));
  EXPECT_EQ(read(on_node(2)), job.attempts);
}

TEST_F(Nfs, NodesOfSeveralRanksShareASubfileWithEveryStrategy) {
  for (const Aggregation aggregation :
       {Aggregation::everyone_writes, Aggregation::everyone_writes_serial,
        Aggregation::two_level_shm, Aggregation::data_size_based}) {
    const Job job{{0, 1, 0, 1}, {.subfiles = 1, .aggregation = aggregation}, {1, 2, 3}, 2};
    EXPECT_TRUE(write({&files, "run.bp"}, job) == (Report{true, job.attempts, true}));
    EXPECT_EQ(read(on_node(2)), job.attempts);
  }
}

TEST_F(Nfs, AFollowerKeepsNoBytesOfADiscardedStep) {
  const Job job{{0}, {}, {}, 4};
  run_on_threads({0}, [&](const std::shared_ptr<Comm>& comm) {
    SyncWriter writer(on_node(0), std::make_shared<Team>(comm), {});
    const auto commit = [&](u64 mark) {
      writer.begin_step();
      put_step(writer, job, 0, mark);
      writer.commit();
    };
    commit(2);
    const auto subfile = files.open("run.bp/data.0", OpenMode::update);
    subfile->write(subfile->size(), Bytes(kMiB));
    Reader follower(on_node(1));
    EXPECT_EQ(read_steps(follower), Marks{2});
    commit(4);
    follower.catalog().refresh();
    EXPECT_EQ(read_steps(follower), (Marks{2, 4}));
  });
}

TEST_F(Nfs, ARestartOnAnotherNodeIsNoticed) {
  write({&files, "run.bp"}, {{0}, {.checksums = false}, {2, 4}});
  Reader reader(on_node(1));
  reader.catalog().find(1, "field");
  write({&files, "run.bp"},
        {{0}, {.mode = WriteMode::append, .keep_steps = 1, .checksums = false}, {6}});
  EXPECT_EQ(read_step(reader, 1), kRefused);
}

TEST_F(Nfs, AFollowerOnAnotherNodeGetsEveryStep) {
  const Job job{{0}};
  run_on_threads({0}, [&](const std::shared_ptr<Comm>& comm) {
    SyncWriter writer(on_node(0), std::make_shared<Team>(comm), {});
    Reader follower(on_node(1));
    for (u64 mark = 1; mark <= 4; ++mark) {
      writer.begin_step();
      put_step(writer, job, 0, mark);
      writer.commit();
      EXPECT_EQ(follower.catalog().refresh(), WriterState::alive);
      EXPECT_EQ(read_steps(follower), marks_up_to(mark));
    }
    writer.close();
    EXPECT_EQ(follower.catalog().refresh(), WriterState::closed);
  });
}

}  // namespace
}  // namespace bp5::marked

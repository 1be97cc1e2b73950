// A failure at each storage call of a write in turn, then a read and an append.
#include <atomic>

#include "marked_steps.hpp"

namespace bp5::marked {
namespace {

using Call = MemoryFileSystem::Call;

/// How the ranks write. A new way of aggregating needs only an entry in `arrangements`.
struct Arrangement {
  std::string name;
  Extents nodes;
  WriteOptions options;
  bool is_async = false;
  StorageKind storage = StorageKind::local;
};

/// With requests so small that the large block fills several.
StorageTraits traits_of(StorageKind kind) {
  if (kind == StorageKind::local) return {};
  return {kind, kKiB, BlockWriter::kSmallBlock / 4, kLargestPage, 4};
}

std::vector<Arrangement> arrangements() {
  constexpr StorageKind kNfs = StorageKind::nfs;
  const WriteOptions shm{
      .subfiles = 1, .aggregation = Aggregation::two_level_shm, .shm_size = 64 * kKiB};
  const WriteOptions by_size{.subfiles = 2, .aggregation = Aggregation::data_size_based};
  return {
      {"SeparateSubfiles", {0, 0}, {.subfiles = 2}},
      {"SharedSubfile", {0, 0}, {.subfiles = 1}},
      {"MergedByNode", {0, 0}, {.merging = Merging::node}},
      {"AsyncAlone", {0}, {}, true},
      {"AsyncSharedSubfile", {0, 0}, {.subfiles = 1}, true},
      {"SubfileAcrossNodes", {0, 1}, {.subfiles = 1}},
      {"Serial", {0, 0}, {.aggregation = Aggregation::everyone_writes_serial}},
      {"TwoLevelShm", {0, 0}, {.aggregation = Aggregation::two_level_shm, .shm_size = 64 * kKiB}},
      {"TwoLevelShmAcrossNodes", {0, 0, 1}, shm},
      {"DataSizeBased", {0, 0, 0}, by_size},
      // Ranks of one node share no subfile here: their order would change the number of requests.
      {"Network", {0, 0}, {.subfiles = 2}, false, StorageKind::network},
      {"NfsSubfileAcrossNodes", {0, 1}, {.subfiles = 1}, false, kNfs},
      {"NfsAsync", {0, 1}, {.subfiles = 1}, true, kNfs},
      {"NfsTwoLevelShm", {0, 1}, shm, false, kNfs},
      {"NfsDataSizeBased", {0, 1, 2}, by_size, false, kNfs}};
}

enum class Start : u8 { fresh, replacing, keeping_steps };

/// The `number`th call of one kind on one file. Unlike a count of all calls, it does not depend on
/// which rank runs first.
struct Site {
  Call call;
  std::string path;
  u64 number = 0;
};

bool transfers(Call call) { return call == Call::read || call == Call::write; }

/// A kill at any other call leaves the same files as one at the next of these.
bool changes_files(Call call) {
  return call == Call::open || call == Call::make_directory || call == Call::remove ||
         call == Call::rename || call == Call::write || call == Call::truncate ||
         call == Call::sync || call == Call::sync_directory;
}

Marks followed_by(Marks first, const Marks& second) {
  first.insert(first.end(), second.begin(), second.end());
  return first;
}

class Faults : public testing::TestWithParam<std::tuple<Arrangement, Start>> {
 protected:
  using Operation = MemoryFileSystem::Operation;
  using Outcome = MemoryFileSystem::Outcome;
  using Hook = MemoryFileSystem::Hook;

  Faults() {
    const auto& [arrangement, start] = GetParam();
    job = {arrangement.nodes,
           arrangement.options,
           {12, 13},
           start == Start::fresh ? 13U : 0U,
           arrangement.is_async};
    if (start == Start::fresh) return;
    old = {2, 4, 5};
    old_files = contents_after({{0, 0, 0}, {.subfiles = 3}, old});
    if (start == Start::replacing) return;
    job.options.mode = WriteMode::append;
    job.options.keep_steps = 1;
    kept = {old[0]};
  }

  Report run(const Hook& hook) {
    directory.file_system = &files.emplace(traits_of(std::get<0>(GetParam()).storage));
    restore(directory, old_files);
    files->set_hook(hook);
    Report report = write(directory, job);
    files->set_hook(nullptr);
    return report;
  }

  /// Runs the job once for each call that `is_wanted`. `strike` answers that call, `afterwards`
  /// all later ones, and `check` looks at what is left.
  void sweep(bool (*is_wanted)(Call), const Hook& strike, const Hook& afterwards,
             const std::function<void(const Report&)>& check) {
    std::mutex mutex;
    std::vector<Site> sites;
    std::map<std::pair<Call, std::string>, u64> counts;
    run([&](const Operation& operation) {
      const std::scoped_lock lock(mutex);
      const u64 number = counts[{operation.call, operation.path}]++;
      if (is_wanted(operation.call)) sites.push_back({operation.call, operation.path, number});
      return Outcome();
    });
    ASSERT_FALSE(sites.empty());
    std::ranges::sort(sites, {}, [](const Site& s) { return std::tie(s.path, s.call, s.number); });
    for (const Site& site : sites) {
      SCOPED_TRACE(concat("call ", int(site.call), " number ", site.number, " on ", site.path));
      std::atomic<u64> seen = 0;
      const Report report = run([&](const Operation& operation) {
        if (seen > site.number) return afterwards ? afterwards(operation) : Outcome();
        const bool is_alike = operation.call == site.call && operation.path == site.path;
        return is_alike && seen++ == site.number ? strike(operation) : Outcome();
      });
      ASSERT_GT(seen, site.number);
      check(report);
      if (HasFailure()) return;
    }
  }

  /// A write gets halfway, and any other call fails.
  static Outcome tear(const Operation& operation) {
    if (operation.call == Call::write && operation.size > 1) return {0, operation.size / 2};
    return {EIO};
  }
  static Outcome dead(const Operation& /*operation*/) { return {EIO}; }

  void expect_append(const Marks& before, std::optional<std::int64_t> keep_steps = {}) {
    const Job append{{1}, {.mode = WriteMode::append, .keep_steps = keep_steps}, {21}};
    EXPECT_TRUE(write(directory, append) == (Report{true, {21}, true}));
    EXPECT_EQ(read(directory), followed_by(before, {21}));
  }

  /// Expects the committed steps and no others. A writer that died may have published one more
  /// step than it could report.
  void expect_committed(const Report& report, bool has_died) {
    const Marks found = read(directory);
    std::vector<Marks> allowed{followed_by(kept, report.committed)};
    if (!report.opened) {
      allowed.push_back(old);
    } else if (has_died && report.committed.size() < job.attempts.size()) {
      allowed.push_back(followed_by(allowed[0], {job.attempts[report.committed.size()]}));
    }
    EXPECT_TRUE(std::ranges::count(allowed, found) > 0)
        << "found " << testing::PrintToString(found) << ", not one of "
        << testing::PrintToString(allowed);
    expect_append(found);
  }

  void expect_unnoticed(const Report& report) {
    EXPECT_TRUE(report == (Report{true, job.attempts, true}));
    EXPECT_EQ(read(directory), followed_by(kept, job.attempts));
  }

  void lose_some() {
    const bool names = random.below(4) > 0;
    files->lose_power({names, [&](const std::string&) { return random.below(2) == 0; }});
  }

  Job job;
  Marks old;
  Marks kept;
  Contents old_files;
  Random random{1};
  std::optional<MemoryFileSystem> files;
  Directory directory{nullptr, "run.bp"};
};

std::string name_of_case(const testing::TestParamInfo<Faults::ParamType>& info) {
  constexpr std::array<std::string_view, 3> starts{"Fresh", "Replacing", "KeepingSteps"};
  return concat(std::get<0>(info.param).name, starts.at(int(std::get<1>(info.param))));
}

INSTANTIATE_TEST_SUITE_P(, Faults,
                         testing::Combine(testing::ValuesIn(arrangements()),
                                          testing::Values(Start::fresh, Start::replacing,
                                                          Start::keeping_steps)),
                         name_of_case);

TEST_P(Faults, ShortTransfersGoUnnoticed) {
  expect_unnoticed(run([](const Operation& call) { return Outcome{0, call.size / 2 + 1}; }));
}

TEST_P(Faults, InterruptionsGoUnnoticed) {
  expect_unnoticed(run([](const Operation& operation) {
    thread_local bool is_retry = false;
    if (!transfers(operation.call) || std::exchange(is_retry, !is_retry)) return Outcome();
    return Outcome{EINTR};
  }));
}

TEST_P(Faults, OneErrorLosesAtMostItsStep) {
  job.options.durable = true;  // It makes all the calls that the default does, and more.
  sweep([](Call) { return true; }, [](const Operation&) { return Outcome{ENOSPC}; }, nullptr,
        [&](const Report& report) {
          // In the background, a failure also cancels the steps that are queued.
          if (report.opened && !job.is_async)
            EXPECT_GE(report.committed.size() + 1, job.attempts.size());
          expect_committed(report, false);
        });
}

TEST_P(Faults, ADiskThatStaysFullKeepsTheCommittedSteps) {
  sweep([](Call call) { return call == Call::write; }, tear,
        [](const Operation& later) { return Outcome{later.call == Call::write ? ENOSPC : 0}; },
        [&](const Report& report) { expect_committed(report, false); });
}

TEST_P(Faults, AKillKeepsTheCommittedSteps) {
  sweep(changes_files, tear, dead, [&](const Report& report) { expect_committed(report, true); });
}

TEST_P(Faults, APowerLossKeepsDurableSteps) {
  job.options.durable = true;
  sweep(changes_files, tear, dead, [&](const Report& report) {
    random.below(3) == 0 ? files->lose_power() : lose_some();
    expect_committed(report, true);
  });
}

TEST_P(Faults, APowerLossGivesNoWrongValue) {
  const Marks intended = followed_by(kept, job.attempts);
  sweep(changes_files, tear, dead, [&](const Report&) {
    lose_some();
    Marks found = read(directory);
    for (std::size_t step = 0; step < found.size(); ++step) {
      const auto is_from = [&](const Marks& marks) {
        return step < marks.size() && marks[step] == found[step];
      };
      EXPECT_TRUE(found[step] == kRefused || is_from(intended) || is_from(old)) << "step " << step;
    }
    // As `bp5 repair` does, go back to the last whole step.
    found.erase(std::ranges::find(found, kRefused), found.end());
    EXPECT_GE(found.size(), kept.size());
    expect_append(found, std::ssize(found));
  });
}

}  // namespace
}  // namespace bp5::marked

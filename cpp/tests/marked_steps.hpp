// Datasets in which every value tells which attempt at which step wrote it.
#pragma once

#include <sys/socket.h>

#include <numeric>

#include "bp5/comm/sockets.hpp"
#include "bp5/comm/threads.hpp"
#include "bp5/read/reader.hpp"
#include "bp5/write/background/async_writer.hpp"
#include "memory_file_system.hpp"
#include "support.hpp"

namespace bp5::marked {

/// The mark of each step.
using Marks = std::vector<u64>;
/// In place of a mark: some read of the step was refused.
inline constexpr u64 kRefused = 0;

inline constexpr u64 kFieldCells = 12;
inline constexpr u64 kLargeCells = BlockWriter::kSmallBlock / 8 + 1;
inline constexpr u64 kMarkUnit = 1'000'000'000;

struct Job {
  Extents nodes{0};
  WriteOptions options;
  Marks attempts;         ///< A step is tried with each, whatever became of the one before.
  u64 large_attempt = 0;  ///< The mark whose step has a block that is written through.
  bool is_async = false;
};

struct Report {
  bool opened = false;
  Marks committed;
  bool closed = false;
  bool operator==(const Report&) const = default;
};

inline Extents values_of(u64 mark, u64 step, u64 cells) {
  Extents values(cells);
  std::iota(values.begin(), values.end(), mark * kMarkUnit + step * 1'000'000);
  return values;
}

inline Attribute attribute_of(const std::string& name, const Extents& values) {
  return {name, DType::uint64, true, copy_of(std::as_bytes(std::span(values)))};
}

inline void put_step(Writer& writer, const Job& job, u64 rank, u64 mark) {
  const auto put = [&](std::string_view name, Kind kind, u64 cells, u64 start, u64 count) {
    const Extents values = values_of(mark, writer.step(), cells);
    const std::size_t ndim = kind == Kind::global ? 1 : 0;
    const View view{Layout::row_major({&count, ndim}, 8),
                    reinterpret_cast<const std::byte*>(&values[start])};
    writer.put({name, kind, {view, DType::uint64}, {}, {&cells, ndim}, {&start, ndim}});
  };
  const u64 share = kFieldCells / job.nodes.size();
  put("field", Kind::global, kFieldCells, rank * share, share);
  // Odd marks need another format, so that mmd.0 grows after the first step too.
  if (mark % 2 == 1) put("odd", Kind::scalar, 1, 0, 1);
  if (mark == job.large_attempt && rank + 1 == job.nodes.size()) {
    put("large", Kind::global, kLargeCells, 0, kLargeCells);
  }
  writer.set_attribute(attribute_of("mark", values_of(mark, writer.step(), 1)), true);
}

template <class Action>
bool succeeds(Action action) {
  try {
    action();
    return true;
  } catch (const Error&) {
    return false;
  }
}

inline Report write_at_once(const Directory& directory, const Job& job,
                            const std::shared_ptr<Team>& team) {
  Report report;
  std::optional<SyncWriter> writer;
  report.opened = succeeds([&] { writer.emplace(directory, team, job.options); });
  if (!report.opened) return report;
  for (const u64 mark : job.attempts) {
    if (!succeeds([&] { writer->begin_step(); })) break;
    // A put that fails dooms the step, so the commit must fail too.
    succeeds([&] { put_step(*writer, job, team->rank(), mark); });
    if (succeeds([&] { writer->commit(); })) report.committed.push_back(mark);
  }
  succeeds([&] { writer->set_attribute(attribute_of("end", {1}), false); });  // It may read.
  report.closed = succeeds([&] { writer->close(); });
  return report;
}

using Sockets = std::map<std::size_t, int>;

inline Report write_in_background(const Directory& directory, const Job& job,
                                  const std::shared_ptr<Team>& team, const Sockets& sockets) {
  Queue queue;
  AsyncWriter writer(directory, team,
                     std::make_shared<Team>(socket_comm(team->rank(), job.nodes, sockets)),
                     job.options, {.ring_size = 2 * kKiB}, queue, "");
  const std::shared_ptr<Task> opening = writer.last_task();
  std::vector<std::pair<u64, std::shared_ptr<Task>>> steps;
  for (const u64 mark : job.attempts) {
    succeeds([&] {
      writer.begin_step();
      put_step(writer, job, team->rank(), mark);
      writer.commit();
      steps.emplace_back(mark, writer.last_task());
    });
  }
  writer.set_attribute(attribute_of("end", {1}), false);
  writer.close();
  queue.drain();
  const auto is_done = [](const auto& task) { return task->state() == Task::State::done; };
  Report report{is_done(opening), {}, is_done(opening) && is_done(writer.last_task())};
  for (const auto& [mark, task] : steps) {
    if (is_done(task)) report.committed.push_back(mark);
  }
  return report;
}

inline std::vector<Sockets> connect_all(std::size_t ranks) {
  std::vector<Sockets> sockets(ranks);
  for (std::size_t low = 0; low < ranks; ++low) {
    for (std::size_t high = low + 1; high < ranks; ++high) {
      std::array<int, 2> pair{};
      EXPECT_EQ(socketpair(AF_UNIX, SOCK_STREAM, 0, pair.data()), 0);
      std::tie(sockets[low][high], sockets[high][low]) = std::tuple_cat(pair);
    }
  }
  return sockets;
}

/// Carries on after errors, and expects that every rank is told the same.
inline Report write(const Directory& directory, const Job& job) {
  std::vector<Report> reports(job.nodes.size());
  const std::vector<Sockets> sockets = connect_all(job.is_async ? job.nodes.size() : 0);
  run_on_threads(job.nodes, [&](const std::shared_ptr<Comm>& comm) {
    const auto team = std::make_shared<Team>(comm);
    auto& files = dynamic_cast<MemoryFileSystem&>(*directory.file_system);
    const Directory own{&files.on_node(job.nodes[comm->rank()]), directory.path};
    reports[comm->rank()] = job.is_async
                                ? write_in_background(own, job, team, sockets[comm->rank()])
                                : write_at_once(own, job, team);
  });
  for (const Report& report : reports) EXPECT_TRUE(report == reports[0]) << "the ranks disagree";
  return reports[0];
}

/// Expects that each read is refused or gives the values of one and the same mark.
inline u64 read_step(Reader& reader, u64 step) {
  u64 mark = kRefused;
  bool is_whole = true;
  const auto expect = [&](const Bytes& bytes, u64 cells) {
    const auto values = Region(bytes, "").as<Extents>();
    if (mark == kRefused) mark = values.at(0) / kMarkUnit;
    EXPECT_TRUE(mark != kRefused && values == values_of(mark, step, cells)) << "step " << step;
  };
  const auto read = [&](std::string_view name, u64 cells) {
    std::optional<StoredArray> array;
    is_whole &= succeeds([&] {
      array = reader.catalog().find(step, name);
      if (!array) return;
      if (is_value(array->variable.kind)) return expect(array->numbers, cells);
      ASSERT_EQ(array->shape, Extents{cells});
      Bytes out(8 * cells);
      reader.read(*array, {{0, cells}}, {Layout::row_major(array->shape, 8), out.data()}, Bytes(8));
      expect(out, cells);
    });
    return array.has_value();
  };
  const bool has_field = read("field", kFieldCells);
  const bool has_odd = read("odd", 1);
  read("large", kLargeCells);
  is_whole &= succeeds([&] {
    const std::vector<Attribute> attributes = reader.catalog().attributes_set_in(step);
    const auto found = std::ranges::find(attributes, "mark", &Attribute::name);
    ASSERT_TRUE(found != attributes.end()) << "step " << step;
    expect(found->numbers, 1);
  });
  if (!is_whole) return kRefused;
  EXPECT_TRUE(has_field && has_odd == (mark % 2 == 1)) << "step " << step;
  return mark;
}

inline Marks read_steps(Reader& reader) {
  Marks marks(reader.catalog().step_count());
  for (u64 step = 0; step < marks.size(); ++step) marks[step] = read_step(reader, step);
  return marks;
}

/// No marks if there is no dataset.
inline Marks read(const Directory& directory) {
  if (!directory.has(kIndexFile)) return {};
  if (!directory.has(kFormatsFile) && directory.open(kIndexFile, OpenMode::read)->size() == 0)
    return {};
  Reader reader(directory, {.threads = 1});
  return read_steps(reader);
}

using Contents = std::map<std::string, Bytes>;

/// The files that `job` makes.
inline Contents contents_after(const Job& job) {
  MemoryFileSystem files;
  const Directory directory{&files, "run.bp"};
  EXPECT_TRUE(write(directory, job) == (Report{true, job.attempts, true}));
  Contents contents;
  for (const std::string& name : files.list(directory.path)) {
    contents[name] = directory.open(name, OpenMode::read)->read_rest();
  }
  return contents;
}

/// Makes the files, safe from a power loss.
inline void restore(const Directory& directory, const Contents& contents) {
  if (contents.empty()) return;
  directory.file_system->make_directory(directory.path);
  for (const auto& [name, bytes] : contents) {
    const auto file = directory.open(name, OpenMode::create);
    file->write(0, bytes);
    file->sync();
  }
  directory.file_system->sync_directory(directory.path);
  directory.file_system->sync_directory(directory.path_of(".."));
}

}  // namespace bp5::marked

#include <atomic>

#include "bp5/comm/threads.hpp"
#include "bp5/read/reader.hpp"
#include "bp5/write/sync_writer.hpp"
#include "memory_file_system.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

using Operation = MemoryFileSystem::Operation;
using Outcome = MemoryFileSystem::Outcome;

InputArray input_of(const Extents& values, ExtentSpan count) {
  return {{Layout::row_major(count, 8), reinterpret_cast<const std::byte*>(values.data())},
          DType::uint64};
}

void put_scalar(SyncWriter& writer, std::string_view name, u64 value) {
  writer.put({name, Kind::scalar, input_of({value}, {})});
}

Attribute text_attribute(const std::string& name, const std::string& text) {
  return {.name = name, .dtype = DType::string, .strings = {text}};
}

/// Cells `[begin, end)` of an array that differs in each step.
Extents ramp(u64 step, u64 begin, u64 end) {
  Extents values(end - begin);
  for (u64 i = begin; i < end; ++i) values[i - begin] = 1'000'000 * step + i;
  return values;
}

Extents read_whole(Reader& reader, std::size_t step, std::string_view name) {
  const StoredArray array = reader.catalog().find(step, name).value();
  if (is_value(array.variable.kind)) return Region(array.numbers, "").as<Extents>();
  Selection selection;
  for (const u64 length : array.shape) selection.push_back({0, length});
  Extents values(volume(array.shape));
  reader.read(array, selection,
              {Layout::row_major(array.shape, 8), reinterpret_cast<std::byte*>(values.data())},
              packed<u64>({~u64{0}}));
  return values;
}

class Dataset : public testing::Test {
 protected:
  void write(const Extents& nodes, const WriteOptions& options,
             const std::function<void(SyncWriter&, u64 rank)>& job) {
    run_on_threads(nodes, [&](const std::shared_ptr<Comm>& comm) {
      SyncWriter writer(directory, std::make_shared<Team>(comm), options);
      job(writer, comm->rank());
      writer.close();
    });
  }

  /// Begins a step with one row of "field" and `rank % 3` cells of "joined" from each rank.
  static void put_sample(SyncWriter& writer, u64 rank, u64 ranks, u64 row) {
    const u64 step = writer.step();
    writer.begin_step();
    put_scalar(writer, "step", step);
    writer.put({"field",
                Kind::global,
                input_of(ramp(step, rank * row, (rank + 1) * row), Extents{1, row}),
                {},
                Extents{ranks, row},
                Extents{rank, 0}});
    writer.put(
        {"joined", Kind::joined,
         input_of(ramp(step, joined_before(rank), joined_before(rank + 1)), Extents{rank % 3})});
    writer.put({"rank", Kind::local_value, input_of(ramp(step, rank, rank + 1), {})});
  }

  void write_samples(const Extents& nodes, const WriteOptions& options, u64 steps, u64 row) {
    write(nodes, options, [&](SyncWriter& writer, u64 rank) {
      for (u64 step = 0; step < steps; ++step) {
        put_sample(writer, rank, nodes.size(), row);
        writer.commit();
      }
    });
  }

  void expect_samples(u64 ranks, u64 steps, u64 row) {
    Reader reader(directory, {.threads = 3, .verify_all = true});
    ASSERT_EQ(reader.catalog().step_count(), steps);
    for (u64 step = 0; step < steps; ++step) {
      EXPECT_EQ(read_whole(reader, step, "step"), Extents{step});
      const Extents field = ramp(step, 0, ranks * row);
      EXPECT_TRUE(read_whole(reader, step, "field") == field) << "step " << step;
      EXPECT_EQ(reader.catalog().find(step, "field")->bounds(0, ranks),
                packed<u64>({field.front(), field.back()}));
      EXPECT_EQ(read_whole(reader, step, "joined"), ramp(step, 0, joined_before(ranks)));
      EXPECT_EQ(read_whole(reader, step, "rank"), ramp(step, 0, ranks));
    }
  }

  static u64 joined_before(u64 rank) { return rank / 3 * 3 + (rank % 3 == 2 ? 1 : 0); }

  MemoryFileSystem files;
  Directory directory{&files, "run.bp"};
};

constexpr u64 kSmallRow = 5;
constexpr u64 kLargeRow = BlockWriter::kSmallBlock / 8 + 3;

class DatasetOnNodes : public Dataset, public testing::WithParamInterface<Extents> {};

INSTANTIATE_TEST_SUITE_P(, DatasetOnNodes,
                         testing::ValuesIn(std::vector<Extents>{
                             {0}, {0, 0, 0, 0}, {0, 0, 1, 1, 2}, {0, 1, 0, 1}}));

TEST_P(DatasetOnNodes, RoundTripsWithAnyNumberOfSubfiles) {
  const u64 ranks = GetParam().size();
  for (u64 subfiles = 1; subfiles <= ranks; ++subfiles) {
    for (const u64 row : {kSmallRow, kLargeRow}) {
      SCOPED_TRACE(concat(subfiles, " subfiles, rows of ", row));
      write_samples(GetParam(), {.subfiles = subfiles}, 2, row);
      EXPECT_EQ(files.list(directory.path).size(), 3 + subfiles);
      expect_samples(ranks, 2, row);
    }
  }
}

TEST_P(DatasetOnNodes, AppendsWithOtherSubfiles) {
  const u64 ranks = GetParam().size();
  write_samples(GetParam(), {.subfiles = ranks}, 3, kSmallRow);
  write_samples(GetParam(), {WriteMode::append, 1, 2}, 2, kSmallRow);
  write_samples(GetParam(), {WriteMode::append, ranks}, 1, kSmallRow);
  expect_samples(ranks, 5, kSmallRow);
}

TEST_P(DatasetOnNodes, AFullDiskLosesOnlyItsStep) {
  const u64 ranks = GetParam().size();
  for (const std::string_view file : {"data.0", "mmd.0", "md.0", "md.idx"}) {
    SCOPED_TRACE(file);
    std::atomic<int> room = -1;  // One short write succeeds, and the next write fails.
    files.set_hook([&](const Operation& operation) -> Outcome {
      const bool is_hit = operation.call == MemoryFileSystem::Call::write &&
                          operation.path.ends_with(concat("/", file)) && room >= 0;
      return is_hit ? Outcome{room-- > 0 ? 0 : ENOSPC, 3} : Outcome();
    });
    write(GetParam(), {.subfiles = 1}, [&](SyncWriter& writer, u64 rank) {
      put_sample(writer, rank, ranks, kSmallRow);
      writer.commit();
      if (rank == 0) room = 1;
      put_sample(writer, rank, ranks, kSmallRow);
      put_scalar(writer, "lost", 1);
      EXPECT_THROW(writer.commit(), Error);
      put_sample(writer, rank, ranks, kSmallRow);
      writer.commit();
    });
    files.set_hook(nullptr);
    expect_samples(ranks, 2, kSmallRow);
    EXPECT_FALSE(Reader(directory).catalog().find(1, "lost"));
  }
}

TEST_P(DatasetOnNodes, DurableStepsSurviveAPowerLoss) {
  const u64 ranks = GetParam().size();
  run_on_threads(GetParam(), [&](const std::shared_ptr<Comm>& comm) {
    SyncWriter writer(directory, std::make_shared<Team>(comm), {.durable = true});
    put_sample(writer, comm->rank(), ranks, kLargeRow);
    writer.commit();
    put_sample(writer, comm->rank(), ranks, kLargeRow);
  });
  files.lose_power();
  expect_samples(ranks, 1, kLargeRow);
}

TEST_F(Dataset, RoundTripsThroughHundredsOfSubfiles) {
  Extents nodes(300);
  for (u64 rank = 0; rank < nodes.size(); ++rank) nodes[rank] = rank / 16;
  write_samples(nodes, {.subfiles = 300}, 1, kSmallRow);
  EXPECT_TRUE(directory.has("data.299"));
  expect_samples(300, 1, kSmallRow);
}

TEST_F(Dataset, RoundTripsBlocksThatTakeSeveralThreads) {
  write_samples({0, 0}, {.subfiles = 1}, 1, 300'001);
  expect_samples(2, 1, 300'001);
}

TEST_F(Dataset, RanksThatDisagreeOrAbortPublishNothing) {
  write({0, 0, 1, 1}, {.subfiles = 2}, [](SyncWriter& writer, u64 rank) {
    put_sample(writer, rank, rank == 3 ? 5 : 4, kLargeRow);
    EXPECT_FAULT(writer.commit(), mismatch, "'field' has the shape");
    put_sample(writer, rank, 4, kLargeRow);
    if (rank == 2) {
      writer.abort("it diverged");
    } else {
      EXPECT_FAULT(writer.commit(), aborted, "rank 2 failed while writing a step: it diverged");
    }
    put_sample(writer, rank, 4, kSmallRow);
    writer.commit();
  });
  expect_samples(4, 1, kSmallRow);
  EXPECT_LT(directory.open("data.1", OpenMode::read)->size(), BlockWriter::kSmallBlock);
}

TEST_F(Dataset, AnAttributeThatFailedAStepCanBeCorrected) {
  write({0, 0}, {}, [](SyncWriter& writer, u64 rank) {
    const Attribute text = text_attribute("a", "text");
    const Attribute number{.name = "a", .numbers = packed<double>({1})};
    writer.set_attribute(rank == 0 ? text : number, false);
    writer.begin_step();
    EXPECT_FAULT(writer.commit(), mismatch, "attribute 'a'");
    writer.set_attribute(text, false);
    writer.begin_step();
    writer.commit();
    EXPECT_FAULT(writer.set_attribute(number, false), bad_type, "attribute 'a'");
  });
  EXPECT_EQ(Reader(directory).catalog().attributes_set_in(0),
            std::vector{text_attribute("a", "text")});
}

TEST_F(Dataset, AReaderFollowsAnAppendThatReplacesTheClosingStep) {
  write({0}, {}, [](SyncWriter& writer, u64) {
    writer.begin_step();
    put_scalar(writer, "old", 1);
    writer.commit();
    writer.set_attribute(text_attribute("end", "yes"), false);
  });
  Reader reader(directory);
  EXPECT_EQ(reader.catalog().closing_attributes().size(), 1U);
  write_samples({0}, {WriteMode::append}, 1, kSmallRow);
  EXPECT_EQ(reader.catalog().refresh(), WriterState::closed);
  EXPECT_EQ(read_whole(reader, 1, "field"), ramp(1, 0, kSmallRow));
  EXPECT_EQ(reader.catalog().attributes_set_in(1), std::vector{text_attribute("end", "yes")});
}

TEST_F(Dataset, AReaderNeverTakesASubfileOfAReplacement) {
  write_samples({0}, {.checksums = false}, 1, kSmallRow);
  Reader reader(directory);
  files.set_hook([&](const Operation& operation) {
    if (operation.call == MemoryFileSystem::Call::open && operation.path.ends_with("data.0")) {
      files.set_hook(nullptr);
      write_samples({0}, {}, 1, kLargeRow);
    }
    return Outcome();
  });
  EXPECT_FAULT(read_whole(reader, 0, "field"), damaged, "was replaced");
}

class RestartedDataset : public Dataset {
 protected:
  /// Steps from `first` to 2, with the same metadata whatever the `mark`, and no checksums.
  void write_marked(std::int64_t first, u64 mark) {
    const WriteOptions options{.mode = WriteMode::append, .keep_steps = first, .checksums = false};
    write({0}, options, [&](SyncWriter& writer, u64 /*rank*/) {
      while (writer.step() < 3) {
        const Extents cells{0, mark, 9};
        const Extents shape{3};
        writer.begin_step();
        writer.put({"a", Kind::global, input_of(cells, shape), {}, shape, Extents{0}});
        writer.commit();
      }
    });
  }
};

TEST_F(RestartedDataset, NoMomentOfARestartMixesTwoRuns) {
  u64 refusals = 0;
  // It ends once the reader makes too few calls for the restart to happen.
  for (u64 moment = 0, calls = 0; calls >= moment; ++moment) {
    write_marked(0, 1);
    calls = 0;
    files.set_hook([&](const Operation& /*operation*/) {
      if (calls++ == moment) {
        files.set_hook(nullptr);
        write_marked(1, 2);
      }
      return Outcome();
    });
    Extents marks;
    try {
      Reader reader(directory, {.threads = 1});
      for (const u64 step : Extents{1, 2, 1}) {
        marks.push_back(read_whole(reader, step, "a")[1]);
        if (step == 2) reader.catalog().refresh();
      }
    } catch (const Error& error) {
      EXPECT_TRUE(error.is_damage()) << error.what();
      ++refusals;
    }
    files.set_hook(nullptr);
    for (const u64 mark : marks) EXPECT_EQ(mark, marks.front()) << "call " << moment;
  }
  EXPECT_GT(refusals, 0U);
}

TEST_F(RestartedDataset, AnotherRankDoesNotTakeTheNewRunForThatOfTheSnapshot) {
  write_marked(0, 1);
  const Bytes snapshot = Reader(directory).snapshot();
  write_marked(1, 2);
  Reader other(directory, {}, snapshot);
  EXPECT_EQ(read_whole(other, 0, "a")[1], 1U);
  EXPECT_FAULT(read_whole(other, 1, "a"), damaged, "cut back");
}

TEST(VariableTable, RefusesBlocksThatCouldNotBeReadBack) {
  VariableTable table(true, false);
  const Extents one{1};
  for (const Kind kind : {Kind::global, Kind::local}) {
    EXPECT_FAULT(table.admit({"x", kind, input_of(one, {})}), bad_value, "one dimension");
  }
}

}  // namespace
}  // namespace bp5

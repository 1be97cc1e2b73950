// Every byte of a closed dataset changed in turn, and every file cut at every length.
#include "marked_steps.hpp"

namespace bp5::marked {
namespace {

class DamagedFile : public testing::TestWithParam<std::string> {
 protected:
  void SetUp() override {
    const Contents contents = contents_after({{0, 0}, {.subfiles = 2}, written});
    restore(directory, contents);
    sound = contents.at(GetParam());
    file = directory.open(GetParam(), OpenMode::update);
    ASSERT_FALSE(is_refused());
  }

  /// Expects that whatever is not refused is right.
  bool is_refused() {
    std::optional<Reader> reader;
    if (!succeeds([&] { reader.emplace(directory, ReadOptions{.threads = 1}); })) return true;
    const Marks marks = read_steps(*reader);
    for (std::size_t step = 0; step < marks.size(); ++step) {
      if (marks[step] == kRefused) continue;
      EXPECT_TRUE(step < written.size() && marks[step] == written[step]) << "step " << step;
    }
    // Steps that are lost show as a last one that is refused.
    if (!marks.empty() && marks.back() == kRefused) return true;
    EXPECT_EQ(marks.size(), written.size());
    const bool has_end = succeeds([&] {
      EXPECT_EQ(reader->catalog().closing_attributes(), std::vector{attribute_of("end", {1})});
    });
    return !has_end || marks != written;
  }

  const Marks written{1, 3};
  MemoryFileSystem files;
  Directory directory{&files, "run.bp"};
  Bytes sound;
  std::unique_ptr<File> file;
};

INSTANTIATE_TEST_SUITE_P(, DamagedFile,
                         testing::Values("md.idx", "md.0", "mmd.0", "data.0", "data.1"));

TEST_P(DamagedFile, NoChangedByteGivesAWrongValue) {
  Random random(1);
  u64 refusals = 0;
  for (u64 at = 0; at < sound.size() && !HasFailure(); ++at) {
    // Neighbouring values and zero are the likeliest to pass for sound ones.
    const auto flip = static_cast<std::byte>(1U << random.below(8));
    Bytes changes{sound[at] ^ flip};
    if (GetParam() == kIndexFile) changes = {changes[0], sound[at] ^ std::byte{1}, ~sound[at], {}};
    for (const std::byte changed : changes) {
      SCOPED_TRACE(concat("byte ", at, " set to ", static_cast<int>(changed)));
      file->write(at, {&changed, 1});
      refusals += is_refused() ? 1 : 0;
    }
    file->write(at, {&sound[at], 1});
  }
  EXPECT_GT(refusals, 0U);
}

TEST_P(DamagedFile, EveryCutIsNoticed) {
  for (u64 size = sound.size(); size-- > 0 && !HasFailure();) {
    SCOPED_TRACE(concat("cut to ", size, " of ", sound.size(), " bytes"));
    file->truncate(size);
    EXPECT_TRUE(is_refused());
  }
}

}  // namespace
}  // namespace bp5::marked

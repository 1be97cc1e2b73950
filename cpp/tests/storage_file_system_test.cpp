#include <cstdlib>
#include <thread>

#include "bp5/storage/directory.hpp"
#include "memory_file_system.hpp"
#include "support.hpp"

namespace bp5 {
namespace {

void write_text(const Directory& directory, std::string_view name, std::string_view text) {
  directory.open(name, OpenMode::create)->write(0, bytes_of(text));
}

std::string text_in(const File& file) { return std::string(text_of(file.read_rest())); }
std::string text_in(const Directory& directory, std::string_view name) {
  return text_in(*directory.open(name, OpenMode::read));
}

class AnyFileSystem : public testing::TestWithParam<const char*> {
 protected:
  void SetUp() override {
    if (GetParam() == std::string_view("Memory")) {
      memory_.make_directory(directory.path);
      return;
    }
    std::string path = testing::TempDir() + "bp5-XXXXXX";
    ASSERT_NE(mkdtemp(path.data()), nullptr);
    directory = {&posix_file_system(), path};
  }
  void TearDown() override {
    if (directory.file_system != &memory_) std::filesystem::remove_all(directory.path);
  }

  FileSystem& files() const { return *directory.file_system; }

  MemoryFileSystem memory_;
  Directory directory{&memory_, "/work"};
};

INSTANTIATE_TEST_SUITE_P(, AnyFileSystem, testing::Values("Memory", "Posix"),
                         [](const auto& test) { return test.param; });

TEST_P(AnyFileSystem, WritesAtPositionsAndLeavesZerosInHoles) {
  const auto file = directory.open("a", OpenMode::create);
  file->write(2, bytes_of("abc"), bytes_of("de"));
  file->write(3, {}, bytes_of("X"));
  file->write(99, {});
  EXPECT_EQ(text_in(*file), std::string("\0\0aXcde", 7));
  EXPECT_EQ(text_of(file->read_rest(5)), "de");
  EXPECT_TRUE(file->read_rest(99).empty());
  Bytes too_many(3);
  EXPECT_FAULT(file->read(5, too_many), damaged, "cut short");
}

TEST_P(AnyFileSystem, OnlyTruncatingChangesTheLength) {
  write_text(directory, "a", "abcd");
  const auto file = directory.open("a", OpenMode::create);
  EXPECT_EQ(file->size(), 4U);
  file->truncate(1);
  file->truncate(2);
  file->sync();
  file->close();
  EXPECT_EQ(text_in(directory, "a"), std::string("a\0", 2));
}

TEST_P(AnyFileSystem, RefusesWhatCannotBeDone) {
  write_text(directory, "a", "x");
  EXPECT_FAULT(directory.open("b", OpenMode::read), io, "No such file");
  EXPECT_FAULT(directory.open("b", OpenMode::update), io, "No such file");
  EXPECT_FAULT(directory.open("b/c", OpenMode::create), io, "No such file");
  EXPECT_FAULT(directory.open_part("b"), missing_file, "b is missing");
  EXPECT_FAULT(directory.open(".", OpenMode::create), io, "Is a directory");
  EXPECT_FAULT(directory.open("a", OpenMode::read)->write(0, bytes_of("y")), io, "Bad file");
  EXPECT_FAULT(files().list(directory.path_of("a")), io, "Not a directory");
  EXPECT_FAULT(files().make_directory(directory.path_of("a/b")), io, "Not a directory");
  EXPECT_FAULT(files().rename(directory.path_of("b"), directory.path_of("a")), io, "No such file");
  EXPECT_FAULT(files().sync_directory(""), io, "No such file");
  EXPECT_EQ(text_in(directory, "a"), "x");
}

TEST_P(AnyFileSystem, MakesAndListsDirectories) {
  files().make_directory(directory.path_of("d/e"));
  files().make_directory(directory.path_of("d"));
  write_text(directory, "a", "");
  files().sync_directory(directory.path_of("d/.."));
  auto names = files().list(directory.path);
  std::ranges::sort(names);
  EXPECT_EQ(names, (std::vector<std::string>{"a", "d"}));
  EXPECT_EQ(files().kind(directory.path_of("a")), PathKind::file);
  EXPECT_EQ(files().kind(directory.path_of("d/e")), PathKind::directory);
  EXPECT_EQ(files().kind(directory.path_of("e")), PathKind::missing);
}

TEST_P(AnyFileSystem, OpenFilesOutliveTheirNames) {
  write_text(directory, "a", "old");
  write_text(directory, "b", "new");
  const auto old_file = directory.open("a", OpenMode::read);
  EXPECT_FALSE(old_file->is_replaced());
  files().rename(directory.path_of("b"), directory.path_of("a"));
  EXPECT_FALSE(directory.has("b"));
  EXPECT_TRUE(old_file->is_replaced());
  const auto new_file = directory.open("a", OpenMode::read);
  for (int twice = 0; twice < 2; ++twice) files().remove(directory.path_of("a"));
  EXPECT_TRUE(new_file->is_replaced());
  EXPECT_EQ(text_in(*old_file) + text_in(*new_file), "oldnew");
}

TEST_P(AnyFileSystem, LocksBelongToTheOpenFile) {
  const auto first = directory.open("a", OpenMode::create);
  auto second = directory.open("a", OpenMode::update);
  const auto state = [&] { return directory.open("a", OpenMode::read)->lock_state(); };
  EXPECT_EQ(state(), LockState::free);
  EXPECT_EQ(first->try_lock(), LockState::free);
  EXPECT_EQ(state(), LockState::held);
  EXPECT_EQ(second->try_lock(), LockState::held);
  first->close();
  EXPECT_EQ(second->try_lock(), LockState::free);
  second.reset();
  EXPECT_EQ(state(), LockState::free);
}

TEST_P(AnyFileSystem, ThreadsShareAFile) {
  const Bytes bytes = Random(1).bytes(4000);
  const auto file = directory.open("a", OpenMode::create);
  std::vector<std::jthread> threads;
  for (u64 first = 0; first < 40; first += 10) {
    threads.emplace_back([&, first] {
      for (u64 at = first; at < bytes.size(); at += 40) file->write(at, {&bytes[at], 10});
    });
  }
  threads.clear();
  EXPECT_EQ(file->read_rest(), bytes);
}

TEST(File, CarriesOnAfterShortAndInterruptedCalls) {
  MemoryFileSystem files;
  const auto file = files.open("a", OpenMode::create);
  int calls = 0;
  files.set_hook([&](const MemoryFileSystem::Operation& operation) {
    return MemoryFileSystem::Outcome{operation.size > 0 && ++calls % 2 == 0 ? EINTR : 0, 2};
  });
  file->write(0, bytes_of("abc"), bytes_of("defg"));
  EXPECT_EQ(calls, 7);
  EXPECT_EQ(text_in(*file), "abcdefg");
  files.set_hook([](const auto&) { return MemoryFileSystem::Outcome{.most_bytes = 0}; });
  EXPECT_FAULT(file->write(0, bytes_of("x")), io, "No space");
}

TEST(MemoryFileSystem, PowerLossKeepsOnlyWhatWasSynced) {
  MemoryFileSystem files;
  const Directory root{&files, "."};
  const auto file = root.open("a", OpenMode::create);
  file->write(0, bytes_of("synced"));
  file->sync();
  files.sync_directory(".");
  file->write(0, bytes_of("lost"));
  files.rename("a", "b");
  files.make_directory("d");
  root.open("d/c", OpenMode::create)->sync();
  files.sync_directory("d");
  files.lose_power();
  file->write(0, bytes_of("late"));
  EXPECT_EQ(files.list("."), std::vector<std::string>{"a"});
  EXPECT_FALSE(root.has("d/c"));
  EXPECT_EQ(text_in(root, "a"), "synced");
}

TEST(MemoryFileSystem, PowerLossCanSpareUnsyncedNamesAndBytes) {
  MemoryFileSystem files;
  const Directory root{&files, "."};
  write_text(root, "a", "lucky");
  write_text(root, "b", "unlucky");
  files.lose_power({.names = true, .bytes = [](const std::string& path) { return path == "/a"; }});
  EXPECT_EQ(text_in(root, "a"), "lucky");
  EXPECT_EQ(text_in(root, "b"), "");
}

}  // namespace
}  // namespace bp5

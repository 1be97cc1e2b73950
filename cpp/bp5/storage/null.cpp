#include "bp5/storage/file_system.hpp"

namespace bp5 {
namespace {

class NullFile final : public File {
 public:
  using File::File;

  u64 size() const override { return 0; }
  void truncate(u64 /*size*/) override {}
  void sync() override {}
  void close() override {}
  LockState try_lock() override { return LockState::free; }
  LockState lock_state() const override { return LockState::free; }
  bool is_replaced() const override { return false; }
  std::ptrdiff_t read_some(u64 /*position*/, MutableBytes /*out*/) const override { return 0; }
  std::ptrdiff_t write_some(u64 /*position*/, ByteSpan bytes, ByteSpan tail) override {
    return std::ssize(bytes) + std::ssize(tail);
  }
};

class NullFileSystem final : public FileSystem {
 public:
  std::unique_ptr<File> open(const std::string& path, OpenMode /*mode*/) override {
    return std::make_unique<NullFile>(path);
  }
  PathKind kind(const std::string& /*path*/) override { return PathKind::missing; }
  std::vector<std::string> list(const std::string& /*directory*/) override { return {}; }
  void make_directory(const std::string& /*path*/) override {}
  void remove(const std::string& /*path*/) override {}
  void rename(const std::string& /*from*/, const std::string& /*to*/) override {}
  void sync_directory(const std::string& /*path*/) override {}
  StorageTraits traits(const std::string& /*path*/) override { return {}; }
};

}  // namespace

FileSystem& null_file_system() {
  static auto& instance = *new NullFileSystem;  // Threads may outlive `main`.
  return instance;
}

}  // namespace bp5

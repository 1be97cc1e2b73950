// A file system that Python code fetches from. It can only be read.
#include <cerrno>

#include "bindings.hpp"

namespace bp5::python {
namespace {

[[noreturn]] void refuse_writing(const std::string& path) { fail_io(EROFS, path); }

class RemoteFileSystem final : public FileSystem {
 public:
  explicit RemoteFileSystem(const py::object& files) : files_(keep_alive(files)) {}

  /// Sends no request, so a missing file shows when it is used.
  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override;

  PathKind kind(const std::string& path) override {
    const WithGil locked;
    const auto name = call("kind", path).cast<std::string>();
    if (name == "missing") return PathKind::missing;
    return name == "file" ? PathKind::file : PathKind::directory;
  }

  u64 size(const std::string& path) {
    const WithGil locked;
    return call("size", path).cast<u64>();
  }

  struct Fetched {
    std::shared_ptr<py::object> owner;
    ByteSpan bytes;
  };

  Fetched fetch(const std::string& path, u64 position, u64 size) {
    const WithGil locked;
    const py::bytes fetched = call("read", path, position, position + size);
    const ByteSpan bytes = bytes_of(std::string_view(fetched));
    return {keep_alive(fetched), bytes.first(std::min<u64>(bytes.size(), size))};
  }

  bool confirm_unchanged(const std::vector<std::string>& paths, bool was_closed) override {
    const WithGil locked;
    return call_python(files_->attr("confirm_unchanged"), to_texts(paths), was_closed).cast<bool>();
  }

  StorageTraits traits(const std::string& /*path*/) override {
    return StorageTraits::of(StorageKind::remote);
  }

  std::vector<std::string> list(const std::string& path) override { fail_io(ENOTSUP, path); }
  void make_directory(const std::string& path) override { refuse_writing(path); }
  void remove(const std::string& path) override { refuse_writing(path); }
  void rename(const std::string& from, const std::string& /*to*/) override { refuse_writing(from); }
  void sync_directory(const std::string& path) override { refuse_writing(path); }

 private:
  /// Needs the GIL. An `OSError` becomes an `Error`, and any other exception passes through.
  template <class... Arguments>
  py::object call(const char* method, const std::string& path, const Arguments&... arguments) {
    try {
      return call_python(files_->attr(method), to_text(path), arguments...);
    } catch (const py::error_already_set& error) {
      if (!error.matches(PyExc_OSError) || error.value().attr("errno").is_none()) throw;
      const int code = error.value().attr("errno").cast<int>();
      if (code == ENOENT) throw Error(Fault::missing_file, path + " is missing", code, path);
      throw Error(Fault::io, py::str(error.value().attr("strerror")), code, path);
    }
  }

  std::shared_ptr<py::object> files_;
};

class RemoteFile final : public File {
 public:
  /// Borrows `files`.
  RemoteFile(RemoteFileSystem& files, const std::string& path) : File(path), files_(&files) {}

  u64 size() const override { return files_->size(path()); }
  std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
    const auto fetched = files_->fetch(path(), position, out.size());
    std::ranges::copy(fetched.bytes, out.begin());
    return std::ssize(fetched.bytes);
  }
  std::shared_ptr<const std::byte> borrow(u64 position, u64 size) const override {
    const auto fetched = files_->fetch(path(), position, size);
    if (fetched.bytes.size() < size) return nullptr;  // `read` says what is wrong.
    return {fetched.owner, fetched.bytes.data()};
  }
  /// An object has no identity but its name. Fingerprints and `confirm_unchanged` stand in for it.
  bool is_replaced() const override { return false; }

  std::ptrdiff_t write_some(u64 /*position*/, ByteSpan /*bytes*/, ByteSpan /*tail*/) override {
    return -EROFS;
  }
  void truncate(u64 /*size*/) override { refuse_writing(path()); }
  void sync() override {}
  void close() override {}
  LockState try_lock() override { return LockState::unsupported; }

 private:
  RemoteFileSystem* files_;
};

std::unique_ptr<File> RemoteFileSystem::open(const std::string& path, OpenMode mode) {
  if (mode != OpenMode::read) refuse_writing(path);
  return std::make_unique<RemoteFile>(*this, path);
}

}  // namespace

std::unique_ptr<FileSystem> python_file_system(const py::object& files) {
  return std::make_unique<RemoteFileSystem>(files);
}

}  // namespace bp5::python

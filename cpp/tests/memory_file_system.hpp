#pragma once

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>

#include "bp5/base/error.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

/// Files in memory, which can fail on demand and lose what was not synced. Thread-safe. Relative
/// paths start at the root, and the empty path names nothing.
class MemoryFileSystem : public FileSystem {
 public:
  enum class Call : u8 {
    open,
    kind,
    list,
    make_directory,
    remove,
    rename,
    sync_directory,
    size,
    read,
    write,
    truncate,
    sync,
    close,
    lock,  ///< Taking or testing it. A failure makes locks unsupported.
    is_replaced,
  };
  struct Operation {
    Call call;
    std::string path;
    u64 position = 0;  ///< Of a read or write, like `size`.
    u64 size = 0;
  };
  struct Outcome {
    int error = 0;             ///< An `errno`, with which the operation fails and does nothing.
    u64 most_bytes = ~u64{0};  ///< Makes a read or write short.
  };
  /// Runs before each operation, on the caller's thread and with no lock held.
  using Hook = std::function<Outcome(const Operation&)>;

  /// What reached the disk without a sync.
  struct Luck {
    bool names = false;
    std::function<bool(const std::string& path)> bytes;
  };

  explicit MemoryFileSystem(bool is_parallel = false) : is_parallel_(is_parallel) {}

  void set_hook(Hook hook) {
    const std::scoped_lock lock(mutex_);
    hook_ = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
  }

  /// Drops unsynced names and bytes, and all locks. Files that are open no longer reach the disk.
  void lose_power(const Luck& luck) {
    const std::scoped_lock lock(mutex_);
    Names kept{{"/", new_node(PathKind::directory)}};
    for (const auto& [path, node] : luck.names ? names_ : synced_names_) {
      if (!kept.contains(parent_of(path))) continue;
      Node& copy = *(kept[path] = new_node(node->kind));
      copy.bytes = copy.synced = luck.bytes && luck.bytes(path) ? node->bytes : node->synced;
    }
    names_ = synced_names_ = kept;
  }
  void lose_power() { lose_power(Luck{}); }

  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override {
    const auto lock = enter(Call::open, path);
    if (mode == OpenMode::create && kind_of(path) == PathKind::missing) {
      require(parent_of(normal(path)), PathKind::directory);
      names_[normal(path)] = new_node(PathKind::file);
    }
    return std::make_unique<MemoryFile>(*this, path, require(path, PathKind::file), mode);
  }

  PathKind kind(const std::string& path) override {
    const auto lock = enter(Call::kind, path);
    return kind_of(path);
  }

  std::vector<std::string> list(const std::string& directory) override {
    const auto lock = enter(Call::list, directory);
    require(directory, PathKind::directory);
    std::vector<std::string> names;
    for (const auto& [path, node] : entries(names_, directory)) {
      names.push_back(path.substr(path.rfind('/') + 1));
    }
    return names;
  }

  void make_directory(const std::string& path) override {
    const auto lock = enter(Call::make_directory, path);
    std::vector<std::string> missing;
    std::string at = normal(path);
    for (; !names_.contains(at); at = parent_of(at)) missing.push_back(at);
    require(at, PathKind::directory);
    for (const std::string& name : missing) names_[name] = new_node(PathKind::directory);
  }

  void remove(const std::string& path) override {
    const auto lock = enter(Call::remove, path);
    if (kind_of(path) == PathKind::directory) fail_io(EISDIR, path);
    names_.erase(normal(path));
  }

  void rename(const std::string& from, const std::string& to) override {
    const auto lock = enter(Call::rename, to);
    const auto node = require(from, PathKind::file);
    require(parent_of(normal(to)), PathKind::directory);
    if (kind_of(to) == PathKind::directory) fail_io(EISDIR, to);
    names_.erase(normal(from));
    names_[normal(to)] = node;
  }

  void sync_directory(const std::string& path) override {
    const auto lock = enter(Call::sync_directory, path);
    require(path, PathKind::directory);
    for (const auto& [name, node] : entries(synced_names_, path)) synced_names_.erase(name);
    synced_names_.merge(entries(names_, path));
  }

  bool is_parallel(const std::string& /*directory*/) override { return is_parallel_; }

 private:
  struct Node {
    PathKind kind;
    Bytes bytes;
    Bytes synced;
    const File* locker = nullptr;
  };
  using Names = std::map<std::string, std::shared_ptr<Node>>;

  class MemoryFile final : public File {
   public:
    MemoryFile(MemoryFileSystem& system, std::string path, std::shared_ptr<Node> node,
               OpenMode mode)
        : File(std::move(path)), system_(&system), node_(std::move(node)), mode_(mode) {}
    ~MemoryFile() override { release(); }

    u64 size() const override {
      const auto lock = enter(Call::size);
      return node_->bytes.size();
    }

    void truncate(u64 size) override {
      const auto lock = enter(Call::truncate);
      if (mode_ == OpenMode::read) fail_io(EINVAL, path());
      node_->bytes.resize(size);
    }

    void sync() override {
      const auto lock = enter(Call::sync);
      node_->synced = node_->bytes;
    }

    void close() override {
      const int error = ask(Call::close).error;
      release();
      if (error != 0) fail_io(error, path());
    }

    LockState try_lock() override {
      if (ask(Call::lock).error != 0 || mode_ == OpenMode::read) return LockState::unsupported;
      const std::scoped_lock lock(system_->mutex_);
      if (is_held_by_another()) return LockState::held;
      node_->locker = this;
      return LockState::free;
    }

    LockState lock_state() const override {
      if (ask(Call::lock).error != 0) return LockState::unsupported;
      const std::scoped_lock lock(system_->mutex_);
      return is_held_by_another() ? LockState::held : LockState::free;
    }

    bool is_replaced() const override {
      if (ask(Call::is_replaced).error != 0) return true;
      const std::scoped_lock lock(system_->mutex_);
      const auto named = system_->names_.find(normal(path()));
      return named == system_->names_.end() || named->second != node_;
    }

    std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
      const Outcome outcome = ask(Call::read, position, out.size());
      if (outcome.error != 0) return -outcome.error;
      const std::scoped_lock lock(system_->mutex_);
      if (position >= node_->bytes.size()) return 0;
      const ByteSpan rest = ByteSpan(node_->bytes).subspan(position);
      const ByteSpan part =
          rest.first(std::min<u64>({rest.size(), out.size(), outcome.most_bytes}));
      std::ranges::copy(part, out.begin());
      return std::ssize(part);
    }

    std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) override {
      const Outcome outcome = ask(Call::write, position, bytes.size() + tail.size());
      if (outcome.error != 0) return -outcome.error;
      if (mode_ == OpenMode::read) return -EBADF;
      const std::scoped_lock lock(system_->mutex_);
      u64 done = 0;
      for (const ByteSpan piece : {bytes, tail}) {
        const u64 size = std::min<u64>(piece.size(), outcome.most_bytes - done);
        if (size == 0) continue;
        node_->bytes.resize(std::max<u64>(node_->bytes.size(), position + done + size));
        std::memcpy(&node_->bytes[position + done], piece.data(), size);
        done += size;
      }
      return static_cast<std::ptrdiff_t>(done);
    }

   private:
    Outcome ask(Call call, u64 position = 0, u64 size = 0) const {
      return is_closed_ ? Outcome{EBADF} : system_->ask({call, path(), position, size});
    }

    std::unique_lock<std::mutex> enter(Call call) const {
      if (is_closed_) fail_io(EBADF, path());
      return system_->enter(call, path());
    }

    bool is_held_by_another() const { return node_->locker != nullptr && node_->locker != this; }

    void release() {
      const std::scoped_lock lock(system_->mutex_);
      if (node_->locker == this) node_->locker = nullptr;
      is_closed_ = true;
    }

    MemoryFileSystem* system_;
    std::shared_ptr<Node> node_;
    OpenMode mode_;
    bool is_closed_ = false;
  };

  static std::shared_ptr<Node> new_node(PathKind kind) {
    return std::make_shared<Node>(Node{kind});
  }

  static std::string normal(const std::string& path) {
    if (path.empty()) fail_io(ENOENT, path);
    std::string result = (std::filesystem::path("/") / path).lexically_normal();
    if (result.size() > 1 && result.ends_with('/')) result.pop_back();
    return result;
  }

  static std::string parent_of(const std::string& normal_path) {
    return normal_path.substr(0, std::max<std::size_t>(normal_path.rfind('/'), 1));
  }

  static Names entries(const Names& names, const std::string& directory) {
    const std::string parent = normal(directory);
    Names result;
    for (const auto& entry : names) {
      if (entry.first != "/" && parent_of(entry.first) == parent) result.insert(entry);
    }
    return result;
  }

  Outcome ask(const Operation& operation) {
    std::unique_lock lock(mutex_);
    const auto hook = hook_;
    lock.unlock();
    return hook ? (*hook)(operation) : Outcome();
  }

  std::unique_lock<std::mutex> enter(Call call, const std::string& path) {
    if (const int error = ask({call, path}).error; error != 0) fail_io(error, path);
    return std::unique_lock(mutex_);
  }

  PathKind kind_of(const std::string& path) const {
    const auto found = names_.find(normal(path));
    return found == names_.end() ? PathKind::missing : found->second->kind;
  }

  std::shared_ptr<Node> require(const std::string& path, PathKind wanted) const {
    const PathKind found = kind_of(path);
    if (found == PathKind::missing) fail_io(ENOENT, path);
    if (found != wanted) fail_io(found == PathKind::file ? ENOTDIR : EISDIR, path);
    return names_.at(normal(path));
  }

  bool is_parallel_;
  std::mutex mutex_;
  std::shared_ptr<const Hook> hook_;
  Names names_{{"/", new_node(PathKind::directory)}};
  Names synced_names_;
};

}  // namespace bp5

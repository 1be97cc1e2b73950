#pragma once

#include <algorithm>
#include <cerrno>
#include <filesystem>
#include <functional>
#include <map>
#include <mutex>
#include <set>
#include <utility>

#include "bp5/base/error.hpp"
#include "bp5/storage/file_system.hpp"
#include "node_cache.hpp"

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

  explicit MemoryFileSystem(const StorageTraits& traits = {}) : traits_(traits) {}

  /// The same files as one node sees them. On NFS it has a `NodeCache` for each, learns of a failed
  /// write only from the next sync or close, and remembers which names were missing.
  MemoryFileSystem& on_node(u64 node) {
    if (traits_.kind != StorageKind::nfs) return *this;
    const std::scoped_lock lock(mutex_);
    std::unique_ptr<MemoryFileSystem>& client = clients_[node];
    if (!client) client = std::make_unique<MemoryFileSystem>(traits_);
    if (client->server_ != this) client->server_ = this;
    return *client;
  }

  void set_hook(Hook hook) {
    const std::scoped_lock lock(server_->mutex_);
    server_->hook_ = hook ? std::make_shared<const Hook>(std::move(hook)) : nullptr;
  }

  /// Drops unsynced names and bytes, and all locks. Files that are open no longer reach the disk.
  void lose_power(const Luck& luck) {
    const std::scoped_lock lock(server_->mutex_);
    Names kept{{"/", new_node(PathKind::directory)}};
    for (const auto& [path, node] : luck.names ? server_->names_ : server_->synced_names_) {
      if (!kept.contains(parent_of(path))) continue;
      Node& copy = *(kept[path] = new_node(node->kind));
      copy.bytes = copy.synced = luck.bytes && luck.bytes(path) ? node->bytes : node->synced;
    }
    server_->names_ = server_->synced_names_ = kept;
  }
  void lose_power() { lose_power(Luck{}); }

  std::unique_ptr<File> open(const std::string& path, OpenMode mode) override {
    const auto lock = enter(Call::open, path);
    if (mode == OpenMode::create) absent_.erase(normal(path));
    if (recalls_absence(path)) fail_io(ENOENT, path);
    if (mode != OpenMode::create) {
      look_up(path);
    } else if (kind_of(path) == PathKind::missing) {
      require(parent_of(normal(path)), PathKind::directory);
      server_->names_[normal(path)] = new_node(PathKind::file);
    }
    return std::make_unique<MemoryFile>(*this, path, require(path, PathKind::file), mode);
  }

  PathKind kind(const std::string& path) override {
    const auto lock = enter(Call::kind, path);
    return look_up(path);
  }

  std::vector<std::string> list(const std::string& directory) override {
    const auto lock = enter(Call::list, directory);
    require(directory, PathKind::directory);
    std::vector<std::string> names;
    for (const auto& [path, node] : entries(server_->names_, directory)) {
      names.push_back(path.substr(path.rfind('/') + 1));
    }
    return names;
  }

  void make_directory(const std::string& path) override {
    const auto lock = enter(Call::make_directory, path);
    absent_.clear();
    std::vector<std::string> missing;
    std::string at = normal(path);
    for (; !server_->names_.contains(at); at = parent_of(at)) missing.push_back(at);
    require(at, PathKind::directory);
    for (const std::string& name : missing) server_->names_[name] = new_node(PathKind::directory);
  }

  void remove(const std::string& path) override {
    const auto lock = enter(Call::remove, path);
    if (kind_of(path) == PathKind::directory) fail_io(EISDIR, path);
    server_->names_.erase(normal(path));
  }

  void rename(const std::string& from, const std::string& to) override {
    const auto lock = enter(Call::rename, to);
    const auto node = require(from, PathKind::file);
    require(parent_of(normal(to)), PathKind::directory);
    if (kind_of(to) == PathKind::directory) fail_io(EISDIR, to);
    absent_.erase(normal(to));
    server_->names_.erase(normal(from));
    server_->names_[normal(to)] = node;
  }

  void sync_directory(const std::string& path) override {
    const auto lock = enter(Call::sync_directory, path);
    require(path, PathKind::directory);
    for (const auto& [name, node] : entries(server_->synced_names_, path))
      server_->synced_names_.erase(name);
    server_->synced_names_.merge(entries(server_->names_, path));
  }

  StorageTraits traits(const std::string& /*path*/) override { return traits_; }

  void forget_absence(const std::string& /*path*/) override {
    const std::scoped_lock lock(server_->mutex_);
    absent_.clear();
  }

 private:
  struct Node {
    PathKind kind;
    Bytes bytes;
    Bytes synced;
    const File* locker = nullptr;
    std::map<const FileSystem*, NodeCache> caches{};
  };
  using Names = std::map<std::string, std::shared_ptr<Node>>;

  class MemoryFile final : public File {
   public:
    MemoryFile(MemoryFileSystem& system, std::string path, std::shared_ptr<Node> node,
               OpenMode mode)
        : File(std::move(path)), system_(&system), node_(std::move(node)), mode_(mode) {
      if (system.server_ == &system) return;
      cache_ = &node_->caches[&system];
      cache_->revalidate(node_->bytes);
    }
    ~MemoryFile() override { release(); }

    u64 size() const override {
      const auto lock = enter(Call::size);
      return visible().size();
    }

    void truncate(u64 size) override {
      const auto lock = enter(Call::truncate);
      if (mode_ == OpenMode::read) fail_io(EINVAL, path());
      flush();
      node_->bytes.resize(size);
      visible().resize(size);
    }

    void sync() override {
      const auto lock = enter(Call::sync);
      flush();
      node_->synced = node_->bytes;
      if (held_error_ != 0) fail_io(std::exchange(held_error_, 0), path());
    }

    void close() override {
      const int error = ask(Call::close).error;
      release();
      if (error != 0 || held_error_ != 0) fail_io(std::max(error, held_error_), path());
    }

    LockState try_lock() override {
      if (ask(Call::lock).error != 0 || mode_ == OpenMode::read) return LockState::unsupported;
      const std::scoped_lock lock(system_->server_->mutex_);
      if (is_held_by_another()) return LockState::held;
      node_->locker = this;
      return LockState::free;
    }

    LockState lock_state() const override {
      if (ask(Call::lock).error != 0) return LockState::unsupported;
      const std::scoped_lock lock(system_->server_->mutex_);
      return is_held_by_another() ? LockState::held : LockState::free;
    }

    bool is_replaced() const override {
      if (ask(Call::is_replaced).error != 0) return true;
      const std::scoped_lock lock(system_->server_->mutex_);
      const auto named = system_->server_->names_.find(normal(path()));
      return named == system_->server_->names_.end() || named->second != node_;
    }

    std::ptrdiff_t read_some(u64 position, MutableBytes out) const override {
      const Outcome outcome = ask(Call::read, position, out.size());
      if (outcome.error != 0) return -outcome.error;
      const std::scoped_lock lock(system_->server_->mutex_);
      if (position >= visible().size()) return 0;
      const ByteSpan rest = ByteSpan(visible()).subspan(position);
      const ByteSpan part =
          rest.first(std::min<u64>({rest.size(), out.size(), outcome.most_bytes}));
      std::ranges::copy(part, out.begin());
      return std::ssize(part);
    }

    std::ptrdiff_t write_some(u64 position, ByteSpan bytes, ByteSpan tail) override {
      const Outcome outcome = ask(Call::write, position, bytes.size() + tail.size());
      const bool is_held_back = cache_ != nullptr && !is_closed_ && outcome.error != EINTR;
      if (outcome.error != 0 && !is_held_back) return -outcome.error;
      if (mode_ == OpenMode::read) return -EBADF;
      const std::scoped_lock lock(system_->server_->mutex_);
      if (outcome.error != 0) {
        held_error_ = outcome.error;
        return std::ssize(bytes) + std::ssize(tail);
      }
      u64 done = 0;
      for (const ByteSpan piece : {bytes, tail}) {
        const u64 size = std::min<u64>(piece.size(), outcome.most_bytes - done);
        if (size == 0) continue;
        visible().resize(std::max<u64>(visible().size(), position + done + size));
        std::memcpy(&visible()[position + done], piece.data(), size);
        if (cache_ != nullptr) cache_->note_write(position + done, size);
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

    Bytes& visible() const { return cache_ != nullptr ? cache_->bytes : node_->bytes; }

    void flush() {
      if (cache_ != nullptr && mode_ != OpenMode::read) cache_->flush_to(node_->bytes);
    }

    bool is_held_by_another() const { return node_->locker != nullptr && node_->locker != this; }

    void release() {
      const std::scoped_lock lock(system_->server_->mutex_);
      if (node_->locker == this) node_->locker = nullptr;
      if (!std::exchange(is_closed_, true)) flush();
    }

    MemoryFileSystem* system_;
    std::shared_ptr<Node> node_;
    OpenMode mode_;
    NodeCache* cache_ = nullptr;
    int held_error_ = 0;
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
    std::unique_lock lock(server_->mutex_);
    const auto hook = server_->hook_;
    lock.unlock();
    return hook ? (*hook)(operation) : Outcome();
  }

  std::unique_lock<std::mutex> enter(Call call, const std::string& path) {
    if (const int error = ask({call, path}).error; error != 0) fail_io(error, path);
    return std::unique_lock(server_->mutex_);
  }

  PathKind kind_of(const std::string& path) const {
    const auto found = server_->names_.find(normal(path));
    return found == server_->names_.end() ? PathKind::missing : found->second->kind;
  }

  std::shared_ptr<Node> require(const std::string& path, PathKind wanted) const {
    const PathKind found = kind_of(path);
    if (found == PathKind::missing) fail_io(ENOENT, path);
    if (found != wanted) fail_io(found == PathKind::file ? ENOTDIR : EISDIR, path);
    return server_->names_.at(normal(path));
  }

  bool recalls_absence(const std::string& path) const {
    std::string at = normal(path);
    while (at != "/" && !absent_.contains(at)) at = parent_of(at);
    return at != "/";
  }

  /// As `kind_of`, through what this node remembers.
  PathKind look_up(const std::string& path) {
    if (recalls_absence(path)) return PathKind::missing;
    const PathKind kind = kind_of(path);
    if (kind == PathKind::missing && server_ != this) absent_.insert(normal(path));
    return kind;
  }

  StorageTraits traits_;
  MemoryFileSystem* server_ = this;
  std::set<std::string> absent_;
  // The rest is the server's.
  std::map<u64, std::unique_ptr<MemoryFileSystem>> clients_;
  std::mutex mutex_;
  std::shared_ptr<const Hook> hook_;
  Names names_{{"/", new_node(PathKind::directory)}};
  Names synced_names_;
};

}  // namespace bp5

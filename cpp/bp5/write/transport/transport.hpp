// How bytes that have their place get into a subfile.
#pragma once

#include <functional>
#include <map>

#include "bp5/storage/directory.hpp"
#include "bp5/write/transport/write_behind.hpp"
#include "bp5/write/transport/write_queue.hpp"

namespace bp5 {

/// For one thread at a time.
class Transport {
 public:
  virtual ~Transport() = default;

  /// Called once, when every rank has made its transport.
  virtual void start() {}
  /// Precedes the writes of a step whose blocks were pending. All ranks call it, and then `settle`.
  virtual void begin(u64 /*subfile*/) {}
  /// A hint that all of this range will be written next.
  virtual void expect(u64 /*subfile*/, u64 /*position*/, u64 /*size*/) {}
  /// Is done with the bytes when it returns, but may leave a failure for a later call to throw.
  virtual void write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) = 0;
  /// Whether a run of `size` bytes is better given whole to `write_in_place` than in pieces.
  virtual bool is_better_in_place(u64 /*size*/) const { return false; }
  /// As `write`, but without a copy. Runs `meanwhile`, which may read the bytes, on any thread.
  virtual void write_in_place(u64 subfile, u64 position, ByteSpan bytes,
                              const std::function<void()>& meanwhile) {
    meanwhile();
    write(subfile, position, bytes, {});
  }
  /// Returns or throws once no write is under way. With `sync`, they then survive a power loss.
  virtual void settle(bool sync) = 0;
  /// See `WriteBehind`.
  virtual bool flush_some() { return false; }
  virtual void release_flushed() {}
  virtual void close() {}
};

/// Writes to the files itself: at once if they are local, and otherwise in large requests side by
/// side.
class FileTransport final : public Transport {
 public:
  explicit FileTransport(Directory directory);

  /// Makes the subfile if it is missing.
  void open(u64 subfile) { opened(subfile); }
  void sync(u64 subfile) { opened(subfile).file->sync(); }

  /// Keeps no other subfile open.
  void begin(u64 subfile) override;
  void expect(u64 subfile, u64 position, u64 size) override;
  void write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) override;
  bool is_better_in_place(u64 size) const override;
  void write_in_place(u64 subfile, u64 position, ByteSpan bytes,
                      const std::function<void()>& meanwhile) override;
  void settle(bool sync) override;
  bool flush_some() override;
  void release_flushed() override;
  void close() override;

 private:
  struct Opened {
    std::unique_ptr<File> file;
    bool is_synced = true;
    WriteBehind behind{};
  };

  Opened& opened(u64 subfile);

  Directory directory_;
  std::map<u64, Opened> files_;
  std::optional<WriteQueue> queue_;  ///< Borrows the files.
};

}  // namespace bp5

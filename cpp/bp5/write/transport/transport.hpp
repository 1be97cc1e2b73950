// How bytes that have their place get into a subfile.
#pragma once

#include <map>

#include "bp5/storage/directory.hpp"
#include "bp5/write/transport/write_behind.hpp"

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
  /// Returns or throws once no write is under way. With `sync`, they then survive a power loss.
  virtual void settle(bool sync) = 0;
  /// See `WriteBehind`.
  virtual bool flush_some() { return false; }
  virtual void release_flushed() {}
  virtual void close() {}
};

/// Writes to the files itself.
class FileTransport final : public Transport {
 public:
  explicit FileTransport(Directory directory) : directory_(std::move(directory)) {}

  /// Makes the subfile if it is missing.
  void open(u64 subfile) { opened(subfile); }
  void sync(u64 subfile) { opened(subfile).file->sync(); }

  /// Keeps no other subfile open.
  void begin(u64 subfile) override;
  void expect(u64 subfile, u64 position, u64 size) override;
  void write(u64 subfile, u64 position, ByteSpan bytes, ByteSpan tail) override;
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
};

}  // namespace bp5

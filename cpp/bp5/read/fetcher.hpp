#pragma once

#include <functional>

#include "bp5/read/subfiles.hpp"
#include "bp5/storage/plan.hpp"

namespace bp5 {

/// Bytes of a subfile that a read needs for one block.
struct Need {
  const StoredArray* array = nullptr;
  std::size_t block = 0;
  u64 position = 0;
  u64 size = 0;
  std::byte* target = nullptr;  ///< Where they are to end up as they are, if anywhere.
  u64 decoded_size = 0;         ///< What decoding them gives, at most at a time.
};

/// What a thread has for the needs that it serves.
struct FetchWorker {
  std::shared_ptr<const ReadFile> file;  ///< That of the need.
  std::size_t spare_threads = 1;         ///< For decoding.
  Scratch stored;
  Scratch decoded;
};

/// Reads what is needed in few requests, as many at a time as suits the storage. Thread-safe.
class Fetcher {
 public:
  /// Gets a need's number and its bytes, which are valid during the call, on any thread.
  using Consumer = std::function<void(std::size_t, ByteSpan, FetchWorker&)>;

  /// Borrows `catalog`. `threads` is for the processors' work.
  Fetcher(Catalog& catalog, std::size_t threads)
      : subfiles_(catalog), traits_(catalog.traits()), threads_(threads) {}

  const StorageTraits& traits() const { return traits_; }
  SubfileCache& subfiles() { return subfiles_; }

  /// Fills the targets, and passes each need on, in any order.
  void fetch(std::span<const Need> needs, const Consumer& consume);

 private:
  struct Schedule {
    std::vector<std::size_t> batches{0};  ///< Where each run of requests for one thread begins.
    std::size_t threads = 1;
  };

  Schedule schedule(std::span<const Need> needs, const Plan& plan) const;
  void announce(std::span<const Need> needs, const Plan& plan,
                std::span<const Plan::Request> requests);

  SubfileCache subfiles_;
  StorageTraits traits_;
  std::size_t threads_;
};

}  // namespace bp5

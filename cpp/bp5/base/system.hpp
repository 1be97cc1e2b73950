// All that differs between operating systems. A hint does nothing where the system has no such
// call. Calls that return an int give 0, or -1 and an `errno`.
#pragma once

#include <optional>
#include <string>

#include "bp5/base/bytes.hpp"
#include "bp5/base/storage_traits.hpp"

namespace bp5 {

/// macOS refuses a read, write or send of 2 GiB, where Linux does a part of it.
inline constexpr std::size_t kLongestSystemTransfer = std::size_t{1} << 30U;

/// "Linux", "macOS", or "portable" for POSIX alone, which BP5_PORTABLE also chooses on Linux.
const char* system_flavour();

/// The processors that this process may run on.
std::size_t usable_processors();
bool has_arm_crc();
/// A hint that waking this thread is not to push another off its processor.
void mark_as_background_thread();

// Hints about whole pages. Discarding may lose their contents.
void prefer_huge_pages(MutableBytes pages);
void populate_pages(MutableBytes pages);
void discard_pages(MutableBytes pages);

struct Mount {
  StorageKind kind = StorageKind::local;
  u64 block_size = 0;
  u32 type = 0;  ///< Linux's number for the file system, or 0.
};
/// Nothing if there is no such path.
std::optional<Mount> mount_of(const std::string& path);

/// These two return once the drive has stored it.
int sync_contents(int descriptor);
int sync_whole_file(int descriptor);
/// Swaps two names in one act. False if the file system cannot.
bool exchange_names(const std::string& first, const std::string& second);

// These locks belong to the open file, not to the process, so a second writer in the same process
// is refused, and closing a reader does not drop them.
enum class LockState : u8 { free, held, unsupported };
/// `free` if it has taken the lock.
LockState try_lock_file(int descriptor);
LockState file_lock_state(int descriptor);
void unlock_file(int descriptor);

// Hints about a file's contents.
bool may_be_cached(int descriptor, u64 position);
void start_reading_ahead(int descriptor, u64 position, u64 size);
void start_writing_back(int descriptor, u64 position, u64 size);
void drop_from_cache(int descriptor, u64 position, u64 size);
bool gains_from_reserving(int descriptor);
void reserve_space(int descriptor, u64 position, u64 size);

/// A hint for a TCP socket.
void acknowledge_without_delay(int socket);

/// Gives a segment of shared memory its size. Several processes may do that at once.
int size_shared_memory(int descriptor, std::size_t size);

/// Lies in shared memory, where one process calls `set_up`.
class SharedSemaphore {
 public:
  void set_up(unsigned count);
  void post();
  /// False if about a second has passed, or a signal has come.
  bool try_wait();

 private:
  alignas(8) std::byte state_[32];
};

}  // namespace bp5

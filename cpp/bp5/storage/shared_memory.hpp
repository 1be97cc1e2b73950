#pragma once

#include <string>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Zeroed memory that the processes of one machine share by name.
class SharedMemory {
 public:
  /// Makes the segment or joins it. Throws `Fault::io` if the machine has no room for it.
  SharedMemory(const std::string& name, std::size_t size);
  SharedMemory(const SharedMemory&) = delete;
  SharedMemory& operator=(const SharedMemory&) = delete;
  ~SharedMemory();

  /// Call once everyone has joined: the memory then goes with its last user, however that ends.
  void forget_name();

  std::byte* data() const { return data_; }

 private:
  std::string name_;
  std::size_t size_;
  std::byte* data_ = nullptr;
};

}  // namespace bp5

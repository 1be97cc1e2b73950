// The seam between the core and MPI.
#pragma once

#include <vector>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Ordered messages of any size between the ranks of a job.
class Comm {
 public:
  virtual ~Comm() = default;

  virtual std::size_t rank() const = 0;
  /// For each rank, a number that is equal for those that can share memory.
  virtual const std::vector<u64>& nodes() const = 0;

  /// May wait until `to` receives.
  virtual void send(std::size_t to, ByteSpan message) = 0;
  virtual Bytes receive(std::size_t from) = 0;
};

}  // namespace bp5

#pragma once

#include <memory>

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// Stands in for an array that is not in the host's memory, such as one on a GPU. It hands out
/// bytes piece by piece, each valid until the next call, most cheaply from front to back. For one
/// thread at a time.
class ArraySource {
 public:
  virtual ~ArraySource() = default;

  /// At least one element of the stored form, from byte `offset` on.
  virtual ByteSpan cells_from(u64 offset) = 0;
  /// Whether it has `bounds`: its least and greatest element, or none if all are NaN.
  virtual bool has_bounds() const { return false; }
  virtual Bytes bounds() { return {}; }

  /// The length of the stream that the put's codec would make, or 0 if it cannot make that itself.
  /// One that can has bounds too.
  virtual u64 encoded_size() { return 0; }
  virtual ByteSpan encoded_from(u64 /*offset*/) { return {}; }

  /// One that is independent of the caller's array, or null if the host must keep a copy.
  virtual std::shared_ptr<ArraySource> snapshot() { return nullptr; }
};

}  // namespace bp5

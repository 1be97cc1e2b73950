// Which requests fetch a set of byte ranges best. No I/O.
#pragma once

#include <span>
#include <vector>

#include "bp5/base/storage_traits.hpp"

namespace bp5 {

struct ByteRange {
  u64 file = 0;
  u64 position = 0;
  u64 size = 0;

  u64 end() const { return position + size; }
  bool operator==(const ByteRange&) const = default;
};

struct Plan {
  struct Request {
    ByteRange range;
    std::size_t first = 0;  ///< In `order`.
    std::size_t count = 0;
  };

  std::vector<std::size_t> order;  ///< The numbers of the ranges, by file and position.
  std::vector<Request> requests;

  /// The numbers of the ranges that lie in a request.
  std::span<const std::size_t> served_by(const Request& request) const {
    return std::span(order).subspan(request.first, request.count);
  }
};

/// Joins ranges that are at most `traits.gap` apart, up to `traits.request_size`. They may overlap,
/// and none is cut.
Plan plan_requests(std::span<const ByteRange> ranges, const StorageTraits& traits);

}  // namespace bp5

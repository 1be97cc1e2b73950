// Compressed blocks in BP3 and BP4. Before ADIOS2 2.8, the index held what a frame's head holds.
#pragma once

#include "bp5/format/frame.hpp"

namespace bp5 {

/// What the index says of a compressed block.
struct OperatorRecord {
  std::string name;
  Extents count;  ///< In the writer's order.
  u64 stored_size = 0;
  Bytes details;  ///< Empty from 2.8 on.
};

/// As `decode_frame`, for either framing: appending can mix the two in one dataset.
Frame decode_legacy_frame(const Region& payload, const OperatorRecord& record, DType dtype,
                          const FrameContext& context);

}  // namespace bp5

#pragma once

#include "bp5/base/bytes.hpp"

namespace bp5 {

/// CRC-32C (Castagnoli), in hardware where there is some. Pass the CRC so far to continue it.
u32 crc32c(ByteSpan bytes, u32 so_far = 0);

/// The same without special instructions.
u32 crc32c_portable(ByteSpan bytes, u32 so_far = 0);

}  // namespace bp5

// The part of Lustre's interface that sets how the files of a directory are striped.
#pragma once

#include <sys/ioctl.h>

#include <array>

#include "bp5/base/bytes.hpp"

namespace bp5 {

inline constexpr u32 kLustreMagic = 0x0bd00bd0;
inline constexpr unsigned long kLustreSetStripe = _IOW('f', 154, long);  // LL_IOC_LOV_SETSTRIPE

/// Lustre's `lov_user_md_v1`. A zero leaves the choice to the file system.
struct LustreStriping {
  u32 magic = 0x0bd10bd0;
  u32 pattern = 1;  ///< RAID 0.
  std::array<u64, 2> object{};
  u32 stripe_size = 0;
  u16 stripe_count = 0;
  u16 first_target = 0xffff;  ///< Any.

  /// The count of all targets is the largest `u64`.
  static LustreStriping of(u64 count, u64 size) {
    return {.stripe_size = static_cast<u32>(size), .stripe_count = static_cast<u16>(count)};
  }
};

}  // namespace bp5

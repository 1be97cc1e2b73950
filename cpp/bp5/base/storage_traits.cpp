#include "bp5/base/storage_traits.hpp"

#include <algorithm>
#include <array>

namespace bp5 {

StorageTraits StorageTraits::of(StorageKind kind, u64 block_size) {
  if (kind == StorageKind::local) return {};
  if (kind == StorageKind::remote) return {kind, 512 * kKiB, 4 * kMiB, 1, 32};
  // Lustre reports a page as its block. Its default stripe is the least that is assumed.
  const u64 alignment = std::clamp<u64>(round_up(block_size, kLargestPage), kMiB, 16 * kMiB);
  return {kind, 128 * kKiB, round_up(4 * kMiB, alignment), alignment, 32};
}

StorageTraits StorageTraits::shared_by(u64 ranks) const {
  StorageTraits share = *this;
  share.in_flight = divide_up(in_flight, ranks);
  return share;
}

u64 StorageTraits::request_end(u64 position) const {
  const u64 unit = std::min(alignment, request_size);
  return (position + request_size) / unit * unit;
}

StorageTraits StorageChoice::applied_to(StorageTraits found) const {
  if (kind && *kind != found.kind && !found.is_remote())
    found = StorageTraits::of(*kind, found.alignment);
  return {found.kind, gap.value_or(found.gap), request_size.value_or(found.request_size),
          alignment.value_or(found.alignment), in_flight.value_or(found.in_flight)};
}

StorageKind kind_of_file_system(u32 type) {
  constexpr std::array<u32, 19> kLocal{
      0xEF53,      // ext2 to ext4
      0x58465342,  // XFS
      0x9123683E,  // Btrfs
      0x2FC12FC1,  // ZFS
      0xF2F52010,  // F2FS
      0xCA451A4E,  // bcachefs
      0x3153464A,  // JFS
      0x52654973,  // ReiserFS
      0x01021994,  // tmpfs
      0x858458F6,  // ramfs
      0x794C7630,  // overlayfs
      0x73717368,  // SquashFS
      0xE0F5E1E2,  // EROFS
      0xF15F,      // eCryptfs
      0x9660,      // ISO 9660
      0x4D44,      // FAT
      0x2011BAB0,  // exFAT
      0x5346544E,  // NTFS
      0x7366746E,  // NTFS, through ntfs3
  };
  // NFS, and the three names of SMB.
  constexpr std::array<u32, 4> kCaching{0x6969, 0x517B, 0xFF534D42, 0xFE534D42};
  if (std::ranges::count(kLocal, type) > 0) return StorageKind::local;
  return std::ranges::count(kCaching, type) > 0 ? StorageKind::nfs : StorageKind::network;
}

}  // namespace bp5

// Where a rank of a stream can be reached, as SST spells it. docs/protocol.md describes it.
#pragma once

#include <string>

#include "bp5/base/region.hpp"

namespace bp5::sst {

struct Contact {
  u32 address = 0;  ///< IPv4, as a number.
  u16 port = 0;
  u32 process = 0;      ///< As in the greeting.
  bool is_bp5 = false;  ///< ADIOS2 skips the entry that says so.
  std::string host;     ///< ADIOS2 may give it in place of the address.

  bool is_loopback() const { return host.empty() && address >> 24U == 127; }
};

std::string encode_contact(const Contact& contact);
/// `origin` is for messages.
Contact decode_contact(std::string_view text, std::string_view origin);

/// What the file `NAME.sst` holds.
struct ContactFile {
  u64 handle = 0;
  std::string contact;  ///< Of rank 0.
  std::string machine;  ///< The writer's host name, if bp5 wrote the file.
};

inline constexpr std::string_view kContactFileStart = "#ADIOS2-SST v0\n";

std::string encode_contact_file(const ContactFile& file);
ContactFile decode_contact_file(std::string_view text, std::string_view origin);

}  // namespace bp5::sst

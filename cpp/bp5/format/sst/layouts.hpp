// The formats of SST's messages. ADIOS2 takes no others, down to their holes.
#pragma once

#include "bp5/format/description.hpp"

namespace bp5::sst {

/// ADIOS2 2.9 and 2.10 cannot talk to later releases.
enum class Dialect : u8 { adios_2_10, adios_2_12 };

struct MessageLayout {
  Description description;
  Format format;
};

/// `name` is that of a message's first structure.
const MessageLayout& layout_of(std::string_view name, Dialect dialect);

}  // namespace bp5::sst

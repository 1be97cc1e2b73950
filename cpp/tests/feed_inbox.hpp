#pragma once

#include "bp5/format/sst/wire.hpp"

namespace bp5::sst {

/// Has `inbox` receive `wire`, at most `piece` bytes at a time, and gives `take` each message.
inline void feed(Inbox& inbox, ByteSpan wire, std::size_t piece,
                 const std::function<void(Message)>& take) {
  while (!wire.empty()) {
    const MutableBytes room = inbox.room();
    const std::size_t size = std::min({piece, room.size(), wire.size()});
    std::ranges::copy(wire.first(size), room.begin());
    inbox.advance(size);
    wire = wire.subspan(size);
    while (std::optional<Message> message = inbox.next()) take(std::move(*message));
  }
}

}  // namespace bp5::sst

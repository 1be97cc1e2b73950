#include "bp5/catalog/format_table.hpp"

#include "bp5/base/limits.hpp"

namespace bp5 {

const ReadFile& FormatTable::file() {
  if (file_ == nullptr) file_ = (opened_ = directory_.open_own_part(kFormatsFile, *index_)).get();
  return *file_;
}

bool FormatTable::is_in_window(u64 position, u64 size) const {
  return position >= window_start_ && position + size <= window_start_ + window_.size();
}

Bytes FormatTable::read(u64 position, u64 size) {
  Bytes bytes(size);
  if (is_in_window(position, size)) {
    std::ranges::copy(ByteSpan(window_).subspan(position - window_start_, size), bytes.begin());
  } else {
    file().read(position, bytes);
  }
  return bytes;
}

void FormatTable::scan(const FormatId* wanted) {
  const std::string path = directory_.path_of(kFormatsFile);
  const auto scan_to = [&](u64 length) {
    while (scanned_ + kFormatHeadSize <= length) {
      // Head by head, each format would cost a round trip.
      if (directory_.traits.is_far() && !is_in_window(scanned_, kFormatHeadSize)) {
        window_ = read(scanned_, std::min(length - scanned_, directory_.traits.request_size));
        window_start_ = scanned_;
      }
      const Bytes bytes = read(scanned_, kFormatHeadSize);
      const FormatHead head = decode_format_head(Region(bytes, path, scanned_));
      const u64 position = scanned_ + kFormatHeadSize;
      if (head.description_size > length - position) break;
      slots_.try_emplace(head.id, position, head.description_size);
      scanned_ = position + head.description_size;
      if (wanted != nullptr && head.id == *wanted) return true;
    }
    return false;
  };
  if (!scan_to(window_start_ + window_.size())) scan_to(file().size());
}

void FormatTable::decode(const FormatId& id, Slot& slot, bool verified) {
  // A group-based series has a new format in each step, too many to keep.
  if (decoded_bytes_ > 16 * kMiB) {
    for (auto& [other_id, other] : slots_) other.known.reset();
    decoded_bytes_ = 0;
  }
  const Bytes bytes = read(slot.position, slot.size);
  const std::string path = directory_.path_of(kFormatsFile);
  const Region region(bytes, path, slot.position);
  if (verified && format_id(bytes) != id) region.reject(0, "checksum mismatch in a format");
  const auto known = std::make_shared<Known>();
  known->description = decode_description(region);
  if (describes_variables(known->description)) {
    known->layout.emplace(known->description, region);
    known->description = {};
  }
  slot.known = known;
  slot.verified = verified;
  decoded_bytes_ += slot.size;
}

std::shared_ptr<const FormatTable::Known> FormatTable::find(const FormatId& id, bool verified,
                                                            const Region& user) {
  auto found = slots_.find(id);
  if (found == slots_.end()) {
    scan(&id);
    found = slots_.find(id);
  }
  if (found == slots_.end()) {
    user.reject(0, "this record's format is not in ", directory_.path_of(kFormatsFile),
                ", so one of the two is damaged or cut short");
  }
  Slot& slot = found->second;
  if (!slot.known || (verified && !slot.verified)) decode(id, slot, verified);
  return slot.known;
}

const Description& FormatTable::description_of(const Known& known, const Region& user) const {
  if (known.layout) user.reject(0, "a format of variables in ", directory_.path, " is misused");
  return known.description;
}

std::vector<FormatId> FormatTable::ids_within(u64 length) {
  try {
    scan(nullptr);
  } catch (const Error& error) {
    if (!error.is_damage() || scanned_ < length) throw;
  }
  std::map<u64, FormatId> ordered;
  for (const auto& [id, slot] : slots_) {
    if (slot.position + slot.size <= length) ordered.emplace(slot.position, id);
  }
  std::vector<FormatId> ids;
  ids.reserve(ordered.size());
  for (const auto& [position, id] : ordered) ids.push_back(id);
  return ids;
}

bool FormatTable::matches_id(const FormatId& id) {
  const Slot& slot = slots_.at(id);
  return format_id(read(slot.position, slot.size)) == id;
}

u64 FormatTable::complete_length() {
  try {
    scan(nullptr);
  } catch (const Error& error) {
    if (!error.is_damage()) throw;
  }
  return scanned_;
}

}  // namespace bp5

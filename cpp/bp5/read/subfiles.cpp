#include "bp5/read/subfiles.hpp"

#include <sys/resource.h>

namespace bp5 {

SubfileCache::SubfileCache(Catalog& catalog) : catalog_(&catalog) {
  rlimit limit{};
  getrlimit(RLIMIT_NOFILE, &limit);
  capacity_ = std::clamp<std::size_t>(limit.rlim_cur / 8, 1, 32);
}

std::shared_ptr<SubfileCache::Open> SubfileCache::entry_for(u64 number) {
  const std::scoped_lock lock(mutex_);
  if (const auto found = std::ranges::find(open_, number, &Open::number); found != open_.end()) {
    open_.splice(open_.begin(), open_, found);
  } else {
    if (open_.size() == capacity_) open_.pop_back();
    open_.push_front(std::make_shared<Open>(number, catalog_->traits().fork_policy()));
  }
  return open_.front();
}

std::shared_ptr<const ReadFile> SubfileCache::holding(const StoredArray& array, std::size_t block) {
  const Place& place = array.places[block];
  if (place.position == kNoLocation) {
    fail(Fault::unsupported, array.title(), " has no stored values: it is derived from others");
  }
  const std::shared_ptr<Open> entry = entry_for(place.subfile);
  Open& subfile = *entry;
  const std::scoped_lock lock(subfile.mutex);
  if (!subfile.file) subfile.file = catalog_->open_subfile(place.subfile);
  const u64 revision = catalog_->revision();
  if (subfile.size < place.end() || subfile.revision != revision) {
    subfile.size = subfile.file->size();
    subfile.revision = revision;
  }
  if (subfile.size < place.end()) {
    fail(Fault::damaged, subfile.file->path(), " is cut short: it has ", subfile.size,
         " bytes, but block ", block, " of ", array.title(), " ends at byte ", place.end());
  }
  return subfile.file;
}

std::shared_ptr<const ReadFile> SubfileCache::for_reading(const StoredArray& array,
                                                          std::size_t block) {
  const Place& place = array.places[block];
  if (!catalog_->traits().is_remote() || place.position == kNoLocation)
    return holding(array, block);
  return catalog_->open_subfile(place.subfile);
}

}  // namespace bp5

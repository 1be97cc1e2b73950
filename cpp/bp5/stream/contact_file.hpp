// The file through which readers find a writer. Whoever can read it can join the stream.
#pragma once

#include "bp5/format/sst/contact.hpp"
#include "bp5/storage/file_system.hpp"

namespace bp5 {

sst::ContactFile read_contact_file(const std::string& path);

/// Holds the file, locked, and removes it in the end.
class PublishedContact {
 public:
  /// Replaces a stale contact file, and refuses a live one and any other file.
  PublishedContact(const std::string& path, const sst::ContactFile& contents, u32 permissions);
  PublishedContact(const PublishedContact&) = delete;
  PublishedContact& operator=(const PublishedContact&) = delete;
  ~PublishedContact();

 private:
  std::unique_ptr<File> file_;
};

}  // namespace bp5

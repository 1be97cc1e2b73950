#pragma once

#include "bp5/write/input/options.hpp"
#include "bp5/write/journal/resume.hpp"
#include "bp5/write/metadata/step_metadata.hpp"

namespace bp5 {

/// The metadata files, which rank 0 alone writes. A step exists once its index record does, and
/// that is written last.
class Journal {
 public:
  /// Cuts away whatever lies beyond the steps that are kept.
  Journal(Directory directory, const WriteOptions& options);

  const ResumePoint& state() const { return state_; }
  /// Makes room for subfiles with numbers below `count`.
  void use_subfiles(u64 count);
  /// Where the committed data end in each subfile.
  ExtentSpan subfile_sizes() const { return state_.subfile_sizes; }
  /// Makes the names of the dataset and of its files survive a power loss.
  void sync_names() const;

  /// Requires that the step's data are written. After a failure, `roll_back` must come next.
  void commit(StepMetadata step, bool is_closing = false);
  /// Removes every trace of a step that was not committed. No rank may be writing.
  void roll_back();
  /// Whether attributes of an earlier run have lost their closing step and wait for a new one.
  bool owes_attributes() const;
  void close();

 private:
  void cut_metadata(const MetadataSizes& sizes);
  void cut_subfiles();
  void cut(File& file, u64 size) const;
  void append_to(File& file, u64& size, ByteSpan bytes) const;
  Bytes encode_new_formats(const std::vector<Format>& formats) const;

  Directory directory_;
  bool durable_;
  u32 tile_size_;
  std::unique_ptr<File> index_;
  std::unique_ptr<File> formats_;
  std::unique_ptr<File> steps_;
  ResumePoint state_;
};

}  // namespace bp5

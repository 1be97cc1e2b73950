#pragma once

#include "bp5/write/input/options.hpp"
#include "bp5/write/journal/step_log.hpp"

namespace bp5 {

/// The metadata files, which rank 0 alone writes. A step exists once its index record does, and
/// that is written last.
class Journal final : public StepLog {
 public:
  /// Cuts away whatever lies beyond the steps that are kept.
  Journal(Directory directory, const WriteOptions& options);

  const ResumePoint& state() const override { return state_; }
  void use_subfiles(u64 count) override;
  void sync_names() const override;
  void commit(StepMetadata step, bool is_closing) override;
  void roll_back() override;
  bool owes_attributes() const override;
  void finish() override;
  /// Every step is whole, so the dataset may as well be marked closed.
  void abandon() override { finish(); }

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

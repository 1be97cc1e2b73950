#pragma once

#include "bp5/read/transfer.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

struct ReadOptions {
  std::size_t threads = 0;  ///< 0 chooses by the processors.
  /// Whether to read, and so verify, the whole of each tile that a selection touches.
  bool verify_all = false;
  bool flatten = true;  ///< Whether to show all steps as one, if the dataset asks for that.
  const Decompressor* decompressor = nullptr;  ///< Borrowed.
  StorageChoice storage{};
  std::size_t ranks_on_node = 1;  ///< They share the requests in flight.
};

/// Reads the values that a catalog locates. Thread-safe.
class Reader {
 public:
  /// `snapshot` is empty, or that of the same dataset's reader on another rank.
  explicit Reader(const Directory& directory, const ReadOptions& options = {},
                  ByteSpan snapshot = {});
  Reader(std::unique_ptr<Catalog> catalog, const ReadOptions& options);

  Catalog& catalog() { return *catalog_; }
  const StorageTraits& traits() const { return fetcher_.traits(); }
  /// What spares other ranks the same look at the storage, the index and the formats.
  Bytes snapshot();

  /// Reads a selection of an array with a shape into `out`, which has the selection's counts and
  /// the array's item size. Cells that no block covers get the item `fill_value`. To spare it a
  /// look at every block, `among` may give the `blocks_in` a selection that holds this one.
  void read(const StoredArray& array, const Selection& selection, const MutableView& out,
            ByteSpan fill_value, std::optional<ExtentSpan> among = {});
  /// As `read`, of one variable in several steps, which are the first axis of `out`.
  void read_steps(ExtentSpan steps, std::string_view name, const Selection& selection,
                  const MutableView& out, ByteSpan fill_value);
  /// The numbers of the blocks that the selection touches.
  static Extents blocks_in(const StoredArray& array, const Selection& selection);
  /// How many bytes in a row must be read from a block for the request's own cost not to matter.
  u64 efficient_run(const StoredArray& array) const;
  /// Reads a selection within one block, in that block's own coordinates.
  void read_block(const StoredArray& array, std::size_t block, const Selection& selection,
                  const MutableView& out);

  /// Throws unless the subfiles are long enough for the blocks that the selection touches. Call it
  /// before allocating a result whose size only the metadata vouches for.
  void require_stored(const StoredArray& array, const Selection& selection);
  void require_stored(const StoredArray& array, std::size_t block);

  struct Verified {
    u64 checked = 0;    ///< Bytes that match their checksums.
    u64 unchecked = 0;  ///< Bytes that have none, but could be read.
  };
  /// Reads every block, and keeps nothing.
  Verified verify(const StoredArray& array);

 private:
  Reader(const Directory& directory, const ReadOptions& options, ByteSpan catalog_snapshot,
         const StorageTraits& traits);

  static std::vector<Source> sources_of(const StoredArray& array, const Selection& selection,
                                        const MutableView* out,
                                        std::optional<ExtentSpan> among = {});
  /// Fills the cells that the array's `sources` leave. If they overlap, it reads them now, one by
  /// one. Otherwise they join `together`.
  void prepare(std::vector<Source> sources, const MutableView& out, ByteSpan fill_value,
               std::vector<Source>& together);
  /// Throws if the bytes were another run's. The sources are in the order of their steps.
  void read_sources(std::span<const Source> sources);
  void require_same_run(std::span<const Source> sources);

  FileSystem* file_system_ = nullptr;
  StorageTraits whole_traits_;  ///< Before they were shared with other ranks.
  std::unique_ptr<Catalog> catalog_;
  Fetcher fetcher_;
  TransferRules rules_;
};

}  // namespace bp5

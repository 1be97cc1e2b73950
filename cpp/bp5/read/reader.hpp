#pragma once

#include "bp5/format/codec.hpp"
#include "bp5/read/selection.hpp"
#include "bp5/read/subfiles.hpp"
#include "bp5/storage/directory.hpp"

namespace bp5 {

struct ReadOptions {
  std::size_t threads = 0;  ///< 0 chooses by the processors.
  /// Whether to read, and so verify, the whole of each tile that a selection touches.
  bool verify_all = false;
  bool flatten = true;  ///< Whether to show all steps as one, if the dataset asks for that.
  const Decompressor* decompressor = nullptr;  ///< Borrowed.
};

/// Reads the values that a catalog locates. Thread-safe.
class Reader {
 public:
  explicit Reader(const Directory& directory, const ReadOptions& options = {},
                  ByteSpan snapshot = {});

  Catalog& catalog() { return *catalog_; }

  /// Reads a selection of an array with a shape into `out`, which has the selection's counts and
  /// the array's item size. Cells that no block covers get the item `fill_value`. To spare it a
  /// look at every block, `among` may give the `blocks_in` a selection that holds this one.
  void read(const StoredArray& array, const Selection& selection, const MutableView& out,
            ByteSpan fill_value, std::optional<ExtentSpan> among = {});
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
  struct Source {
    std::size_t block = 0;
    Pick pick;
  };

  struct Request;
  struct Plan;

  static std::vector<Source> sources_of(const StoredArray& array, const Selection& selection,
                                        std::optional<ExtentSpan> among = {});
  std::size_t threads_for(u64 bytes) const;
  Plan plan(const StoredArray& array, std::span<const Source> sources);
  void announce(const StoredArray& array, std::span<const Source> sources, const Plan& planned,
                std::size_t batch);
  void decode_all(const StoredArray& array, std::size_t block);
  /// Requires that the sources do not overlap. Returns whether checksums vouch for every byte.
  bool transfer(const StoredArray& array, std::span<const Source> sources, const MutableView& out);
  /// Transfers them one by one if they `overlap`, and throws if the bytes were another run's.
  void read_sources(const StoredArray& array, std::span<const Source> sources, bool overlap,
                    const MutableView& out);

  std::unique_ptr<Catalog> catalog_;
  SubfileCache subfiles_;
  ReadOptions options_;
  u64 gap_bytes_;  ///< Reading this much for nothing costs as much as another request.
};

}  // namespace bp5

#pragma once

#include "bp5/catalog/catalog.hpp"
#include "bp5/format/codec.hpp"

namespace bp5 {

/// The chunks of a framed block, each a whole number of elements. Long plain ones are cut up.
Frame locate_chunks(const ReadFile& file, const StoredArray& array, std::size_t block,
                    int creator_minor);

/// Decodes one chunk into `out`. All of its bytes are verified first, since one wrong byte would
/// spoil them all.
void read_chunk(const ReadFile& file, const StoredArray& array, std::size_t block,
                const Frame& frame, const Chunk& chunk, const Decompressor* decompressor,
                std::size_t threads, Scratch& scratch, MutableBytes out);

}  // namespace bp5

#include "bp5/write/blocks/framer.hpp"

#include "bp5/base/parallel.hpp"
#include "bp5/base/profile.hpp"
#include "bp5/base/turnstile.hpp"

namespace bp5 {
namespace {

constexpr u64 kLeastCompressed = 128;
// A chunk is what one thread compresses, and the least that a read must decompress.
constexpr u64 kLeastChunk = 256 * kKiB;
constexpr u64 kMostChunk = kMiB;

/// Bytes `[begin, end)` of the stored form.
ByteSpan plain_bytes(const InputArray& input, u64 begin, u64 end, Scratch& scratch) {
  if (input.is_as_stored()) return {input.view.data + begin, end - begin};
  const MutableBytes bytes = scratch.take(end - begin);
  input.load(begin / size_of(input.dtype), end / size_of(input.dtype), bytes.data());
  return bytes;
}

u64 chunk_size_for(u64 plain_size, const Compressor& compressor) {
  constexpr u64 kLargestElement = 16;
  if (compressor.chunk_size > 0) return round_up(compressor.chunk_size, kLargestElement);
  return std::clamp(std::bit_floor(plain_size / 4), kLeastChunk, kMostChunk);
}

CodecField field_of(const InputArray& input, const Compressor& compressor) {
  CodecField field = compressor.codec->field_of(input.view.shape(), input.dtype);
  field.mode = compressor.mode;
  field.parameter = compressor.parameter;
  return field;
}

}  // namespace

u64 Framer::bound(u64 plain_size, const Compressor* compressor) {
  const bool has_chunks = compressor != nullptr && compressor->codec->has_chunks();
  const u64 chunks = has_chunks ? plain_size / chunk_size_for(plain_size, *compressor) : 0;
  return plain_size + kChunkOverhead * (chunks + 2);
}

void Framer::encode(const InputArray& input, const Compressor* compressor, MinMax* minmax,
                    FrameSink& sink) {
  const Timed timed(Activity::compression);
  if (compressor != nullptr && input.stored_size() >= kLeastCompressed) {
    if (compressor->codec->has_chunks() ? encode_chunks(input, *compressor, minmax, sink)
                                        : encode_whole(input, *compressor, minmax, sink)) {
      return;
    }
    sink.restart();
  }
  sink.append(encode_null_head(input.stored_size()));
  for (InputStream stream(input, buffers_[0].plain); stream.remaining() > 0;) {
    const ByteSpan piece = stream.next(kLeastChunk);
    if (minmax != nullptr) minmax->update(piece);
    sink.append(piece);
  }
}

bool Framer::encode_chunks(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                           FrameSink& sink) {
  const u64 size = input.stored_size();
  const u64 chunk_size = chunk_size_for(size, compressor);
  const u64 count = divide_up(size, chunk_size);
  const CodecField field = field_of(input, compressor);
  const Bytes head = encode_head(*compressor.codec, {size, input.dtype, field, Extents(count)});
  sink.append(head);
  u64 total = head.size();
  Turnstile append_in_order;
  Turnstile fetch_in_order;
  Profile* const profile = Profile::current();
  parallel_for(count, buffers_.size(), [&](std::size_t chunk, std::size_t number) {
    const Profiling profiling(profile);
    const Timed timed(Activity::compression);
    try {
      Buffers& buffers = buffers_[number];
      const u64 begin = chunk * chunk_size;
      ByteSpan plain;
      const auto fetch = [&] {
        plain = plain_bytes(input, begin, std::min(size, begin + chunk_size), buffers.plain);
      };
      input.source ? fetch_in_order.pass(chunk, fetch) : fetch();
      if (plain.empty()) return;  // Another chunk has failed.
      std::optional<MinMax> own;
      if (minmax != nullptr) own.emplace(input.dtype).update(plain);
      if (!compressor.compress(plain, field, buffers.packed) ||
          buffers.packed.size() > plain.size() + kChunkOverhead) {
        throw std::logic_error("a codec returned no chunk, or one that is too long");
      }
      append_in_order.pass(chunk, [&] {
        if (own && own->has_values()) minmax->update(own->bounds());
        sink.append(buffers.packed);
        total += buffers.packed.size();
      });
    } catch (...) {
      fetch_in_order.open();
      append_in_order.open();
      throw;
    }
  });
  return total < size;
}

bool Framer::encode_whole(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                          FrameSink& sink) {
  const Codec& codec = *compressor.codec;
  const u64 size = input.stored_size();
  FrameHead described{size, input.dtype, field_of(input, compressor)};

  if (const u64 stream_size = input.source ? input.source->encoded_size() : 0) {
    described.chunk_sizes = {stream_size};
    const Bytes head = encode_head(codec, described);
    if (head.size() + stream_size >= size) return false;
    sink.append(head);
    for (u64 at = 0; at < stream_size;) {
      const ByteSpan piece = input.source->encoded_from(at);
      sink.append(piece);
      at += piece.size();
    }
    return true;
  }

  Scratch scratch;
  const ByteSpan plain = plain_bytes(input, 0, size, scratch);
  std::vector<Bytes> batches(size / codec.batch_size + 1);
  u64 total = 0;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const ByteSpan rest = plain.subspan(i * codec.batch_size);
    const ByteSpan batch = rest.first(std::min<u64>(rest.size(), codec.batch_size));
    if (!compressor.compress(batch, described.field, batches[i])) return false;
    total += described.chunk_sizes.emplace_back(batches[i].size());
  }
  const Bytes head = encode_head(codec, described);
  if (head.size() + total >= size) return false;
  if (minmax != nullptr) minmax->update(plain);
  sink.append(head);
  for (const Bytes& batch : batches) sink.append(batch);
  return true;
}

}  // namespace bp5

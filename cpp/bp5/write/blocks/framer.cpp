#include "bp5/write/blocks/framer.hpp"

#include <condition_variable>
#include <mutex>

#include "bp5/base/parallel.hpp"
#include "bp5/base/profile.hpp"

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

/// Lets numbered tasks through one at a time, in order.
class Turnstile {
 public:
  template <class Action>
  void pass(std::size_t number, const Action& action) {
    std::unique_lock lock(mutex_);
    turned_.wait(lock, [&] { return next_ == number || is_open_; });
    if (is_open_) return;
    action();
    ++next_;
    turned_.notify_all();
  }

  /// After a failure: nobody waits, and no more actions run.
  void open() {
    const std::scoped_lock lock(mutex_);
    is_open_ = true;
    turned_.notify_all();
  }

 private:
  std::mutex mutex_;
  std::condition_variable turned_;
  std::size_t next_ = 0;
  bool is_open_ = false;
};

}  // namespace

u64 Framer::bound(u64 plain_size) {
  return plain_size + kBloscOverhead * (plain_size / kLeastChunk + 2);
}

void Framer::encode(const InputArray& input, const Compressor* compressor, MinMax* minmax,
                    FrameSink& sink) {
  const Timed timed(Activity::compression);
  if (compressor != nullptr && input.stored_size() >= kLeastCompressed) {
    const bool is_blosc = compressor->codec == Operator::blosc;
    if (is_blosc ? encode_blosc(input, *compressor, minmax, sink)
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

bool Framer::encode_blosc(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                          FrameSink& sink) {
  const u64 size = input.stored_size();
  const u64 chunk_size = std::clamp(std::bit_floor(size / 4), kLeastChunk, kMostChunk);
  const u64 count = divide_up(size, chunk_size);
  const Bytes head = encode_blosc_head(size, count);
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
      if (!compressor.compress(plain, {input.dtype}, buffers.packed) ||
          buffers.packed.size() > plain.size() + kBloscOverhead) {
        throw std::logic_error("Blosc returned no chunk, or one that is too long");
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

/// ADIOS2's frames leave no room for cutting a block up for ZFP or bzip2.
bool Framer::encode_whole(const InputArray& input, const Compressor& compressor, MinMax* minmax,
                          FrameSink& sink) {
  const u64 size = input.stored_size();
  const bool is_zfp = compressor.codec == Operator::zfp;
  const ZfpField field{real_type_of(input.dtype), zfp_shape(input.view.shape(), input.dtype),
                       compressor.zfp_mode, compressor.zfp_parameter};

  if (const u64 stream_size = is_zfp && input.source ? input.source->zfp_size() : 0) {
    const Bytes head = encode_zfp_head(field, input.dtype);
    if (head.size() + stream_size >= size) return false;
    sink.append(head);
    for (u64 at = 0; at < stream_size;) {
      const ByteSpan piece = input.source->zfp_from(at);
      sink.append(piece);
      at += piece.size();
    }
    return true;
  }

  Scratch scratch;
  const ByteSpan plain = plain_bytes(input, 0, size, scratch);
  const u64 batch_size = is_zfp ? size + 1 : kBzip2Batch;
  std::vector<Bytes> batches(size / batch_size + 1);
  u64 total = 0;
  for (std::size_t i = 0; i < batches.size(); ++i) {
    const ByteSpan rest = plain.subspan(i * batch_size);
    if (!compressor.compress(rest.first(std::min<u64>(rest.size(), batch_size)), field, batches[i]))
      return false;
    total += batches[i].size();
  }
  const Bytes head =
      is_zfp ? encode_zfp_head(field, input.dtype) : encode_bzip2_head(size, batches);
  if (head.size() + total >= size) return false;
  if (minmax != nullptr) minmax->update(plain);
  sink.append(head);
  for (const Bytes& batch : batches) sink.append(batch);
  return true;
}

}  // namespace bp5

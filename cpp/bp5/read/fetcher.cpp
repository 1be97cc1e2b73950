#include "bp5/read/fetcher.hpp"

#include "bp5/base/parallel.hpp"

namespace bp5 {
namespace {

constexpr u64 kBatchBytes = 2 * kMiB;
constexpr u64 kBytesWorthAThread = 3 * kMiB;
constexpr u64 kDecodingCost = 8;  ///< Of a byte, against reading one.
constexpr std::size_t kRequestsWorthAnnouncing = 16;

/// The one whose block reaches furthest, so that the subfile holds all if it holds this one.
const Need& furthest(std::span<const Need> needs, std::span<const std::size_t> numbers) {
  const auto end = [&](std::size_t i) { return needs[i].array->places[needs[i].block].end(); };
  return needs[std::ranges::max(numbers, {}, end)];
}

std::byte* direct_target(std::span<const Need> needs, std::span<const std::size_t> numbers) {
  return numbers.size() == 1 ? needs[numbers[0]].target : nullptr;
}

/// One request may hold much to decode, which the worker then shares with its spare threads.
template <class Action>
void serve(std::span<const Need> needs, std::span<const std::size_t> numbers, FetchWorker& worker,
           const Action& action) {
  u64 cost = 0;
  for (const std::size_t number : numbers) cost += kDecodingCost * needs[number].decoded_size;
  const u64 threads =
      std::min<u64>({worker.spare_threads, numbers.size(), cost / kBytesWorthAThread});
  if (threads < 2) {
    for (const std::size_t number : numbers) action(number, worker);
    return;
  }
  std::vector<FetchWorker> helpers(threads);
  for (FetchWorker& helper : helpers) {
    helper.file = worker.file;
    helper.spare_threads = worker.spare_threads / threads;
  }
  parallel_for(numbers.size(), threads,
               [&](std::size_t at, std::size_t thread) { action(numbers[at], helpers[thread]); });
}

}  // namespace

Fetcher::Schedule Fetcher::schedule(std::span<const Need> needs, const Plan& plan) const {
  Schedule result;
  u64 total_cost = 0;
  u64 batch_cost = 0;
  u64 most_memory = 1;
  for (std::size_t i = 0; i < plan.requests.size(); ++i) {
    if (i > 0 && (traits_.is_far() || batch_cost >= kBatchBytes)) {
      result.batches.push_back(i);
      batch_cost = 0;
    }
    const auto numbers = plan.served_by(plan.requests[i]);
    const u64 size = plan.requests[i].range.size;
    const bool is_direct = direct_target(needs, numbers) != nullptr && !traits_.is_remote();
    const u64 buffered = is_direct ? 0 : size;
    u64 cost = size + traits_.gap;
    for (const std::size_t number : numbers) {
      const u64 decoded = needs[number].decoded_size;
      cost += kDecodingCost * decoded;
      most_memory = std::max(most_memory, decoded == 0 ? buffered : 2 * (buffered + decoded));
    }
    batch_cost += cost;
    total_cost += cost;
  }
  // Threads that work follow the processors, and those that wait follow the storage.
  const u64 working = std::clamp<u64>(total_cost / kBytesWorthAThread, 1, threads_);
  const u64 waiting = std::min(traits_.in_flight, traits_.read_buffers() / most_memory);
  result.threads = std::min<u64>(std::max(working, waiting), result.batches.size());
  result.batches.push_back(plan.requests.size());
  return result;
}

/// One by one, each small request would wait for the disk. Announced, they are fetched side by
/// side.
void Fetcher::announce(std::span<const Need> needs, const Plan& plan,
                       std::span<const Plan::Request> requests) {
  if (requests.size() < kRequestsWorthAnnouncing) return;
  const auto file_of = [&](const Plan::Request& request) {
    const Need& need = needs[plan.order[request.first]];
    return subfiles_.for_reading(*need.array, need.block);
  };
  if (file_of(requests.back())->is_cached(requests.back().range.position)) return;
  for (const Plan::Request& request : requests) {
    file_of(request)->expect_read(request.range.position, request.range.size);
  }
}

void Fetcher::fetch(std::span<const Need> needs, const Consumer& consume) {
  if (needs.empty()) return;
  std::vector<ByteRange> ranges;
  ranges.reserve(needs.size());
  for (const Need& need : needs) {
    ranges.push_back({need.array->places[need.block].subfile, need.position, need.size});
  }
  const Plan plan = plan_requests(ranges, traits_);
  const Schedule work = schedule(needs, plan);
  struct Worker : FetchWorker {
    const Place* place = nullptr;  ///< The last that `file` was found to hold.
    Scratch buffer;
  };
  std::vector<Worker> workers(work.threads);
  parallel_for(work.batches.size() - 1, work.threads, [&](std::size_t batch, std::size_t thread) {
    Worker& worker = workers[thread];
    worker.spare_threads = std::max<std::size_t>(threads_ / work.threads, 1);
    const std::size_t first = work.batches[batch];
    const auto requests = std::span(plan.requests).subspan(first, work.batches[batch + 1] - first);
    announce(needs, plan, requests);
    for (const Plan::Request& request : requests) {
      const auto numbers = plan.served_by(request);
      const Need& last = furthest(needs, numbers);
      if (const Place* place = &last.array->places[last.block]; place != worker.place) {
        worker.file = subfiles_.for_reading(*last.array, last.block);
        worker.place = place;
      }
      std::byte* const direct = direct_target(needs, numbers);
      const u64 size = request.range.size;
      const auto borrowed =
          direct == nullptr ? worker.file->borrow(request.range.position, size) : nullptr;
      ByteSpan bytes(borrowed.get(), borrowed ? size : 0);
      if (!borrowed) {
        const MutableBytes room =
            direct != nullptr ? MutableBytes(direct, size) : worker.buffer.take(size);
        worker.file->read(request.range.position, room);
        bytes = room;
      }
      serve(needs, numbers, worker, [&](std::size_t number, FetchWorker& server) {
        const Need& need = needs[number];
        const ByteSpan own = bytes.subspan(need.position - request.range.position, need.size);
        if (direct == nullptr && need.target != nullptr) std::ranges::copy(own, need.target);
        consume(number, own, server);
      });
    }
  });
}

}  // namespace bp5

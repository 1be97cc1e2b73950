// Writes a dataset with the real writer on thread-ranks, and prints what each step cost rank 0.
//
// Only rank 0's node has a thread per rank. Each other node is one thread that puts the blocks of
// all its ranks, and so sends rank 0 the record that the node's merger would.

#include <atomic>
#include <cstdlib>
#include <ctime>
#include <iostream>
#include <new>

#include "bp5/comm/threads.hpp"
#include "bp5/write/sync_writer.hpp"

namespace {

using namespace bp5;

thread_local bool is_root_thread = false;
std::atomic<std::size_t> root_heap = 0;
std::size_t root_peak = 0;

/// Precedes each allocation, so that rank 0's memory can be told from that of the other threads.
struct alignas(std::max_align_t) Charge {
  std::size_t to_root;
};

double thread_seconds() {
  timespec now{};
  clock_gettime(CLOCK_THREAD_CPUTIME_ID, &now);
  return static_cast<double>(now.tv_sec) + 1e-9 * static_cast<double>(now.tv_nsec);
}

/// Makes the receiver pay for a copy of each message, as MPI does.
class CopyingComm final : public Comm {
 public:
  explicit CopyingComm(std::shared_ptr<Comm> inner) : inner_(std::move(inner)) {}

  std::size_t rank() const override { return inner_->rank(); }
  const std::vector<u64>& nodes() const override { return inner_->nodes(); }
  void send(std::size_t to, ByteSpan message) override { inner_->send(to, message); }
  Bytes receive(std::size_t from) override {
    const Bytes message = inner_->receive(from);
    return {message.begin(), message.end()};
  }

 private:
  std::shared_ptr<Comm> inner_;
};

struct Job {
  std::string path;
  u64 nodes, ranks_per_node, arrays, scalars, steps;
};

InputArray input_of(const double& value, ExtentSpan shape) {
  return {{Layout::row_major(shape, sizeof value), reinterpret_cast<const std::byte*>(&value)},
          DType::float64};
}

/// Each array has one cell for each rank, which holds the rank's number.
void put_ranks(SyncWriter& writer, const Job& job, u64 first, u64 count) {
  const u64 one = 1;
  const u64 length = job.nodes * job.ranks_per_node;
  for (u64 array = 0; array < job.arrays; ++array) {
    const std::string name = "atm/field_" + std::to_string(array);
    for (u64 rank = first; rank < first + count; ++rank) {
      const auto value = static_cast<double>(rank);
      writer.put({name, Kind::global, input_of(value, {&one, 1}), {}, {&length, 1}, {&rank, 1}});
    }
  }
  for (u64 scalar = 0; scalar < job.scalars; ++scalar) {
    const auto value = static_cast<double>(scalar);
    writer.put({"atm/scalar_" + std::to_string(scalar), Kind::scalar, input_of(value, {})});
  }
}

void run_rank(const Job& job, const std::shared_ptr<Comm>& comm) {
  is_root_thread = comm->rank() == 0;
  const u64 node = comm->nodes()[comm->rank()];
  SyncWriter writer({&posix_file_system(), job.path},
                    std::make_shared<Team>(std::make_shared<CopyingComm>(comm)),
                    {.subfiles = job.nodes, .threads = 1});
  for (u64 step = 0; step < job.steps; ++step) {
    if (is_root_thread) root_peak = root_heap;
    const double began = thread_seconds();
    writer.begin_step();
    if (node == 0) {
      put_ranks(writer, job, comm->rank(), 1);
    } else {
      put_ranks(writer, job, node * job.ranks_per_node, job.ranks_per_node);
    }
    writer.commit();
    if (is_root_thread) std::cout << thread_seconds() - began << ' ' << root_peak << '\n';
  }
  writer.close();
}

}  // namespace

void* operator new(std::size_t size) {
  void* const memory = std::malloc(sizeof(Charge) + size);
  if (memory == nullptr) throw std::bad_alloc();
  if (is_root_thread) root_peak = std::max(root_peak, root_heap += size);
  return new (memory) Charge{is_root_thread ? size : 0} + 1;
}

void operator delete(void* memory) noexcept {
  if (memory == nullptr) return;
  Charge* const charge = static_cast<Charge*>(memory) - 1;
  if (charge->to_root > 0) root_heap -= charge->to_root;
  std::free(charge);
}

void operator delete(void* memory, std::size_t /*size*/) noexcept { operator delete(memory); }

int main(int count, char** words) try {
  if (count != 7) {
    std::cerr << "usage: many_ranks PATH NODES RANKS_PER_NODE ARRAYS SCALARS STEPS\n"
                 "Prints rank 0's CPU seconds and peak heap bytes for each step.\n";
    return 2;
  }
  const auto number = [&](int i) { return u64{std::stoul(words[i])}; };
  const Job job{words[1], number(2), number(3), number(4), number(5), number(6)};
  Extents nodes(job.ranks_per_node, 0);
  for (u64 node = 1; node < job.nodes; ++node) nodes.push_back(node);
  run_on_threads(nodes, [&](const std::shared_ptr<Comm>& comm) { run_rank(job, comm); });
  return 0;
} catch (const std::exception& error) {
  std::cerr << "many_ranks: " << error.what() << '\n';
  return 1;
}

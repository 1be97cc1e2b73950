// Enough of CUDA to run, on one host thread, a kernel whose threads each pass one barrier.
//
// A thread that reaches the barrier calls the next thread. So all have arrived when the last one
// goes on, and the others finish as the calls return.

#ifndef BP5_TESTS_CUDA_ON_HOST_HPP_
#define BP5_TESTS_CUDA_ON_HOST_HPP_

#define __global__
#define __launch_bounds__(threads)
#define __shared__ static thread_local

struct Index {
  unsigned x;
};

static thread_local Index threadIdx, blockIdx, blockDim;

namespace cuda_on_host {

static thread_local void (*run_thread)(void*);
static thread_local void* closure;
static thread_local unsigned arrivals;

// False unless the barrier was reached once for each thread.
template <typename Thread>
bool launch(unsigned grid, unsigned threads, Thread thread) {
  run_thread = [](void* erased) { (*static_cast<Thread*>(erased))(); };
  closure = &thread;
  blockDim.x = threads;
  // Backwards, so that a store past the end of one thread block's part is not overwritten.
  for (blockIdx.x = grid; blockIdx.x-- > 0;) {
    threadIdx.x = arrivals = 0;
    thread();
    if (arrivals != threads) return false;
  }
  return true;
}

}  // namespace cuda_on_host

static void __syncthreads() {
  if (++cuda_on_host::arrivals >= blockDim.x) return;
  ++threadIdx.x;
  cuda_on_host::run_thread(cuda_on_host::closure);
  --threadIdx.x;
}

#endif  // BP5_TESTS_CUDA_ON_HOST_HPP_

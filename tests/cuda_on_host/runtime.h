// Just enough of CUDA to execute our kernels on the host. Each CUDA thread is a coroutine that
// runs until it meets a barrier or a shuffle; blocks run one after another.
#pragma once
#include <ucontext.h>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <functional>
#include <memory>
#include <numeric>
#include <random>
#include <utility>
#include <vector>

#define __global__
#define __device__
#define DYNAMIC_SHARED(type, name) type* name = reinterpret_cast<type*>(host::dynamic_shared.get())

#ifdef __SANITIZE_ADDRESS__
#define __shared__ static
#else
// Gathered in one section, so that each block can start with junk in it, as on a card.
#define __shared__ static __attribute__((section("block_shared")))
extern char __start_block_shared[] __attribute__((weak, visibility("hidden")));
extern char __stop_block_shared[] __attribute__((weak, visibility("hidden")));
#endif

struct Index {
  unsigned x;
};
static Index threadIdx, blockIdx, blockDim, gridDim;

namespace host {

enum class Order { forward, reverse, shuffled };
enum class Waiting { nothing, warp, block, finished };

constexpr int WARP = 32, MAX_THREADS = 1024, JUNK = 0x6b;
constexpr size_t STACK_BYTES = 64 << 10;

struct Thread {
  ucontext_t context;
  Waiting waiting;
  int line, source_lane;
  uint64_t offered, received;
};

static Thread threads[MAX_THREADS];
static ucontext_t scheduler;
static std::function<void()> kernel_call;
static std::unique_ptr<char[]> dynamic_shared;
static std::mt19937 dice;
static const char* fault;

static void pause(Waiting on, int line) {
  Thread& self = threads[threadIdx.x];
  self.waiting = on;
  self.line = line;
  swapcontext(&self.context, &scheduler);
}

template <class Value>
Value shuffle(unsigned mask, Value value, int source_lane, int line) {
  if (mask != 0xffffffffu) fault = "only shuffles over a whole warp are modelled";
  Thread& self = threads[threadIdx.x];
  std::memcpy(&self.offered, &value, sizeof value);
  self.source_lane = source_lane >= 0 && source_lane < WARP ? source_lane : threadIdx.x % WARP;
  pause(Waiting::warp, line);
  std::memcpy(&value, &self.received, sizeof value);
  return value;
}

static std::vector<int> in_order(int count, Order order) {
  std::vector<int> numbers(count);
  std::iota(numbers.begin(), numbers.end(), 0);
  if (order == Order::reverse) std::reverse(numbers.begin(), numbers.end());
  if (order == Order::shuffled) std::shuffle(numbers.begin(), numbers.end(), dice);
  return numbers;
}

// Whether any of these threads waits on `what`. If one does, all must, at the same line.
static bool gathered(const Thread* first, int count, Waiting what, const char* complaint) {
  const auto waits = [&](const Thread& thread) { return thread.waiting == what; };
  if (std::none_of(first, first + count, waits)) return false;
  for (const Thread* thread = first; thread < first + count; thread++) {
    if (!waits(*thread) || thread->line != first->line) fault = complaint;
  }
  return !fault;
}

// A warp goes all the way to the next barrier before another moves, which exposes missing ones.
static void run_warp(int warp, Order order) {
  Thread* lanes = threads + warp * WARP;
  while (true) {
    for (int lane : in_order(WARP, order)) {
      if (lanes[lane].waiting != Waiting::nothing) continue;
      threadIdx.x = warp * WARP + lane;
      swapcontext(&scheduler, &lanes[lane].context);
    }
    if (!gathered(lanes, WARP, Waiting::warp, "a warp diverged at a shuffle")) return;
    for (int lane = 0; lane < WARP; lane++) {
      lanes[lane].received = lanes[lanes[lane].source_lane].offered;
      lanes[lane].waiting = Waiting::nothing;
    }
  }
}

static void thread_main() {
  kernel_call();
  threads[threadIdx.x].waiting = Waiting::finished;
}

static void run_block(size_t shared_bytes, Order order) {
  static char* const stacks = new char[MAX_THREADS * STACK_BYTES];
  dynamic_shared.reset(new char[shared_bytes]);
  std::memset(dynamic_shared.get(), JUNK, shared_bytes);
#ifndef __SANITIZE_ADDRESS__
  std::fill(__start_block_shared, __stop_block_shared, JUNK);
#endif
  for (unsigned number = 0; number < blockDim.x; number++) {
    ucontext_t& context = threads[number].context;
    getcontext(&context);
    context.uc_stack.ss_sp = stacks + number * STACK_BYTES;
    context.uc_stack.ss_size = STACK_BYTES;
    context.uc_link = &scheduler;
    makecontext(&context, thread_main, 0);
    // AddressSanitizer would otherwise wipe this stack's shadow at every switch.
    context.uc_stack = stack_t{};
    threads[number].waiting = Waiting::nothing;
  }
  while (true) {
    for (int warp : in_order(blockDim.x / WARP, order)) run_warp(warp, order);
    if (fault || !gathered(threads, blockDim.x, Waiting::block, "a block diverged at a barrier")) return;
    for (unsigned number = 0; number < blockDim.x; number++) threads[number].waiting = Waiting::nothing;
  }
}

// Returns what went wrong, or null.
template <class... Parameters>
const char* launch(void (*kernel)(Parameters...), int blocks, int block_threads, int shared_bytes,
                   void** arguments, const int* sizes, int count, int order) {
  if (std::vector<int>(sizes, sizes + count) != std::vector<int>{int(sizeof(Parameters))...}) {
    return "the arguments do not fit the kernel's parameters";
  }
  if (blocks < 1 || block_threads < 1 || block_threads > MAX_THREADS || block_threads % WARP) {
    return "the launch shape is not allowed";
  }
  kernel_call = [=] {
    [&]<size_t... Place>(std::index_sequence<Place...>) {
      kernel(*static_cast<Parameters*>(arguments[Place])...);
    }(std::index_sequence_for<Parameters...>{});
  };
  fault = nullptr;
  dice.seed(blocks);
  gridDim.x = blocks;
  blockDim.x = block_threads;
  for (int block : in_order(blocks, Order(order))) {
    blockIdx.x = block;
    if (!fault) run_block(shared_bytes, Order(order));
  }
  return fault;
}

}  // namespace host

#define __syncthreads() host::pause(host::Waiting::block, __LINE__)
#define __shfl_up_sync(mask, value, step) \
  host::shuffle(mask, value, int(threadIdx.x % host::WARP) - (step), __LINE__)
#define __shfl_xor_sync(mask, value, bits) \
  host::shuffle(mask, value, int(threadIdx.x % host::WARP) ^ (bits), __LINE__)

using std::max;
using std::min;

// Coroutines never overlap, so these need no locks; nor can they catch a plain `+=` in their place.
template <class Value>
Value atomicAdd(Value* target, Value value) { return std::exchange(*target, *target + value); }
template <class Value>
Value atomicMin(Value* target, Value value) { return std::exchange(*target, min(*target, value)); }
template <class Value>
Value atomicMax(Value* target, Value value) { return std::exchange(*target, max(*target, value)); }
template <class Value>
Value atomicOr(Value* target, Value value) { return std::exchange(*target, *target | value); }
inline int __popc(unsigned bits) { return __builtin_popcount(bits); }
inline int __ffs(int bits) { return __builtin_ffs(bits); }
inline unsigned __float_as_uint(float value) { return __builtin_bit_cast(unsigned, value); }
inline float __uint_as_float(unsigned bits) { return __builtin_bit_cast(float, bits); }

#include "devices/coverage.h"

#include <dlfcn.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <span>
#include <utility>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {
[[gnu::weak]] extern uint8_t __start___sancov_cntrs[];
[[gnu::weak]] extern uint8_t __stop___sancov_cntrs[];
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace opsieve {
namespace {

// Keeps the first item of each key. A kernel's threads may add to it at once.
template <typename Item>
class FirstOfEach {
 public:
  void add(uint32_t key, const Item& item) {
    const std::atomic_ref last(calls_[key % calls_.size()]);
    if (last.load(std::memory_order_relaxed) == call_) return;
    last.store(call_, std::memory_order_relaxed);
    if (const size_t place = count_++; place < items_.size()) items_[place] = item;
  }

  std::vector<Item> take() {
    if (++call_ == 0) {
      calls_.fill(0);
      call_ = 1;
    }
    return {items_.begin(), items_.begin() + std::min(count_.exchange(0), items_.size())};
  }

 private:
  std::array<uint8_t, 1 << 19> calls_{};  // the last call in which each key came
  uint8_t call_ = 1;
  std::atomic<size_t> count_ = 0;
  std::array<Item, 1 << 13> items_{};
};

struct Record {
  FirstOfEach<uint32_t> edges;
  FirstOfEach<TracedComparison> comparisons;
};

Record* record = nullptr;  // null unless a call is being recorded
// How the comparisons since the last edge came out. A compiler may turn `a && b && c` into code
// with no branch between them. With this in the site of `c`, getting there with `a` and `b` true is
// still something new.
struct Outcomes {
  uint32_t hash = 0;
  int count = 0;
};
thread_local Outcomes earlier;
int most_earlier = 1;  // where edges have no hook, they cannot end a run of comparisons

uint32_t hash_of_place(uint64_t place) { return place * 0x9E3779B97F4A7C15 >> 32; }

void note_edge(uintptr_t place) {
  earlier = {};
  if (record != nullptr) record->edges.add(hash_of_place(place), hash_of_place(place));
}

void note_comparison(uintptr_t place, double left, double right, int is_float) {
  const bool of_addresses = is_float == 0 && std::min(left, right) > 0x1p32;
  if (record == nullptr || of_addresses) return;
  const uint32_t own = hash_of_place(place);
  const TracedComparison comparison{own ^ earlier.hash, is_float != 0, left, right};
  record->comparisons.add(comparison.site + comparison.outcome(), comparison);
  if (earlier.count == most_earlier) earlier = {};
  earlier = {hash_of_place((own ^ earlier.hash) + comparison.outcome()), earlier.count + 1};
}

// As cmake/package/coverage_hooks.c defines them, today and in release 1.
using SetHooks = void (*)(decltype(&note_edge), decltype(&note_comparison));
using WatchTable = void (*)(uint8_t* edges, size_t count, void (*on_constant)(uint64_t));
SetHooks set_plugin_hooks = nullptr;

// Code that has no hook for edges marks them here.
std::span<uint8_t> edge_table{__start___sancov_cntrs, __stop___sancov_cntrs};

}  // namespace

void watch_plugin(void* library) {
  set_plugin_hooks = reinterpret_cast<SetHooks>(dlsym(library, "opsieve_plugin_set_hooks"));
  if (set_plugin_hooks != nullptr) most_earlier = 8;
  const auto watch = reinterpret_cast<WatchTable>(dlsym(library, "opsieve_plugin_watch"));
  if (watch == nullptr) return;
  static std::array<uint8_t, 1 << 14> table;
  edge_table = table;
  // These hooks tell only one side of a comparison, so the other passes for a length of 1.
  watch(table.data(), table.size(), [](uint64_t constant) {
    if (constant > 8) note_comparison(constant, 1, static_cast<double>(constant), 0);
  });
}

void begin_recording() {
  static Record* const only = new Record;
  record = only;
  earlier = {};
  std::ranges::fill(edge_table, 0);
  if (set_plugin_hooks != nullptr) set_plugin_hooks(note_edge, note_comparison);
}

Coverage end_recording() {
  if (set_plugin_hooks != nullptr) set_plugin_hooks(nullptr, nullptr);
  Record& ended = *std::exchange(record, nullptr);
  Coverage coverage{ended.edges.take(), ended.comparisons.take()};
  for (uint32_t edge = 0; edge < edge_table.size(); ++edge) {
    if (edge_table[edge] != 0) coverage.edges.push_back(edge);
  }
  return coverage;
}

void count_own_edges(const Coverage& coverage) {
  for (const uint32_t edge : coverage.edges) {
    if (edge < edge_table.size()) edge_table[edge] = 1;
  }
}

}  // namespace opsieve

// The linker sends the comparisons of an instrumented sim here: see cmake/fuzzing.cmake.
#define OPSIEVE_COMPARISON(name, Type)                                                  \
  extern "C" void __wrap___sanitizer_cov_trace_##name(Type left, Type right) {          \
    opsieve::note_comparison(reinterpret_cast<uintptr_t>(__builtin_return_address(0)),  \
                             static_cast<double>(left), static_cast<double>(right), 0); \
  }
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
OPSIEVE_COMPARISON(const_cmp4, int32_t)
OPSIEVE_COMPARISON(const_cmp8, int64_t)
OPSIEVE_COMPARISON(cmp4, int32_t)
OPSIEVE_COMPARISON(cmp8, int64_t)
extern "C" {
void __wrap___sanitizer_cov_trace_const_cmp1() {}
void __wrap___sanitizer_cov_trace_const_cmp2() {}
void __wrap___sanitizer_cov_trace_cmp1() {}
void __wrap___sanitizer_cov_trace_cmp2() {}
void __wrap___sanitizer_cov_trace_switch() {}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

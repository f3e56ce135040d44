#include "devices/coverage.h"

#include <algorithm>

// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming): the linker's names
extern "C" {
[[gnu::weak]] extern uint8_t __start___sancov_cntrs[];
[[gnu::weak]] extern uint8_t __stop___sancov_cntrs[];
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

namespace opsieve {
namespace {

constexpr size_t kConstants = 1021;
constexpr size_t kConstantBytes = kConstants * sizeof(uint32_t);

uint32_t* worker_constants = nullptr;

std::span<uint8_t> own_counters() { return {__start___sancov_cntrs, __stop___sancov_cntrs}; }

void note_constant(uint64_t value) {
  const bool could_be_a_size = value > 8 && value < (1 << 20);
  if (could_be_a_size && worker_constants != nullptr) worker_constants[value % kConstants] = value;
}

}  // namespace

Coverage::Coverage(size_t plugin_edges) : plugin_edges_(plugin_edges) {
  memory_.map(kConstantBytes + std::max(plugin_edges, own_counters().size()));
}

std::span<uint8_t> Coverage::table() const {
  return {reinterpret_cast<uint8_t*>(&memory_.bytes()[kConstantBytes]),
          plugin_edges_ > 0 ? plugin_edges_ : own_counters().size()};
}

void Coverage::watch(void* opsieve_plugin_watch) const {
  using Watch = void (*)(uint8_t* edges, size_t count, void (*on_constant)(uint64_t));
  if (opsieve_plugin_watch != nullptr)
    reinterpret_cast<Watch>(opsieve_plugin_watch)(table().data(), table().size(), note_constant);
}

void Coverage::begin_batch() const {
  worker_constants = reinterpret_cast<uint32_t*>(memory_.bytes().data());
  std::ranges::fill(plugin_edges_ > 0 ? table() : own_counters(), 0);
}

void Coverage::end_batch() const {
  if (plugin_edges_ == 0) std::ranges::copy(own_counters(), table().begin());
}

std::span<const uint8_t> Coverage::edges() const { return table(); }

std::span<const uint32_t> Coverage::constants() const {
  return {reinterpret_cast<const uint32_t*>(memory_.bytes().data()), kConstants};
}

void Coverage::adopt() const {
  std::copy_n(edges().begin(), std::min(edges().size(), own_counters().size()),
              own_counters().begin());
}

}  // namespace opsieve

// The linker sends the compiler's comparison hooks here: see cmake/fuzzing.cmake.
// NOLINTBEGIN(bugprone-reserved-identifier, readability-identifier-naming)
extern "C" {
void __wrap___sanitizer_cov_trace_const_cmp4(uint32_t value, uint32_t) {
  opsieve::note_constant(value);
}
void __wrap___sanitizer_cov_trace_const_cmp8(uint64_t value, uint64_t) {
  opsieve::note_constant(value);
}
void __wrap___sanitizer_cov_trace_const_cmp1() {}
void __wrap___sanitizer_cov_trace_const_cmp2() {}
void __wrap___sanitizer_cov_trace_cmp1() {}
void __wrap___sanitizer_cov_trace_cmp2() {}
void __wrap___sanitizer_cov_trace_cmp4() {}
void __wrap___sanitizer_cov_trace_cmp8() {}
void __wrap___sanitizer_cov_trace_switch() {}
}
// NOLINTEND(bugprone-reserved-identifier, readability-identifier-naming)

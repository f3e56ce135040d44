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

Coverage::Coverage() { memory_.map(kConstantBytes + own_counters().size()); }

void Coverage::begin_batch() const {
  worker_constants = reinterpret_cast<uint32_t*>(memory_.bytes().data());
  std::ranges::fill(own_counters(), 0);
}

void Coverage::end_batch() const {
  std::ranges::copy(own_counters(), reinterpret_cast<uint8_t*>(&memory_.bytes()[kConstantBytes]));
}

std::span<const uint8_t> Coverage::edges() const {
  return {reinterpret_cast<const uint8_t*>(&memory_.bytes()[kConstantBytes]),
          own_counters().size()};
}

std::span<const uint32_t> Coverage::constants() const {
  return {reinterpret_cast<const uint32_t*>(memory_.bytes().data()), kConstants};
}

void Coverage::adopt() const { std::ranges::copy(edges(), own_counters().begin()); }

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

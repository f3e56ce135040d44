// What instrumented device code did with the last batch.
//
// A worker is a fork of the tool, so it has the same coverage counters at the same addresses. It
// copies them to shared memory after each batch. So libFuzzer gets the device's coverage and none
// of the tool's, and a crash or a hang still costs a worker rather than the fuzzer.
#pragma once

#include <cstdint>
#include <span>

#include "devices/shared_memory.h"

namespace opsieve {

class Coverage {
 public:
  // Before the worker is forked. A plug-in counts its own edges, in a table of `plugin_edges`.
  explicit Coverage(size_t plugin_edges = 0);

  // In the worker. Null, or the function that cmake/package/coverage_hooks.c gives a plug-in.
  void watch(void* opsieve_plugin_watch) const;

  // In the worker, around each batch.
  void begin_batch() const;
  void end_batch() const;

  // How often each edge was taken. sim has none unless the program is built with OPSIEVE_COVERAGE.
  std::span<const uint8_t> edges() const;
  // Numbers that the device has compared something with, such as a size that switches the kernel.
  // Most entries are 0.
  std::span<const uint32_t> constants() const;
  // Makes this process's counters, which libFuzzer reads, those of the worker.
  void adopt() const;

 private:
  std::span<uint8_t> table() const;

  SharedMemory memory_;
  size_t plugin_edges_;
};

}  // namespace opsieve

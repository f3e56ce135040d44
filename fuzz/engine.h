// libFuzzer, in a process of its own, as a source of cases.
//
// It is a singleton that never returns, and wants its feedback inside its callback. So the callback
// hands each input to the tool and waits for the counters. Running, judging and triage stay in the
// tool, where all jobs share them as they do in `check`.
#pragma once

#include <bitset>

#include "devices/supervisor.h"
#include "fuzz/hooks.h"

namespace opsieve {

using OperatorSet = std::bitset<kMaxOperators>;  // by place in all_operators()

struct Guidance {
  Advice advice;
  OperatorSet wanted;  // libFuzzer's own choice stands if it is of one of these
};

class Engine {
 public:
  // Make it before any thread is started.
  Engine(const FuzzScope& scope, uint64_t seed);

  // The text of the next case, which lasts until `answer`. Throws DeviceError if libFuzzer is gone.
  std::string_view propose();
  // With no features, libFuzzer does not keep the case.
  void answer(const Features& features, const Guidance& guidance);

 private:
  SharedMemory proposal_;
  SharedMemory answer_;
  Supervisor process_;
};

}  // namespace opsieve

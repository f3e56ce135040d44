// A run of a compiled region in a script. python/opsieve/trace/region.py is the other side.
#pragma once

#include "audit/observed_call.h"
#include "properties/tester.h"

namespace opsieve {

// Gives a case that has only its inputs the steps of the graph, which are ATen's calls as case
// files. Throws InputError for one that no program can have.
Case with_graph(Case program, const Names& steps, const Names& returns);

// A worker traces the graph on the CPU, and its bounds judge what the script got. One thread must
// make it and use it.
class RegionJudge {
 public:
  explicit RegionJudge(Deadline& deadline) : deadline_(deadline) {}

  Verdict judge_run(const ObservedCall& region, const Profile& profile);

 private:
  Deadline& deadline_;
  std::optional<Tester> eager_;
};

}  // namespace opsieve

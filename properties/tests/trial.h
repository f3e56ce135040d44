// One ctest test on the device that the environment names.
#pragma once

#include <string>
#include <vector>

#include "search/job.h"

namespace opsieve {

class Trial {
 public:
  // Starts the device. Results go to a folder of this name.
  Trial(const std::string& name, const std::vector<const Operator*>& ops);

  // Returns whether there is still no new finding.
  bool run(Batch batch);
  const Tester& tester() const { return tester_; }
  // Tells GoogleTest how it went: a new finding fails the test, and checking nothing skips it.
  void conclude();

 private:
  Run run_;
  Tester tester_;
  Triage triage_;
  Job job_;
};

}  // namespace opsieve

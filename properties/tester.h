// Case in, Verdict out: the one way from a case through a device to the judge.
#pragma once

#include <optional>
#include <span>
#include <vector>

#include "devices/device.h"
#include "oracles/verdict.h"

namespace opsieve {

struct Setup {
  DeviceSpec device;
  std::optional<DeviceSpec> against;  // a reference: failures that it has too are shared
  Profile profile = Profile::load("default");
};

struct Failure {
  Case c;
  Verdict verdict;
};

class Tester {
 public:
  // Starts the devices; see Device for what it throws and for threads.
  explicit Tester(const Setup& setup);

  const Setup& setup() const { return setup_; }
  const Device& device() const { return device_; }

  // The cases share a worker, except that one with earlier calls gets its own. `patience` scales
  // the time limit.
  std::vector<Verdict> test(std::span<const Case> cases, double patience = 1);
  Verdict test(const Case& c, double patience = 1);
  // In a worker that has run nothing but the case's own earlier calls.
  Verdict test_alone(const Case& c, double patience = 1);

  // The next case gets a worker that has run nothing.
  void retire() { device_.retire(); }

 private:
  Verdict alone_on(Device& device, const Case& c, double patience);
  void run(Device& device, std::span<const Case> cases, double patience,
           std::vector<Verdict>& verdicts);
  void compare(const Case& c, Verdict& verdict, double patience);

  Setup setup_;
  Device device_;
  std::optional<Device> reference_;
};

}  // namespace opsieve

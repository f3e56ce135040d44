// Names the mistake that gives a device's wrong result. docs/findings.md lists the explanations.
#pragma once

#include <optional>
#include <string>

#include "properties/tester.h"

namespace opsieve {

// Each is the first word of a diagnosis's name, and so part of the format of known issues.
inline const Names kMistakes{"strides",    "offset",     "scalar",      "flush",    "saturation",
                             "nan",        "truncation", "narrowed",    "argument", "operator",
                             "reciprocal", "quotient",   "accumulator", "terms",    "unwritten",
                             "factor",     "steps",      "overflow",    "underflow"};

struct Diagnosis {
  std::string name;    // "strides: input". It is the same in every operator that has the mistake.
  std::string title;   // "the strides of an input are ignored"
  std::string detail;  // "the result is what contiguous strides for b would give"

  std::string mistake() const { return name.substr(0, name.find(':')); }
};

// Runs the case and variations of it. Nothing if no explanation fits them all, in so many seconds.
// Given `only`, it tries the explanations of those names alone.
std::optional<Diagnosis> diagnose(Tester& tester, const Failure& failure, double seconds,
                                  const Names& only = {});

}  // namespace opsieve

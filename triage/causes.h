// Findings that look like one mistake, across operators. Grouping changes no finding.
#pragma once

#include <span>

#include "triage/finding.h"

namespace opsieve {

struct Cause {
  std::string id;
  std::string title;                     // without its operators
  std::vector<const Finding*> findings;  // the most harmful first; all are new, or none is
  std::optional<Diagnosis> diagnosis;

  const Finding& worst() const { return *findings.front(); }
  Names operators() const;
  std::string operators_text() const { return first_few(operators(), 2); }
};

// New ones first, and among those the most harmful. Each finding is in one, which points to it.
std::vector<Cause> causes_of(std::span<const Finding> findings);

// What the operators of one kernel have in common: "conv" for conv2d and conv3d_backward.
std::string stem_of(std::string_view op);

}  // namespace opsieve

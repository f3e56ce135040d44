// Known issues: a TOML file that says what is broken. docs/findings.md gives the format.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "core/io/files.h"
#include "diagnosis/diagnosis.h"
#include "triage/error_limit.h"
#include "triage/trigger.h"

namespace opsieve {

inline constexpr int kKnownVersion = 4;
inline constexpr const char* kEveryOperator = "every operator";
inline constexpr int64_t kMaxKnownBytes = int64_t{64} << 20;

// Which of an ErrorLimit's median limits one failure exceeds. If it exceeds one, only running the
// call on other values can tell the known issue from another defect.
enum class Excess : uint8_t {
  None,
  AboveTypical,  // which is common: a small error in a result near 0 is a large relative one
  AboveNearby,
};

struct KnownIssue {
  size_t entry = 0;  // its place among those of the run
  std::string id;
  std::optional<Kind> kind;
  Names manners;  // empty matches any
  Trigger trigger;
  std::optional<Case> example;
  std::optional<ErrorLimit> limit;  // if the file has none, running the example gives it
  // With a diagnosis it stands for a cause, in its own operator and in `also`.
  std::string diagnosis;
  std::optional<Names> also = Names{};  // nothing for every operator
  bool is_lent = false;                 // this is a copy, for one finding of that cause
  std::string reason;
  std::string link;
  bool built_in = false;
  bool fixed = false;            // its example passes, so it matches nothing
  bool example_matches = false;  // its example fails, and no worse than the limit

  // Its id, or else its place.
  std::string label() const;
  // Runs the example, which tells whether the issue is fixed, and gives it a kind and a limit.
  Confirmed try_example(Tester& tester);
  // Whether a case, shrunk or not, fails on the class of values that the example has, and with an
  // error no worse than the limit.
  bool covers(const Failure& failure) const;
  Excess excess(const Failure& failure) const;
  // Whether a case that there was no time to shrink has all that this issue needs.
  bool resembles(const Confirmed& failure) const;
  // Whether a minimal case shows this issue. It may run variations of it.
  bool excuses(Tester& tester, const Confirmed& minimal) const;
  // Whether it excuses this failure, should that have its diagnosis.
  bool stands_for(const Confirmed& failure) const;
  // The same issue, with that failure as its example.
  KnownIssue lent_to(const Confirmed& failure) const;
};

// Whether it has strides, an offset or a format of its own.
inline bool has_own_layout(const Tensor& t) {
  return !t.has_usual_strides() || t.offset != 0 || t.blocked();
}

// The files of corpus/known, without ".toml".
Names built_in_known();
// Each path is a file, or one of those names; a file of such a name adds to the built-in one.
// Throws InputError, naming the file and the key.
std::vector<KnownIssue> load_known(const std::vector<Path>& paths);
// Throws InputError.
std::vector<KnownIssue> parse_known(std::string_view text);

}  // namespace opsieve

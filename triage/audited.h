// What an audit of a script adds to a run and to its findings.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

namespace opsieve {

// One call that the script made.
struct Origin {
  std::string aten;      // "aten::add.Tensor"
  std::string operands;  // their dtypes and shapes, and the other arguments
  // Of a backward call, these five are those of its forward call.
  std::string file;
  int64_t line = 0;
  std::string code;
  std::string module;  // its path in the model
  std::string module_type;
  std::string phase;  // forward, backward, recomputation or optimizer
  int64_t step = 0;
  std::optional<int64_t> rank;
  std::optional<int64_t> worker;  // of a DataLoader
  double time = 0;                // on a clock that all processes share

  // "train.py:12"
  std::string place() const;
  // "step 3, backward, rank 1"
  std::string moment() const;
  // "layers.0.mlp (Linear)"; empty outside a module.
  std::string module_text() const;
  // All of those.
  std::string text() const;
};

// The first of a script's calls that showed a finding.
struct Sighting {
  Origin origin;
  std::string manner;  // these three are of that call
  std::string got;
  std::string accepted;
  std::string whole_call;  // the file that it is kept in, if the user asked for that
};

// What a finding's case holds of the script's data.
enum class Stored : uint8_t {
  ShrunkCase,
  SmallCall,  // all of a call that has few values
  Sources,    // only the elements that the wrong one depends on
  Ranges,     // no values: they are random ones of about the same range
  Layout,     // nor their range
};

// A call that turned finite inputs into NaN or infinity, or infinite ones into NaN.
struct NonFinite {
  enum class Cause : uint8_t {
    Device,
    Overflow,      // the true answer is infinite in the dtype
    Undefined,     // the true answer is NaN
    Intermediate,  // the true answer is finite, but the oracle allows a step to overflow
    Unknown,
  };

  Origin origin;
  bool had_infinity = false;
  bool made_nan = false;
  Cause cause = Cause::Unknown;
  std::string why;  // the true answer, or why it is unknown
};

struct OverloadCounts {
  int64_t judged = 0;  // the next three are among these
  int64_t failed = 0;
  int64_t vacuous = 0;
  int64_t sampled = 0;
  std::map<std::string, int64_t> not_judged;  // by the reason

  int64_t calls() const { return judged + skipped() + without_oracle(); }
  int64_t skipped() const;
  int64_t without_oracle() const;
  OverloadCounts& operator+=(const OverloadCounts& other);
};

// The start of the reasons that count as without an oracle.
inline const std::string kNoOracle = "no oracle: ";

struct Audited {
  std::map<std::string, OverloadCounts> by_overload;
  std::vector<NonFinite> nonfinite;  // the first few, each of another line or overload
  std::vector<Origin> ended_in;      // the calls that were running when their process ended
  std::optional<int> script_status;  // as a shell gives it; nothing while it runs

  OverloadCounts total() const;
};

}  // namespace opsieve

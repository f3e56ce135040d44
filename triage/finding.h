#pragma once

#include <string>
#include <vector>

#include "diagnosis/diagnosis.h"
#include "triage/audited.h"
#include "triage/known.h"

namespace opsieve {

// Which elements of a result were wrong, as rows of its last dimension.
struct WrongMap {
  Shape shape;
  std::vector<int64_t> wrong;
};

// A program that needs only the device, and fails while the defect is there.
struct Repro {
  std::string file;
  std::string language;
  std::string text;
};

// One defect.
struct Finding {
  std::string id;
  Kind kind = Kind::Value;
  Confirmed example;  // the simplest that was found
  Trigger trigger;
  Names manners;  // of its minimal cases
  int64_t cases = 1;
  std::optional<Diagnosis> diagnosis;  // of its example
  bool only_generated = true;          // none of its cases came from a file
  std::optional<KnownIssue> known;
  std::optional<ErrorLimit> limit;  // for a known issue made from it, if it is a wrong number
  std::string unshrunk;             // why its case may not be minimal
  WrongMap map;                     // from a case before it was shrunk
  DeviceSpec device;
  std::string device_description;
  std::string profile = "default";  // which may differ among the devices of a run
  Kernels kernels;                  // of the device
  std::string source;               // the file that it came from, if it is shown as it was
  Names across;  // "fails", "passes" and so on, for each device if the run has several
  std::optional<Sighting> first_seen;  // in an audit
  std::optional<Repro> repro;          // once the results are saved
  std::string repro_error;             // why writing it failed

  bool shared() const { return example.verdict.shared; }
  bool is_new() const { return !known && !shared(); }
  // "new", "known" or "shared"
  std::string standing() const { return known ? "known" : shared() ? "shared" : "new"; }
  // "result[0] = 187.0; accepted: 186.0"
  std::string headline() const;
  // For a known issue that is made from it.
  std::string reason() const { return diagnosis ? diagnosis->title : headline(); }
  // Relative to the results folder.
  Path folder() const { return Path("findings") / id; }
};

// The same for a defect from any seed: it is a hash of the trigger and the failure mode, not of the
// example.
std::string make_id(const Finding& finding);

}  // namespace opsieve

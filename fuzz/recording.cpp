#include "fuzz/recording.h"

#include <fstream>

#include "core/io/json.h"
#include "devices/hooked_command.h"
#include "fuzz/corpus.h"
#include "ops/signature.h"
#include "properties/edit/edits.h"

namespace opsieve {
namespace {

// Throws InputError, with the reason, for a call that has no oracle.
Case as_seed(const Json& described, int64_t memory_limit) {
  if (described.is_string()) throw InputError(described.get<std::string>());
  Case c =
      with_structure(admit(from_aten(parse_case(described.dump(), memory_limit)), memory_limit));
  const Plan plan = find_operator(c.op).plan(c);
  if (plan.results.empty()) throw InputError(plan.invalid + plan.meaningless);
  if (plan.unspecified) throw InputError("its result is unspecified");
  return c;
}

void note_calls(const Json& line, const Path& corpus, int64_t memory_limit, Recording& recording) {
  const auto count = line["count"].get<int64_t>();
  std::optional<Case> c;
  try {
    c = as_seed(line["case"], memory_limit);
  } catch (const InputError& error) {
    if (!line["computes"].get<bool>()) {
      recording.left_out += count;
      return;
    }
    Recording::Calls& calls = recording.uncovered[line["name"].get<std::string>()];
    calls.count += count;
    calls.why_not = error.what();
    return;
  }
  recording.covered[c->op].count += count;
  recording.covered[c->op].cases.insert(store_case(corpus, *c));
}

}  // namespace

Recording record_calls(const Names& command, const Path& corpus, int64_t memory_limit, bool quiet) {
  make_folder(corpus);
  const HookedCommand hooked(command, R"({"module": "recorder"})", quiet);
  Recording recording{.status = hooked.wait()};
  std::ifstream log(hooked.folder() / "calls.jsonl");
  for (std::string text; std::getline(log, text);) {
    // A script that was killed may have left half a line.
    const Json line = Json::parse(text, nullptr, false);
    if (line.is_object()) note_calls(line, corpus, memory_limit, recording);
  }
  return recording;
}

}  // namespace opsieve

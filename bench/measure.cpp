// What the benchmarks need and the command line does not give.
//
//   opsieve_measure judge CASE [DEVICE]   the seconds that judging the answer takes
//   opsieve_measure pile DEVICE N FOLDER  writes the first N generated cases that fail
//   opsieve_measure request N FILE        writes N small calls of mul, as a Python worker gets them
#include <fmt/core.h>

#include <algorithm>

#include "core/stopwatch.h"
#include "devices/wire.h"
#include "ops/signature.h"
#include "oracles/judge.h"
#include "properties/property.h"
#include "properties/tester.h"

namespace opsieve {
namespace {

// The answer must pass, and must fail once its last element is spoiled.
bool time_judge(const Path& file, const std::string& device) {
  const Case c = load_case(file);
  const Staged staged = stage(c);
  const Profile profile = Profile::load("default");
  bool right = false;
  Device({.name = device, .timeout = 60}).run({&staged, 1}, [&](size_t, const Outcome& outcome) {
    double best = INFINITY;
    for (int round = 0; round < 3; ++round) {
      const Stopwatch clock;
      right = judge(c, staged, outcome, profile).status == Verdict::Status::Pass;
      best = std::min(best, clock.seconds());
    }
    fmt::print("{}\n", best);

    Outcome spoiled = outcome;
    Result& result = spoiled.results.at(0);
    std::vector<std::byte> elements(result.data, result.address(result.numel()));
    if (find_operator(c.op).family == Family::Contraction) {
      elements.back() ^= std::byte{0x80};  // its sign
    } else {
      elements.end()[-size_of(result.dtype)] ^= std::byte{4};  // by four ULPs
    }
    result.data = elements.data();
    right &= judge(c, staged, spoiled, profile).tally.wrong == 1;
    return true;
  });
  return right;
}

void write_pile(const std::string& device, int64_t wanted, const Path& folder) {
  constexpr int64_t kBatch = 100;
  Tester tester({.device = {.name = device, .timeout = 1}});
  int64_t written = 0;
  for (int64_t first = 0; written < wanted; first += kBatch) {
    for (const Operator& op : all_operators()) {
      if (!tester.device().has(op.name)) continue;
      const std::vector<Case> cases = sample(op, {}, 1, first, kBatch);
      const std::vector<Verdict> verdicts = tester.test(cases);
      for (int64_t i = 0; i < kBatch && written < wanted; ++i) {
        if (verdicts[i].failed())
          write_text(folder / fmt::format("{}.json", written++), to_json(cases[i]));
      }
    }
  }
}

void write_request(int64_t count, const Path& file) {
  std::vector<Staged> batch;
  for (const Case& c : sample(find_operator("mul"), {.max_elements = 64}, 1, 0, count))
    batch.push_back(stage(c));
  SharedMemory request;
  write_requests(batch, true, request);
  write_text(file, {reinterpret_cast<const char*>(request.bytes().data()), request.bytes().size()});
}

}  // namespace
}  // namespace opsieve

int main(int argc, char** argv) {
  const opsieve::Names words(argv + 1, argv + argc);
  if (words.size() >= 2 && words[0] == "judge")
    return opsieve::time_judge(words[1], words.size() > 2 ? words[2] : "sim") ? 0 : 1;
  if (words.size() == 3 && words[0] == "request") {
    opsieve::write_request(std::stoll(words[1]), words[2]);
    return 0;
  }
  if (words.size() != 4 || words[0] != "pile") return 2;
  opsieve::write_pile(words[1], std::stoll(words[2]), words[3]);
}

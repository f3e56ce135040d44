#include "fuzz/hooks.h"

#include "fuzz/mutate.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

constexpr size_t kCounters = 1 << 18;  // libFuzzer scans them all after each input
[[gnu::used,
  gnu::section("__libfuzzer_extra_counters")]] alignas(64) uint8_t extra_counters[kCounters];

class Mutator {
 public:
  FuzzScope scope;
  std::function<std::optional<NextInput>(const Operator*)> choose_next;
  std::vector<TracedComparison> comparisons;

  // Writes the next input, which is never empty, and returns its size.
  size_t next_input(std::string_view input, std::string_view other, std::span<uint8_t> room,
                    unsigned seed) {
    Draw draw(seed);
    const Mutation m{draw, scope.scope};
    std::optional<Case> base = read(input);
    const std::optional<NextInput> next =
        choose_next ? choose_next(base ? &find_operator(base->op) : nullptr) : std::nullopt;
    if (next && !next->text.empty()) return write(next->text, room);
    if (next || draw.percent(8)) base.reset();
    const bool aims = input == last_text_ && !comparisons.empty() && draw.percent(50);

    // libFuzzer asks for a crossover half of the time, which is more than it is worth.
    const std::optional<Case> partner = draw.percent(25) ? scope.read(other) : std::nullopt;
    Case made = !base     ? fresh_case(m, next ? *next->op : *draw.pick(scope.ops))
                    : aims ? mutate_toward(m, *base, draw.pick(comparisons))
                : partner ? cross(m, *base, *partner)
                          : mutate(m, *base);
    last_text_ = to_json(made);
    last_ = std::move(made);
    return write(last_text_, room);
  }

 private:
  // libFuzzer mutates its last mutation several times over.
  std::optional<Case> read(std::string_view text) const {
    return text == last_text_ ? last_ : scope.read(text);
  }

  // What does not fit becomes a blank, which the target rejects.
  static size_t write(std::string_view text, std::span<uint8_t> room) {
    if (text.size() > room.size()) text = " ";
    std::ranges::copy(text, room.begin());
    return text.size();
  }

  std::string last_text_;
  std::optional<Case> last_;
};

Mutator& mutator() {
  static Mutator only;
  return only;
}

std::string_view as_text(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

}  // namespace

bool FuzzScope::has(const Case& c) const {
  return std::ranges::count(ops, &find_operator(c.op)) > 0 &&
         Scope{scope.dtypes, largest, scope.kernels}.has(c) && scope.has_pass(c);
}

std::optional<Case> FuzzScope::read(std::string_view text) const {
  if (text.size() < 2) return std::nullopt;
  try {
    Case c = admit(parse_case(text));
    return has(c) ? std::optional(std::move(c)) : std::nullopt;
  } catch (const InputError&) {
    return std::nullopt;
  }
}

void install_mutator(FuzzScope scope,
                     std::function<std::optional<NextInput>(const Operator*)> choose_next) {
  mutator().scope = std::move(scope);
  mutator().choose_next = std::move(choose_next);
}

void count_features(std::span<const uint32_t> features) {
  for (const uint32_t feature : features) extra_counters[feature % kCounters] = 1;
}

void offer_comparisons(std::vector<TracedComparison> comparisons) {
  mutator().comparisons = std::move(comparisons);
}

// NOLINTBEGIN(readability-identifier-naming): libFuzzer's names
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  return mutator().next_input(as_text(data, size), {}, {data, max_size}, seed);
}

extern "C" size_t LLVMFuzzerCustomCrossOver(const uint8_t* data, size_t size, const uint8_t* other,
                                            size_t other_size, uint8_t* out, size_t max_size,
                                            unsigned seed) {
  return mutator().next_input(as_text(data, size), as_text(other, other_size), {out, max_size},
                              seed);
}
// NOLINTEND(readability-identifier-naming)

}  // namespace opsieve

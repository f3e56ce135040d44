#include "fuzz/engine.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <unistd.h>

#include "core/error.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name
extern "C" int LLVMFuzzerRunDriver(int* argc, char*** argv, int (*test)(const uint8_t*, size_t));

namespace opsieve {
namespace {

template <typename T, size_t kRoom>
struct Field {
  size_t size;
  std::array<T, kRoom> items;

  std::span<const T> get() const { return {items.data(), size}; }
  void set(std::span<const T> from) {
    size = std::min(from.size(), kRoom);
    std::copy_n(from.begin(), size, items.begin());
  }
};
using Text = Field<char, kMaxCaseBytes>;

// The engine is a fork, so pointers to operators hold on both sides. Steering::wanted follows it in
// the shared memory, a byte for each operator.
struct Answer {
  Field<uint32_t, 1 << 14> features;
  const Operator* op;
  Text text;
};

template <typename T>
T& contents_of(SharedMemory& memory) {
  if (memory.bytes().size() < sizeof(T)) memory.map(sizeof(T));
  return *reinterpret_cast<T*>(memory.bytes().data());
}

std::span<std::byte> wanted_in(SharedMemory& answer, size_t operators) {
  if (answer.bytes().size() < sizeof(Answer) + operators) answer.map(sizeof(Answer) + operators);
  return answer.bytes().subspan(sizeof(Answer), operators);
}

// The engine's side.
Text* proposal = nullptr;
const Answer* last_answer = nullptr;

int test_one_input(const uint8_t* data, size_t size) {
  proposal->set({reinterpret_cast<const char*>(data), size});
  send_message(kSocketFd, "case");
  if (receive_message(kSocketFd, -1) != "answer") _exit(0);
  count_features(last_answer->features.get());
  return last_answer->features.size > 0 ? 0 : -1;
}

void run_libfuzzer(const FuzzScope& scope, uint64_t seed) {
  SharedMemory proposals(kRequestFd);
  SharedMemory answers(kReplyFd);
  proposal = &contents_of<Text>(proposals);
  const std::span<const std::byte> wanted = wanted_in(answers, scope.ops.size());
  last_answer = &contents_of<Answer>(answers);
  install_mutator(scope, [&](const Operator* chosen) -> std::optional<NextInput> {
    const size_t place = std::ranges::find(scope.ops, chosen) - scope.ops.begin();
    if (place < wanted.size() && wanted[place] != std::byte{0}) return std::nullopt;
    const Answer& answer = *last_answer;
    return NextInput{answer.op, {answer.text.items.data(), answer.text.size}};
  });
  dup2(open("/dev/null", O_WRONLY), STDERR_FILENO);

  // It gets no folder: it would not write whole files. To libFuzzer a seed of 0 means any.
  Names flags{"opsieve",
              fmt::format("-seed={}", seed % INT32_MAX + 1),
              fmt::format("-max_len={}", kMaxCaseBytes),
              "-verbosity=0",
              "-timeout=0",
              "-rss_limit_mb=0",
              "-detect_leaks=0",
              "-report_slow_units=1000000",
              "-artifact_prefix=/dev/null"};
  std::vector<char*> words;
  for (std::string& flag : flags) words.push_back(flag.data());
  auto count = static_cast<int>(words.size());
  char** arguments = words.data();
  LLVMFuzzerRunDriver(&count, &arguments, test_one_input);
}

}  // namespace

Engine::Engine(const FuzzScope& scope, uint64_t seed)
    : process_([&] { run_libfuzzer(scope, seed); }, proposal_, answer_) {}

std::string_view Engine::propose() {
  std::optional<std::string> message;
  while (!message) message = receive_message(process_.socket(), -1);
  if (message != "case") throw DeviceError("libFuzzer's process has ended");
  const Text& text = contents_of<Text>(proposal_);
  return {text.items.data(), text.size};
}

void Engine::answer(const Features& features, const Steering& steering) {
  std::ranges::transform(steering.wanted, wanted_in(answer_, steering.wanted.size()).begin(),
                         [](bool wanted) { return std::byte{wanted}; });
  auto& answer = contents_of<Answer>(answer_);
  answer.features.set(features);
  answer.op = steering.next.op;
  answer.text.set(steering.next.text);
  send_message(process_.socket(), "answer");
}

}  // namespace opsieve

#include "fuzz/recording.h"

#include <fmt/core.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

#include <csignal>
#include <fstream>

#include "core/io/json.h"
#include "devices/python.h"
#include "fuzz/corpus.h"
#include "ops/signature.h"

namespace opsieve {
namespace {

// Any Python that starts with this folder on its path records into it.
class HookFolder {
 public:
  HookFolder() {
    std::string name = (std::filesystem::temp_directory_path() / "opsieve-XXXXXX").string();
    if (mkdtemp(name.data()) == nullptr) throw InputError("cannot make the folder " + name);
    path_ = name;
    write_text(path_ / "sitecustomize.py", embedded_python().at("trace/record_hook.py"));
    write_text(path_ / "opsieve_recorder.py", embedded_python().at("trace/recorder.py"));
  }
  HookFolder(const HookFolder&) = delete;
  HookFolder& operator=(const HookFolder&) = delete;
  ~HookFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }

  const Path& path() const { return path_; }

 private:
  Path path_;
};

int run_with_hook(Names command, const Path& folder, bool quiet) {
  const char* own = std::getenv("PYTHONPATH");
  setenv("PYTHONPATH",
         (folder.string() + (own != nullptr && *own != 0 ? ":" + std::string(own) : "")).c_str(),
         1);
  std::vector<char*> words;
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);
  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  if (quiet) posix_spawn_file_actions_adddup2(&actions, STDERR_FILENO, STDOUT_FILENO);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0)
    throw InputError(
        fmt::format("cannot run {}: {}", command[0], std::generic_category().message(error)));
  // Ctrl-C ends the script, and what it has called so far is kept.
  const auto usual = std::signal(SIGINT, SIG_IGN);
  int status = 0;
  waitpid(child, &status, 0);
  std::signal(SIGINT, usual);
  return WIFSIGNALED(status) ? 128 + WTERMSIG(status) : WEXITSTATUS(status);
}

bool has_answer(const Case& c) {
  const Plan plan = find_operator(c.op).plan(c);
  return !plan.results.empty() && plan.invalid.empty();
}

// Random values in the recorded range lack the structure of the real ones: offsets ascend, a pooled
// index lies in its window, and a target is a class or the ignored one.
Case with_structure(Case c) {
  Case fitted = c;
  refit(fitted);
  if (fitted.inputs.size() != c.inputs.size()) return c;
  bool same_call = fitted.args == c.args;
  for (size_t i = 0; i < c.inputs.size(); ++i) {
    Tensor* recorded = c.tensor(i);
    const Tensor* valid = fitted.tensor(i);
    if (recorded == nullptr) continue;
    if (valid == nullptr || valid->dtype != recorded->dtype) {
      same_call = false;
    } else if (valid->shape == recorded->shape && !overlaps_itself(*recorded)) {
      recorded->contents = valid->contents;
    }
  }
  // A shape may follow from values, as in a[mask] = b.
  return same_call && !has_answer(c) && has_answer(fitted) ? fitted : c;
}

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
  const HookFolder folder;
  Recording recording{.status = run_with_hook(command, folder.path(), quiet)};
  std::ifstream log(folder.path() / "calls.jsonl");
  for (std::string text; std::getline(log, text);) {
    // A script that was killed may have left half a line.
    const Json line = Json::parse(text, nullptr, false);
    if (line.is_object()) note_calls(line, corpus, memory_limit, recording);
  }
  return recording;
}

}  // namespace opsieve

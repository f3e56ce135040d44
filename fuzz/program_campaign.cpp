#include "fuzz/program_campaign.h"

#include "fuzz/corpus.h"

namespace opsieve {
namespace {

constexpr int64_t kFilesInBatch = 32;

std::vector<Path> program_files(const Path& corpus) {
  make_folder(corpus);
  return list_files({corpus}).cases;
}

}  // namespace

ProgramCampaign::ProgramCampaign(Options options, Path corpus, int64_t memory_limit)
    : Programs(std::move(options)),
      corpus_(std::move(corpus)),
      files_(program_files(corpus_), memory_limit, &Case::is_program, kFilesInBatch) {}

Batch ProgramCampaign::next(size_t lane) {
  Batch batch = files_.next(lane);
  {
    const std::scoped_lock lock(mutex_);
    from_files_[lane] = !batch.cases.empty();
  }
  if (batch.cases.empty()) batch = Programs::next(lane);
  batch.wants_signals = true;
  return batch;
}

// Of a few, the one with the rarest feature.
const Case& ProgramCampaign::pick(Draw& draw) const {
  constexpr int kContestants = 4;
  std::vector<const Entry*> few(kContestants);
  for (const Entry*& entry : few) entry = &entries_[draw.between(0, std::ssize(entries_) - 1)];
  return std::ranges::min(few, {},
                          [&](const Entry* entry) {
                            int64_t least = INT64_MAX;
                            for (const uint32_t feature : entry->features)
                              least = std::min(least, seen_.at(feature));
                            return least;
                          })
      ->c;
}

Case ProgramCampaign::program(Draw& draw, const ProgramScope& within) {
  constexpr double kMutatedPercent = 50;
  const std::scoped_lock lock(mutex_);
  if (entries_.empty() || !draw.percent(kMutatedPercent)) return draw_program(draw, within);
  const Case& parent = pick(draw);
  try {
    return mutate_program(draw, within, parent, pick(draw));
  } catch (const InputError&) {
    return draw_program(draw, within);
  }
}

void ProgramCampaign::learn(size_t lane, const Job& ran) {
  const std::scoped_lock lock(mutex_);
  for (size_t i = 0; i < ran.cases().size(); ++i) {
    const Features features = features_of(ran.cases()[i], ran.verdicts()[i]);
    bool is_new = false;
    for (const uint32_t feature : features) is_new |= seen_[feature]++ == 0;
    if (!is_new) continue;
    entries_.push_back({ran.cases()[i], features});
    if (!from_files_[lane]) store_case(corpus_, ran.cases()[i]);
  }
}

std::string ProgramCampaign::status() const {
  const std::scoped_lock lock(mutex_);
  return counted(std::ssize(entries_), "program") + " in the corpus";
}

}  // namespace opsieve

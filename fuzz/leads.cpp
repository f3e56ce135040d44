#include "fuzz/leads.h"

#include "triage/traits.h"

namespace opsieve {

void Leads::note(const Case& c, const std::string& text, const Verdict& verdict, bool gained) {
  constexpr size_t kRecent = 256;
  if (text.size() > kMaxCaseBytes) return;
  if (gained) recent_.push_back(text);
  if (recent_.size() > kRecent) recent_.pop_front();

  const std::array<double, 2> near = nearness(verdict);
  for (size_t measure = 0; measure < near.size(); ++measure) {
    if (near[measure] == 0) continue;
    Peak& peak = peaks_[{dtype_of(c), measure}];
    if (near[measure] > peak.nearness) peak = {near[measure], text};
  }
}

void Leads::advise(Draw& draw, Advice& advice) const {
  if (!peaks_.empty() && draw.percent(50)) {
    advice.text = std::next(peaks_.begin(), draw.between(0, std::ssize(peaks_) - 1))->second.text;
    advice.use = Advice::Use::ValuesMutated;
  } else if (!recent_.empty()) {
    advice.text = recent_[draw.between(0, std::ssize(recent_) - 1)];
  }
}

}  // namespace opsieve

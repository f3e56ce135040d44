#include "triage/histograms.h"

#include <boost/histogram.hpp>
#include <map>

#include "core/io/json.h"

namespace opsieve {
namespace {

namespace bh = boost::histogram;
using Index = bh::axis::integer<int, bh::axis::null_type, bh::axis::option::none_t>;
// Above the last edge is the overflow bin, and so is NaN.
using Edges = bh::axis::variable<double, bh::axis::null_type, bh::axis::option::overflow_t>;
using Counts = bh::dense_storage<int64_t>;

constexpr int kHistogramsVersion = 1;
constexpr std::array kMeasures{Histograms::Measure::Ulps, Histograms::Measure::ShareOfBound};
const Names kMeasureNames{"ulps", "share_of_bound"};
const Names kStatusNames{"passed", "vacuous", "unsupported", "failed"};

auto error_table(Histograms::Measure measure) {
  const Names& bins = Histograms::bins(measure);
  std::vector<double> edges{0};
  // A bin holds its upper end: a correctly rounded result is within 0.5 ULP.
  for (size_t i = 0; i + 1 < bins.size(); ++i)
    edges.push_back(std::nextafter(std::stod(bins[i]), INFINITY));
  return bh::make_histogram_with(Counts(), Index(0, kDTypeInfo.size()), Edges(edges));
}

Json labelled(const Names& labels, const std::vector<int64_t>& counts) {
  Json object = Json::object();
  for (size_t i = 0; i < labels.size(); ++i) {
    if (counts[i] != 0) object[labels[i]] = counts[i];
  }
  return object;
}

Json labelled(const StatusCounts& n) {
  return labelled(kStatusNames, {n.passed, n.vacuous, n.unsupported, n.failed});
}

StatusCounts row_of(const auto& table, size_t row) {
  const auto at = [&](int status) { return table.at(static_cast<int>(row), status); };
  return {at(0), at(1), at(2), at(3)};
}

std::string key_of(const Trait& trait) { return trait.facet + ": " + trait.value; }

}  // namespace

struct OperatorTables {
  // For each measure, by dtype and bin.
  std::array<decltype(error_table(kMeasures[0])), 2> errors{error_table(kMeasures[0]),
                                                            error_table(kMeasures[1])};
  // By trait and status.
  bh::histogram<std::tuple<Index, Index>, Counts> reached =
      bh::make_histogram_with(Counts(), Index(0, TraitSet().size()), Index(0, 4));
  // The gradient cases, by dtype and status.
  decltype(reached) gradients =
      bh::make_histogram_with(Counts(), Index(0, kDTypeInfo.size()), Index(0, 4));
};

struct Histograms::Tables {
  const OperatorTables& of(const Operator& op) const {
    static const OperatorTables empty;
    const auto found = by_op.find(&op);
    return found == by_op.end() ? empty : found->second;
  }

  std::map<const Operator*, OperatorTables> by_op;
};

const Names& Histograms::bins(Measure measure) {
  static const Names ulps{"0.5", "1", "2", "4", "16", "256", "65536", "more"};
  static const Names fractions{"0.001", "0.01", "0.1", "0.25", "0.5", "0.75", "1", "more"};
  return measure == Measure::Ulps ? ulps : fractions;
}

Histograms::Histograms() : tables_(std::make_unique<Tables>()) {}
Histograms::Histograms(Histograms&&) noexcept = default;
Histograms& Histograms::operator=(Histograms&&) noexcept = default;
Histograms::~Histograms() = default;

void Histograms::record(const Operator& op, const TraitSet& traits, const Verdict& verdict,
                        bool is_gradient) {
  const Tally& tally = verdict.tally;
  auto& [errors, reached, gradients] = tables_->by_op[&op];
  const int count = static_cast<int>(Traits::of(op).all().size());
  for (int trait = 0; trait < count; ++trait) {
    if (!traits[trait]) continue;
    reached(trait, static_cast<int>(verdict.status));
    if (trait >= std::ssize(kDTypeInfo)) continue;
    if (is_gradient) gradients(trait, static_cast<int>(verdict.status));
    if (tally.elements == tally.vacuous) continue;
    // A wrong NaN or index has no distance, and counts as the farthest.
    const bool far = tally.wrong > 0 && tally.worst_ulps == 0;
    errors[0](trait, far ? INFINITY : tally.worst_ulps);
    errors[1](trait, tally.wrong > 0 ? INFINITY : tally.worst_fraction);
  }
}

Histograms& Histograms::operator+=(const Histograms& other) {
  for (const auto& [op, added] : other.tables_->by_op) {
    OperatorTables& own = tables_->by_op[op];
    for (const size_t measure : {0, 1}) own.errors[measure] += added.errors[measure];
    own.reached += added.reached;
    own.gradients += added.gradients;
  }
  return *this;
}

std::vector<int64_t> Histograms::errors(Measure measure, const Operator& op, DType dtype) const {
  std::vector<int64_t> counts(bins(measure).size());
  for (int bin = 0; bin < std::ssize(counts); ++bin) {
    counts[bin] =
        tables_->of(op).errors[static_cast<size_t>(measure)].at(static_cast<int>(dtype), bin);
  }
  return counts;
}

StatusCounts Histograms::reached(const Operator& op, size_t trait) const {
  return row_of(tables_->of(op).reached, trait);
}

StatusCounts Histograms::backward(const Operator& op, DType dtype) const {
  return row_of(tables_->of(op).gradients, static_cast<size_t>(dtype));
}

StatusCounts Histograms::forward(const Operator& op, DType dtype) const {
  const StatusCounts all = reached(op, dtype);
  const StatusCounts back = backward(op, dtype);
  return {all.passed - back.passed, all.vacuous - back.vacuous, all.unsupported - back.unsupported,
          all.failed - back.failed};
}

std::string Histograms::to_json() const {
  Json operators = Json::object();
  for (const Operator* counted : counted_operators()) {
    const Operator& op = *counted;
    if (!tables_->by_op.contains(&op)) continue;
    const auto put = [&](const std::string& table, const std::string& key, const Json& counts) {
      if (!counts.empty()) operators[op.name][table][key] = counts;
    };
    for (const Measure measure : kMeasures) {
      for (const DType dtype : all_dtypes()) {
        put(kMeasureNames[static_cast<size_t>(measure)], name(dtype),
            labelled(bins(measure), errors(measure, op, dtype)));
      }
    }
    const std::vector<Trait>& traits = Traits::of(op).all();
    for (size_t i = 0; i < traits.size(); ++i)
      put("reached", key_of(traits[i]), labelled(reached(op, i)));
    for (const DType dtype : all_dtypes())
      put("gradients", name(dtype), labelled(backward(op, dtype)));
  }
  return Json{{"version", kHistogramsVersion}, {"operators", operators}}.dump(1) + "\n";
}

void Histograms::add_json(std::string_view text) {
  const Json file = parse_json(text, Lists::Plain, kMaxKeys + all_operators().size());
  expect_object(file, {"version", "operators"});
  required(file, "version",
           [](const Json& v) { check_version(as_integer(v), kHistogramsVersion); });
  const auto each = [](const Json& object, auto read) {
    expect(object.is_object(), "an object", object);
    for (const auto& item : object.items())
      reading(printable(item.key(), 60), [&] { read(item.key(), item.value()); });
  };
  const auto add_table = [&](auto& table, const Names& rows, const Names& columns,
                             const Json& counts) {
    each(counts, [&](const std::string& row, const Json& cells) {
      each(cells, [&](const std::string& column, const Json& count) {
        expect(as_integer(count) >= 0 && as_integer(count) < int64_t{1} << 50, "a count", count);
        table.at(choose("class", row, rows), choose("bin", column, columns)) += as_integer(count);
      });
    });
  };
  required(file, "operators", [&](const Json& operators) {
    each(operators, [&](const std::string& op_name, const Json& tables) {
      const Operator& op = find_operator(op_name);
      const Traits& traits = Traits::of(op);
      OperatorTables& own = tables_->by_op[&op];
      Names keys;
      for (const Trait& trait : traits.all()) keys.push_back(key_of(trait));
      each(tables, [&](const std::string& table, const Json& counts) {
        if (table == "reached") return add_table(own.reached, keys, kStatusNames, counts);
        const Names dtypes = traits.values(traits.of_facet("dtype"));
        if (table == "gradients") return add_table(own.gradients, dtypes, kStatusNames, counts);
        const size_t measure = choose("table", table, kMeasureNames);
        add_table(own.errors[measure], dtypes, bins(kMeasures[measure]), counts);
      });
    });
  });
}

}  // namespace opsieve

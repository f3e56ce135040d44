// Pieces of HTML.
#pragma once

#include <fmt/core.h>

#include "reports/reports.h"

namespace opsieve {

// It escapes the text, but not the attributes.
inline std::string element(std::string_view tag, std::string_view text,
                           std::string_view attributes = "") {
  return fmt::format("<{0}{1}{2}>{3}</{0}>", tag, attributes.empty() ? "" : " ", attributes,
                     escape_markup(text));
}

inline std::string table_of(const std::string& rows, std::string_view id) {
  return fmt::format("<table id={}>\n{}</table>\n", id, rows);
}

// In html_coverage.cpp: what was checked, by operator and dtype.
std::string state_grid(const Run& run);
std::string error_histograms(const Run& run, Histograms::Measure measure);
std::string never_checked(const Run& run);

}  // namespace opsieve

// The parts of the reports that only an audit has.
#pragma once

#include "core/io/json.h"
#include "reports/reports.h"

namespace opsieve {

// In place of operator_table().
Table overload_table(const Audited& audited);
// The rows of a finding that say where it first happened, and what its case holds of the data.
Table describe_sighting(const Sighting& sighting);
std::string stored_text(const Finding& finding);
Names audit_remarks(const Audited& audited);

void add_sighting(const Finding& finding, Json& json);
void add_audited(const Audited& audited, Json& summary);

}  // namespace opsieve

#pragma once

// What `stoker report` writes. docs/report.md describes both.

#include <string>
#include <vector>

#include "report/page/history.h"

namespace stoker {

// Each throws UserError if a journal proves to be damaged.
std::string report_json(const std::vector<RunHistory>& runs);
std::string report_html(const std::vector<RunHistory>& runs);

}  // namespace stoker

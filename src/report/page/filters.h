#pragma once

#include "base/json_fwd.h"
#include "report/page/html_template.h"

namespace stoker {

// How the report's page writes its numbers and names. `glossary` gives the words for moves, reasons and so
// on.
Filters page_filters(const Json& glossary);

}  // namespace stoker

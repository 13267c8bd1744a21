#pragma once

// The parts of a run's report. docs/report.md explains their fields.

#include <cstddef>
#include <string>
#include <string_view>

#include "base/json_fwd.h"
#include "report/page/history.h"

namespace stoker {

// How the winner came about (lineage.cpp).
Json champions_json(const RunHistory& history);
Json lineage_json(const RunHistory& history);
Json designs_json(const RunHistory& history);

// Where the effort went (accounts.cpp).
Json moves_json(const RunHistory& history);
Json failures_json(const RunHistory& history);
Json models_json(const RunHistory& history);

// Where the page draws what, in percentages of the plot; null if nothing was timed (chart.cpp).
Json chart_json(const RunHistory& history);

// A report quotes no more of an idea or a message, and of a source, so that it stays small whatever they
// hold.
inline constexpr size_t kMostQuotedBytes = 1500;
inline constexpr size_t kMostSourceBytes = 100'000;

// The text, or its start and a note of how much was left out.
std::string excerpt(std::string_view text, size_t most_bytes = kMostQuotedBytes);

Json knobs_json(const PastCandidate& candidate);

// The candidate's kernel file, with its knobs set.
std::string source_of(const RunHistory& history, const PastCandidate& candidate);

// Null for 0, which stands for no time.
Json time_json(double time_us);

}  // namespace stoker

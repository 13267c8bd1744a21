#include "report/page/sections.h"

#include <fmt/core.h>

#include "base/json.h"
#include "base/text.h"
#include "kernel/kernel_file.h"

namespace stoker {

std::string excerpt(std::string_view text, size_t most_bytes) {
  if (text.size() <= most_bytes) return std::string(text);
  size_t end = most_bytes;
  while (end > 0 && (text[end] & 0xC0) == 0x80) --end;  // not within a character
  return fmt::format("{} [and {} more]", text.substr(0, end),
                     format_bytes(static_cast<double>(text.size() - end)));
}

Json knobs_json(const PastCandidate& candidate) {
  try {
    return parse_json(candidate.knobs).get<Constants>();
  } catch (const std::exception& error) {
    throw UserError(fmt::format("the journal is damaged: candidate {}: {}", candidate.id, error.what()));
  }
}

std::string source_of(const RunHistory& history, const PastCandidate& candidate) {
  const DesignRecord& design = history.design_of(candidate);
  const Json knobs = knobs_json(candidate);
  KernelFile file = parse_kernel_file(design.text, design.origin);
  for (Knob& knob : file.plan.knobs) knob.value = knobs.value(knob.name, knob.value);
  return format_kernel_file(file);
}

Json time_json(double time_us) { return time_us > 0 ? Json(time_us) : Json(); }

}  // namespace stoker

// Runs the probes, and keeps and compares their results.

#include <fmt/core.h>

#include <cmath>
#include <cstring>

#include "base/text.h"
#include "device/emulator/code/lanes.h"
#include "device/emulator/isa/float_format.h"
#include "emulator/conformance/probe.h"

namespace stoker::conformance {
namespace {

constexpr int64_t kBufferBytes = 1 << 16;
constexpr int kDifferencesShown = 6;

std::unique_ptr<Module> load_probes(const std::vector<Probe>& probes, Device& device) {
  auto loaded = device.load(probe_module(probes));
  if (const Fault* fault = std::get_if<Fault>(&loaded))
    throw EnvironmentError("the probes do not load: " + fault->detail);
  return std::move(std::get<0>(loaded));
}

std::string packed(const Probe& probe, const std::vector<uint64_t>& values) {
  const std::vector<Operand> recorded = probe.recorded();
  std::string bytes;
  for (size_t i = 0; i < probe.threads() * recorded.size(); ++i)
    bytes.append(reinterpret_cast<const char*>(&values[i]), recorded[i % recorded.size()].type.bytes());
  return bytes;
}

// Which NaN an instruction gives is not held to.
bool agree(const Probe& probe, ptx::Type type, uint64_t expected, uint64_t got) {
  if (!type.is_float()) return expected == got;
  const emulator::FloatFormat format(type.family);
  for (int shift = 0; shift < type.bits * type.packed; shift += type.bits) {
    const double a = format.decode(expected >> shift);
    const double b = format.decode(got >> shift);
    const double allowed = probe.relative_error * std::abs(a) + probe.absolute_error;
    const bool same =
        ((expected ^ got) >> shift & emulator::low_bits(type.bits)) == 0 || (std::isnan(a) && std::isnan(b));
    if (!same && !(std::isfinite(a) && allowed > 0 && std::abs(a - b) <= allowed)) return false;
  }
  return true;
}

std::string operands_of(const Probe& probe, size_t thread) {
  const size_t count = probe.given().size();
  if (count > 6) return "";
  const std::vector<uint64_t> values = given_values(probe);
  std::string text = " of";
  for (size_t i = probe.results.size(); i < count; ++i)
    text += fmt::format(" {:#x}", values[thread * count + i]);
  return text;
}

}  // namespace

Recording run_probes(const std::vector<Probe>& probes, Device& device, std::string& faults) {
  const std::unique_ptr<Module> module = load_probes(probes, device);
  const std::unique_ptr<Allocation> memory = device.allocate(3 * kBufferBytes);
  const uint64_t start = memory->region().address;
  const Region out{start + kBufferBytes, kBufferBytes};
  const Bindings bindings{{"in", {{start, kBufferBytes}, false, true}},
                          {"out", {out, true, false}},
                          {"workspace", {{start + 2 * kBufferBytes, kBufferBytes}, true, false}}};
  Recording recording;
  for (size_t i = 0; i < probes.size() && device.usable(); ++i) {
    std::vector<uint64_t> values = given_values(probes[i]);
    device.write({start, std::ssize(values) * 8}, values.data());
    const Launches launches{
        .steps = {KernelStep<int64_t>{
            .kernel = probes[i].name,
            .grid = {1, 1, 1},
            .block = {probes[i].threads(), 1, 1},
            .shared = 0,
            .args = {PointerArgument{"in"}, PointerArgument{"out"}, PointerArgument{"workspace"}}}}};
    if (const std::optional<Fault> fault = device.run({*module, launches, bindings, 10})) {
      faults += fmt::format("{}: {}\n", probes[i].name, fault->detail);
      continue;
    }
    values.resize(probes[i].threads() * probes[i].recorded().size());
    device.read({out.address, std::ssize(values) * 8}, values.data());
    recording[probes[i].name] = packed(probes[i], values);
  }
  return recording;
}

// For each probe: a line with its name, a line with a count, and that many bytes.
std::string format_recording(const Recording& recording) {
  std::string bytes;
  for (const auto& [name, values] : recording) bytes += fmt::format("{}\n{}\n", name, values.size()) + values;
  return bytes;
}

Recording parse_recording(std::string_view bytes) {
  const auto take = [&](size_t count, size_t skipped) {
    const std::string_view taken = bytes.substr(0, count);
    bytes = bytes.substr(taken.size() + skipped);
    return std::string(taken);
  };
  Recording recording;
  while (!bytes.empty()) {
    const std::string name = take(bytes.find('\n'), 1);
    const size_t count = std::stoul(take(bytes.find('\n'), 1));
    recording[name] = take(count, 0);
  }
  return recording;
}

std::string differences(const Probe& probe, const std::string& expected, const std::string& got) {
  if (expected.size() != got.size()) return "  the number of results differs\n";
  const std::vector<Operand> recorded = probe.recorded();
  std::string text;
  int count = 0;
  for (size_t i = 0, at = 0; at < got.size(); ++i) {
    const ptx::Type type = recorded[i % recorded.size()].type;
    uint64_t a = 0;
    uint64_t b = 0;
    std::memcpy(&a, &expected[at], type.bytes());
    std::memcpy(&b, &got[at], type.bytes());
    at += type.bytes();
    if (agree(probe, type, a, b) || ++count > kDifferencesShown) continue;
    text += fmt::format("  thread {}, result {}{}: expected {:#x}, got {:#x}\n", i / recorded.size(),
                        i % recorded.size(), operands_of(probe, i / recorded.size()), a, b);
  }
  return count > kDifferencesShown ? text + fmt::format("  and {} more\n", count - kDifferencesShown) : text;
}

}  // namespace stoker::conformance

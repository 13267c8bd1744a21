#include <gtest/gtest.h>

#include "device/emulator/emulator.h"
#include "emulator/conformance/probe.h"

namespace stoker::conformance {
namespace {

Recording emulate(const std::vector<Probe>& probes, const EmulatorOptions& options) {
  std::string faults;
  Recording recording = run_probes(probes, *make_emulator(usual_card("sm_90a"), options), faults);
  EXPECT_EQ(faults, "");
  return recording;
}

TEST(Conformance, CompiledCodeGivesTheInterpretersBits) {
  const std::vector<Probe> probes = read_probes(kInstructionsPath);
  Recording interpreted = emulate(probes, {});
  Recording compiled = emulate(probes, {.compile_after = 0});
  for (const Probe& probe : probes)
    EXPECT_TRUE(interpreted[probe.name] == compiled[probe.name])
        << probe.name << '\n'
        << differences(probe, interpreted[probe.name], compiled[probe.name]);
}

TEST(Conformance, InstructionsGiveWhatAHopperGpuGave) {
  Recording recorded = parse_recording(try_read_file(kRecordingPath).value_or(""));
  ASSERT_FALSE(recorded.empty()) << kRecordingPath << " is missing";
  const std::vector<Probe> probes = read_probes(kInstructionsPath);
  Recording emulated = emulate(probes, {});
  for (const Probe& probe : probes) {
    const std::string found = differences(probe, recorded[probe.name], emulated[probe.name]);
    EXPECT_TRUE(found.empty()) << probe.name << '\n' << found;
  }
}

TEST(Conformance, ARecordingIsReadBackAndADifferenceIsSeen) {
  const Probe probe = read_probes(kInstructionsPath).at(0);
  const Recording recording{{probe.name, std::string("\n\0\n\1", 4)}, {"empty", ""}};
  EXPECT_EQ(parse_recording(format_recording(recording)), recording);
  EXPECT_EQ(differences(probe, "abcd", "abcd"), "");
  EXPECT_TRUE(differences(probe, "abcd", "abce").ends_with("expected 0x6463, got 0x6563\n"));
}

}  // namespace
}  // namespace stoker::conformance

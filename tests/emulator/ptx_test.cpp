// Whatever the text, loading and running it gives a result or a fault.

#include <gtest/gtest.h>

#include "base/random.h"
#include "device/emulator/emulator.h"
#include "emulator/conformance/probe.h"
#include "emulator/rig.h"

namespace stoker::test {
namespace {

std::string load_fault(const std::string& ptx) {
  const auto loaded = make_emulator(usual_card("sm_90a"))->load({CodeKind::Ptx, ptx, {{"k", "k"}}});
  return loaded.index() == 0 ? "" : std::get<Fault>(loaded).detail;
}

TEST(Ptx, BadTextIsNamed) {
  EXPECT_EQ(load_fault(".entry k() { .reg .b32 a; mov.b32 a, (1 << 4) | 3; }"), "");
  EXPECT_TRUE(says(load_fault(".entry k() {\n mov.b32 a 1; }"), {"line 2", "expected ';'"}));
  EXPECT_TRUE(says(load_fault(".entry k() { bra nowhere; }"), {"`nowhere`"}));
  EXPECT_TRUE(says(load_fault(".entry k() { .reg .b32 a; add.s32.novel a, a, a; }"), {"`add.s32.novel`"}));
  EXPECT_TRUE(says(load_fault(".entry k() " + std::string(5000, '{')), {"nested too deeply"}));
  EXPECT_TRUE(says(load_fault(".entry other() {}"), {"no kernel 'k'"}));
}

// Puts a word of the other text in place of one of this, or drops one.
std::string mutated(std::string text, const std::string& other, Random& random) {
  const auto word = [&](const std::string& in) {
    const size_t start = in.find_last_of(" .\n", random.below(in.size()));
    return std::pair(start, in.find_first_of(" .,;\n", start + 1) - start);
  };
  const size_t tested = text.find("bar.sync");
  auto [start, length] = word(text);
  while (start < tested && random.below(8) != 0) std::tie(start, length) = word(text);
  const auto [from, count] = word(other);
  return text.replace(start, length, random.below(5) == 0 ? "" : other.substr(from, count));
}

TEST(Ptx, MutatedKernelsDoNoHarm) {
  const std::vector<conformance::Probe> probes = conformance::read_probes(conformance::kInstructionsPath);
  const std::unique_ptr<Device> device = make_emulator(usual_card("sm_90a"));
  const std::unique_ptr<Allocation> memory = device->allocate(1 << 16);
  const Bindings bindings{{"all", {memory->region(), true, true}}};
  Random random(1);
  int ran = 0;
  for (int trial = 0; trial < 3000; ++trial) {
    const conformance::Probe& probe = probes[random.below(probes.size())];
    Binary binary = conformance::probe_module({probe});
    binary.image =
        mutated(binary.image, " " + probes[random.below(probes.size())].name + " 99999999999 ", random);
    const auto loaded = device->load(binary);
    if (loaded.index() != 0) continue;
    const Launches launches{.steps = {launch(probe.name, {1}, {probe.threads()}, {"all", "all", "all"})}};
    device->time({*std::get<0>(loaded), launches, bindings, 1});
    device->run({*std::get<0>(loaded), launches, bindings, 1});
    ++ran;
  }
  EXPECT_GT(ran, 100);
}

}  // namespace
}  // namespace stoker::test

// Records on a Hopper GPU what the probes give, for the tests to replay on the emulator.
//
//   record_conformance [FILE]    with a FILE.ptx it only writes the probes' code, which needs no GPU

#include <fmt/core.h>

#include "device/cuda/cuda_device.h"
#include "emulator/conformance/probe.h"

int main(int count, char** arguments) {
  using namespace stoker;
  using namespace stoker::conformance;
  try {
    const Path path = count > 1 ? arguments[1] : kRecordingPath;
    const std::vector<Probe> probes = read_probes(kInstructionsPath);
    if (path.extension() == ".ptx") {
      write_file_atomically(path, probe_module(probes).image);
      return 0;
    }
    const std::unique_ptr<Device> gpu = make_cuda_device(std::nullopt, "sm_90a");
    std::string faults;
    const Recording recording = run_probes(probes, *gpu, faults);
    write_file_atomically(path, format_recording(recording));
    fmt::print("{}Recorded {} of {} probes on {} in {}\n", faults, recording.size(), probes.size(),
               gpu->info().name, path.string());
    return faults.empty() ? 0 : 1;
  } catch (const std::exception& error) {
    fmt::print(stderr, "{}\n", error.what());
    return 1;
  }
}

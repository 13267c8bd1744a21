#pragma once

#include <future>
#include <memory>
#include <optional>

#include "base/process.h"
#include "device/device_info.h"
#include "search/auditor.h"
#include "spec/trace.h"

namespace stoker {

// Each audit is a `stoker audit-worker` process, so that it can be dropped at any moment.
class ProcessAuditor : public Auditor {
 public:
  // The spec must outlive it.
  ProcessAuditor(const Spec& spec, DeviceInfo device, Path program = executable_path());
  ~ProcessAuditor() override { drop(); }
  ProcessAuditor(const ProcessAuditor&) = delete;
  ProcessAuditor& operator=(const ProcessAuditor&) = delete;

  void start(const KernelFile& file, uint64_t seed) override;
  std::optional<Audit> await(double seconds) override;

 private:
  void drop();

  const Spec& spec_;
  DeviceInfo device_;
  Path program_;
  std::unique_ptr<ChildProcess> process_;
  std::future<Audit> audit_;
};

// What becomes of a GPU's pass once the emulator, which sees more kinds of fault, has had its turn. Only a
// failure there changes the outcome.
Verdict with_second_opinion(Verdict passed, Auditor& auditor, const KernelFile& file, uint64_t seed);

}  // namespace stoker

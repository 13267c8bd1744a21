// Gives a tuned file's NAME_launch one signature for all ops, for device/cuda/host_library.cpp to call.
// The build defines STOKER_ENTRY_LAUNCH and STOKER_ENTRY_WORKSPACE as the file's two functions, and
// STOKER_ENTRY_ARGUMENTS and STOKER_ENTRY_WORKSPACE_BYTES as what its plan says of them.

#include <cstddef>
#include <utility>

#include "tuned.cu"

namespace stoker_entry {

template <class... Parameters, std::size_t... indices>
cudaError_t call(cudaError_t (*launch)(Parameters...), void* const* arguments,
                 std::index_sequence<indices...>) {
  static_assert(sizeof...(Parameters) == sizeof...(indices),
                "NAME_launch must take the inputs, the outputs, the workspace and a stream");
  return launch(static_cast<Parameters>(arguments[indices])...);
}

inline const char* cause_of(cudaError_t result) {
  return result == cudaSuccess ? nullptr : cudaGetErrorString(result);
}

}  // namespace stoker_entry

extern "C" const char* stoker_entry_prepare() {
  if (STOKER_ENTRY_WORKSPACE() != STOKER_ENTRY_WORKSPACE_BYTES)
    return "the host code asks for another size of workspace than the plan";
  // Starts the CUDA runtime, which is best not done while a stream is captured.
  return stoker_entry::cause_of(cudaFree(nullptr));
}

extern "C" const char* stoker_entry_launch(void* const* arguments) {
  return stoker_entry::cause_of(
      stoker_entry::call(STOKER_ENTRY_LAUNCH, arguments, std::make_index_sequence<STOKER_ENTRY_ARGUMENTS>()));
}

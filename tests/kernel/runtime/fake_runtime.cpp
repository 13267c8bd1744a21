// Stands in, through the linker's --wrap, for the calls that a tuned file makes to the CUDA runtime, and
// writes down those that would reach the device.

#include <cuda.h>
#include <cuda_runtime.h>

#include <cstring>
#include <sstream>
#include <string>

namespace {

struct FakeDevice {
  int capability = 90;
  int sms = 132;
  std::ostringstream calls;
  std::string shown;
};

FakeDevice& device() {
  static FakeDevice state;
  return state;
}

std::ostream& operator<<(std::ostream& out, dim3 extents) {
  return out << extents.x << 'x' << extents.y << 'x' << extents.z;
}

CUresult encode_tiled(CUtensorMap* map, CUtensorMapDataType type, cuuint32_t rank, void* address,
                      const cuuint64_t* dims, const cuuint64_t* strides, const cuuint32_t* box,
                      const cuuint32_t*, CUtensorMapInterleave, CUtensorMapSwizzle swizzle,
                      CUtensorMapL2promotion promotion, CUtensorMapFloatOOBfill) {
  device().calls << "map " << address << " type " << type << " rank " << rank << " dims " << dims[0] << ','
                 << dims[1] << " stride " << strides[0] << " box " << box[0] << ',' << box[1] << " swizzle "
                 << swizzle << " promotion " << promotion << '\n';
  std::memcpy(map, &address, sizeof address);
  return CUDA_SUCCESS;
}

}  // namespace

// NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses these names
extern "C" {

void fake_reset(int capability, int sms) { device() = {capability, sms}; }

const char* fake_calls() { return (device().shown = device().calls.str()).c_str(); }

cudaError_t __wrap_cudaGetDevice(int* index) {
  *index = 0;
  return cudaSuccess;
}

cudaError_t __wrap_cudaDeviceGetAttribute(int* value, cudaDeviceAttr attribute, int) {
  *value = attribute == cudaDevAttrComputeCapabilityMajor   ? device().capability / 10
           : attribute == cudaDevAttrComputeCapabilityMinor ? device().capability % 10
                                                            : device().sms;
  return cudaSuccess;
}

cudaError_t __wrap_cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void*, int, size_t) {
  *blocks = 1;
  return cudaSuccess;
}

cudaError_t __wrap_cudaGetDriverEntryPointByVersion(const char*, void** function, unsigned,
                                                    unsigned long long, void*) {
  *function = reinterpret_cast<void*>(encode_tiled);
  return cudaSuccess;
}

cudaError_t __wrap_cudaFuncSetAttribute(const void*, cudaFuncAttribute attribute, int value) {
  device().calls << (attribute == cudaFuncAttributeMaxDynamicSharedMemorySize ? "allow shared "
                                                                              : "allow cluster ")
                 << value << '\n';
  return cudaSuccess;
}

cudaError_t __wrap_cudaMemsetAsync(void* address, int, size_t bytes, cudaStream_t stream) {
  device().calls << "zero " << address << ' ' << bytes << " on " << stream << '\n';
  return cudaSuccess;
}

// Of each argument it shows the first four bytes.
cudaError_t __wrap_cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void*, void** arguments) {
  std::ostream& out = device().calls;
  out << "launch " << config->gridDim << ' ' << config->blockDim << " shared " << config->dynamicSmemBytes;
  for (unsigned i = 0; i < config->numAttrs; ++i) {
    const cudaLaunchAttribute& attribute = config->attrs[i];
    if (attribute.id == cudaLaunchAttributeClusterDimension) out << " cluster " << attribute.val.clusterDim.x;
    if (attribute.id == cudaLaunchAttributeCooperative && attribute.val.cooperative == 1)
      out << " cooperative";
    if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization) out << " overlap";
  }
  for (; *arguments != nullptr; ++arguments)
    out << " 0x" << std::hex << *static_cast<unsigned*>(*arguments) << std::dec;
  out << " on " << config->stream << '\n';
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(bugprone-reserved-identifier)

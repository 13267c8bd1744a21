inline cudaError_t check_pointers(uintptr_t alignment, std::initializer_list<const void*> pointers) {
  for (const void* pointer : pointers) {
    if (pointer == nullptr) return cudaErrorInvalidValue;
    if (reinterpret_cast<uintptr_t>(pointer) % alignment != 0) return cudaErrorMisalignedAddress;
  }
  return cudaSuccess;
}

inline cudaError_t read_attribute(cudaDeviceAttr attribute, int& value) {
  int device = 0;
  const cudaError_t error = cudaGetDevice(&device);
  return error ? error : cudaDeviceGetAttribute(&value, attribute, device);
}

inline cudaError_t check_capability(int lowest, int highest) {
  int major = 0, minor = 0;
  cudaError_t error = read_attribute(cudaDevAttrComputeCapabilityMajor, major);
  if (!error) error = read_attribute(cudaDevAttrComputeCapabilityMinor, minor);
  if (error) return error;
  const int capability = 10 * major + minor;
  return capability >= lowest && capability <= highest ? cudaSuccess : cudaErrorNoKernelImageForDevice;
}

enum : unsigned { kCooperative = 1, kOverlap = 2 };

struct Launch {
  const void* kernel;
  dim3 grid, block;
  int shared_bytes = 0;
  dim3 cluster = {0, 0, 0};
  unsigned flags = 0;
};

// Opts in to more shared memory, and larger clusters, than every device has.
inline cudaError_t prepare(const Launch& launch) {
  cudaError_t error = cudaSuccess;
  if (launch.shared_bytes > 0)
    error =
        cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeMaxDynamicSharedMemorySize, launch.shared_bytes);
  if (!error && launch.cluster.x * launch.cluster.y * launch.cluster.z > 8)
    error = cudaFuncSetAttribute(launch.kernel, cudaFuncAttributeNonPortableClusterSizeAllowed, 1);
  return error;
}

template <class... Arguments>
cudaError_t enqueue(const Launch& launch, cudaStream_t stream, const Arguments&... arguments) {
  cudaLaunchAttribute attributes[3] = {};
  cudaLaunchConfig_t config = {launch.grid, launch.block, size_t(launch.shared_bytes), stream, attributes, 0};
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    attributes[config.numAttrs].id = id;
    return attributes[config.numAttrs++].val;
  };
  if (launch.cluster.x > 0)
    add(cudaLaunchAttributeClusterDimension).clusterDim = {launch.cluster.x, launch.cluster.y,
                                                           launch.cluster.z};
  if (launch.flags & kCooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (launch.flags & kOverlap)
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  const void* addresses[] = {&arguments..., nullptr};
  const cudaError_t error = prepare(launch);
  return error ? error : cudaLaunchKernelExC(&config, launch.kernel, const_cast<void**>(addresses));
}

// Blocks that wait for each other would hang on a device that cannot hold them all at once.
inline cudaError_t check_residency(const Launch& launch, int tuned_sms) {
  int sms = 0, blocks_per_sm = 0;
  cudaError_t error = read_attribute(cudaDevAttrMultiProcessorCount, sms);
  if (error || sms >= tuned_sms) return error;
  const int threads = launch.block.x * launch.block.y * launch.block.z;
  error = prepare(launch);
  if (!error)
    error = cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_per_sm, launch.kernel, threads,
                                                          launch.shared_bytes);
  if (error) return error;
  const long long blocks = 1LL * launch.grid.x * launch.grid.y * launch.grid.z;
  const bool were_resident = blocks <= blocks_per_sm * tuned_sms;
  return were_resident && blocks > blocks_per_sm * sms ? cudaErrorCooperativeLaunchTooLarge : cudaSuccess;
}

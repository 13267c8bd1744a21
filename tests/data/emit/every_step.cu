/* stoker
{
  "format": 1,
  "workspace": "ROWS * N * 2",
  "launches": [
    {"zero": "workspace", "bytes": 32},
    {"kernel": "copy", "grid": [1], "block": [1], "overlap": true, "shared": 100000,
     "args": ["x", "workspace", {"i32": "ROWS * N * 2"}]},
    {"kernel": "mapped", "grid": [16, 2], "block": [32, 2, 1], "cluster": [8, 2], "overlap": true,
     "args": [{"tensor_map": {"of": "x", "offset": "2 * N", "dtype": "bf16", "dims": ["N", "ROWS - 1"],
                              "strides": ["2 * N"], "box": [32, 2], "swizzle": 64, "l2_promotion": 256}},
              {"i64": -5000000000}]},
    {"kernel": "idle", "grid": [2], "block": [32], "cooperative": true, "args": []},
    {"kernel": "copy", "grid": [1], "block": [1], "shared": 64, "args": ["workspace", "out", {"i32": "ROWS * N * 2"}]}
  ]
}
*/
// Every kind of step and argument, in kernels that the fake driver knows.

__global__ void copy(const char* from, char* to, int bytes) {
  for (int i = 0; i < bytes; ++i) to[i] = from[i];
}

__global__ void mapped(const __grid_constant__ CUtensorMap, long long) {}

__global__ void idle() {}

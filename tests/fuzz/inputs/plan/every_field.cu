/* stoker
{"format": 1, "knobs": {"B": {"value": 64, "choices": [32, 64]}}, "workspace": "4 * N",
 "requires": ["N % 8 == 0 && !(M < 2) || ~B >> 1 != -1", "(M ^ 3 | N & 0x10) << 2 >= 0"],
 "launches": [{"zero": "workspace", "bytes": 4},
  {"kernel": "t::k<B, 2>", "grid": ["cdiv(M, 2) * 2", "min(N, SM_COUNT)"], "block": ["M > 4 ? B : max(1, N / 2)"],
   "cluster": [2], "shared": 65536, "overlap": true, "cooperative": false,
   "args": ["w", {"i32": "M - 1"}, {"i64": "N + 1"},
    {"tensor_map": {"of": "x", "offset": 16, "dtype": "bf16", "dims": ["N", 4], "strides": ["2 * N"],
                    "box": [64, 2], "swizzle": 128, "l2_promotion": 64}}]}]}
*/

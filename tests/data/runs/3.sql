BEGIN TRANSACTION;
CREATE TABLE candidates (
  id          INTEGER PRIMARY KEY,
  design      INTEGER NOT NULL REFERENCES designs,
  knobs       TEXT NOT NULL,                  -- a JSON object
  move        TEXT NOT NULL,
  parent      INTEGER REFERENCES candidates,
  device      TEXT NOT NULL,                  -- the kind
  card        TEXT NOT NULL DEFAULT '',       -- the UUID of the GPU that screened it; empty if none did
  fingerprint TEXT NOT NULL,                  -- of the binary and its launches; empty if it did not compile
  twin        INTEGER REFERENCES candidates,  -- an earlier one with that fingerprint, whose result it shares
  failure     TEXT NOT NULL,                  -- the reason; empty while nothing has refuted it
  detail      TEXT NOT NULL,
  time_us     REAL NOT NULL,                  -- the latest timing; 0 if it failed
  created     TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "candidates" VALUES(1,1,'{"BLOCK":256,"LOAD":0,"STORE":0}','start',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','4e4eb8df39138484eb59682dc2683aaf01a88e1deba965d39f44b2529c432fee',NULL,'','',2.89429802168167782383e+00,'2026-12-31T10:35:55.379Z');
INSERT INTO "candidates" VALUES(2,2,'{"BLOCK":256,"UNROLL":2}','start',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','74772d2a7bb2e8e3964d7a1e0c58ec45a5ef9cad62edc87f46e594af69c9ab6c',NULL,'','',2.45884366098843054615e+00,'2026-12-31T10:35:55.408Z');
INSERT INTO "candidates" VALUES(3,3,'{}','rewrite',2,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','0bdd5970f4af2f07c7d34c793ee492d3d0af4b2137efcbf6af6692fa47d6f10a',NULL,'','',2.49947945413747696363e+00,'2026-12-31T10:35:56.524Z');
INSERT INTO "candidates" VALUES(4,4,'{}','rewrite',2,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','e134c17cc5eff7da74484ef0cf1614d0cf988dd3bc00ecedf94eca3f966d9387',NULL,'mismatch','out[1]: got -1.60639584, expected 0.898314148, allowed error 4.57e-07; 256 of 1027 elements are wrong (input family ''standard'', seed 1000000)',0.0,'2026-12-31T10:35:56.586Z');
INSERT INTO "candidates" VALUES(5,2,'{"BLOCK":256,"UNROLL":1}','guess',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','9d35cfaf1745c4343f2bdae6c58bea1fd6ae9b692f0d4c36c74560152a50145d',NULL,'','',2.45882917571381121035e+00,'2026-12-31T10:35:56.638Z');
INSERT INTO "candidates" VALUES(6,1,'{"BLOCK":256,"LOAD":1,"STORE":0}','guess',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','43eb71567d8f208e3ec1dc5c3e8d865ab0ce61d1b74f88abe9f838715ec81cfc',NULL,'','',2.89429802168167782383e+00,'2026-12-31T10:35:56.752Z');
INSERT INTO "candidates" VALUES(7,2,'{"BLOCK":512,"UNROLL":2}','guess',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','47dedfbd176794cd8a46c0b1e90cb0465cf736e16d2b348a19e4533ca64b2d4d',NULL,'','',2.45891365548445417488e+00,'2026-12-31T10:35:56.755Z');
INSERT INTO "candidates" VALUES(8,2,'{"BLOCK":256,"UNROLL":3}','guess',NULL,'H100 80GB HBM3, sm_90a, 132 SMs, estimated','','63580a96859e06c0eeb963e719825df10317a28f88fd631589dd23e6df877271',NULL,'','',2.45890911258015121276e+00,'2026-12-31T10:35:56.824Z');
CREATE TABLE chains (
  id          INTEGER PRIMARY KEY,
  candidate   INTEGER NOT NULL REFERENCES candidates,
  temperature REAL NOT NULL,
  best_us     REAL NOT NULL,    -- since its restart
  stale       INTEGER NOT NULL  -- new candidates since then
);
CREATE TABLE champions (
  id        INTEGER PRIMARY KEY,
  candidate INTEGER NOT NULL REFERENCES candidates,
  time_us   REAL NOT NULL,
  card      TEXT NOT NULL DEFAULT '',  -- the UUID of the GPU that timed it; empty for the emulator
  created   TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "champions" VALUES(1,1,2.89429802168167782383e+00,'','2026-12-31T10:35:55.393Z');
INSERT INTO "champions" VALUES(2,2,2.45884366098843054615e+00,'','2026-12-31T10:35:55.493Z');
INSERT INTO "champions" VALUES(3,2,2.45884366098843054615e+00,'','2026-12-31T10:35:56.496Z');
CREATE TABLE checks (
  id        INTEGER PRIMARY KEY,
  candidate INTEGER NOT NULL REFERENCES candidates,
  judge     TEXT NOT NULL,  -- 'device' or 'emulator'
  seed      TEXT NOT NULL,  -- in decimal: it may not fit SQLite's signed integers
  outcome   TEXT NOT NULL,  -- 'pass', 'fail' or 'unknown'
  detail    TEXT NOT NULL,
  created   TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "checks" VALUES(1,1,'emulator','1','pass','every input family, on the emulator','2026-12-31T10:35:55.387Z');
INSERT INTO "checks" VALUES(2,2,'emulator','2','pass','every input family, on the emulator','2026-12-31T10:35:55.493Z');
INSERT INTO "checks" VALUES(3,2,'emulator','3','pass','every input family, on the emulator','2026-12-31T10:35:56.494Z');
INSERT INTO "checks" VALUES(4,3,'emulator','4','pass','every input family, on the emulator','2026-12-31T10:35:56.577Z');
CREATE TABLE commands (
  id       INTEGER PRIMARY KEY,
  device   TEXT NOT NULL,             -- its name, for the user
  measured INTEGER NOT NULL,          -- false where times are the emulator's estimates
  floor_us REAL NOT NULL,
  output   TEXT NOT NULL,
  ending   TEXT NOT NULL DEFAULT '',  -- a name in docs/search.md; empty while it runs, or if it was killed
  ended    TEXT,
  created  TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "commands" VALUES(1,'H100 80GB HBM3 (sm_90a)',0,4.06732673267326712285e-03,'add.cu','waiting','2026-12-31T10:35:55.515Z','2026-12-31T10:35:54.981Z');
INSERT INTO "commands" VALUES(2,'H100 80GB HBM3 (sm_90a)',0,4.06732673267326712285e-03,'add.cu','waiting','2026-12-31T10:35:56.982Z','2026-12-31T10:35:56.047Z');
CREATE TABLE designs (
  id      INTEGER PRIMARY KEY,
  origin  TEXT NOT NULL,
  move    TEXT NOT NULL,
  parent  INTEGER REFERENCES candidates,  -- what the model was shown
  idea    TEXT NOT NULL,                  -- the model's own summary
  text    TEXT NOT NULL,
  created TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "designs" VALUES(1,'one fused pass','start',NULL,'','/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256]},
    "LOAD": {"value": 0, "choices": [0, 1, 2, 3, 4]},
    "STORE": {"value": 0, "choices": [0, 1]}
  },
  "requires": ["256 < N", "N <= 2000000000"],
  "launches": [
    {"kernel": "add_kernel", "grid": ["cdiv(N / 4, BLOCK)"], "block": ["BLOCK"], "args": ["a", "b", "out"]}
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Rounds the values to the target''s type. POLICY: 0 ordinary, 1 first to leave L2.
template <int POLICY = 0, class Element, class Number, int LANES>
__device__ __forceinline__ void store_pack(Element* target, const Number (&values)[LANES]) {
  Pack<Element, LANES> pack{};
  if constexpr (same_type<Number, float> && LANES > 1 &&
      (same_type<Element, bf16> || same_type<Element, f16>)) {
#pragma unroll
    for (int i = 0; i < LANES / 2; ++i) {
      if constexpr (same_type<Element, bf16>) {
        const __nv_bfloat162 pair = __floats2bfloat162_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      } else {
        const __half2 pair = __floats2half2_rn(values[2 * i], values[2 * i + 1]);
        memcpy(&pack.words[i], &pair, 4);
      }
    }
  } else {
#pragma unroll
    for (int i = 0; i < LANES; ++i) {
      const Element element(values[i]);
      const int byte = i * sizeof(Element);
      uint64_t bits = 0;
      memcpy(&bits, &element, sizeof element);
      pack.words[byte / 4] |= uint32_t(bits) << byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) pack.words[byte / 4 + 1] = bits >> 32;
    }
  }
  if constexpr (pack.BYTES == 1) *reinterpret_cast<uint8_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 2) *reinterpret_cast<uint16_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 4) *reinterpret_cast<uint32_t*>(target) = pack.words[0];
  if constexpr (pack.BYTES == 8) *reinterpret_cast<uint2*>(target) = {pack.words[0], pack.words[1]};
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      uint4* address = reinterpret_cast<uint4*>(target) + i;
      const uint32_t* words = pack.words + 4 * i;
      if constexpr (POLICY == 0) *address = {words[0], words[1], words[2], words[3]};
      if constexpr (POLICY == 1)
        asm volatile("st.global.cs.v4.u32 [%0], {%1, %2, %3, %4};"
                     :: "l"(address), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3]));
    }
  }
}

constexpr int UNROLL = 1;

// Each thread takes UNROLL vectors of 4, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N / 4;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 4> a_packs[UNROLL];
  Pack<float, 4> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    const int start = v * 4;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<4, LOAD>(&a[start]);
      b_packs[j] = load_pack<4, LOAD>(&b[start]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    const int start = v * 4;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      float out_lanes[4];
      #pragma unroll
      for (int e = 0; e < 4; ++e) {
        out_lanes[e] = a_packs[j][e] + b_packs[j][e];
      }
      store_pack<STORE>(&out[start], out_lanes);
    }
  }
  // What is left after the last whole vector.
  if (const int last = VECTORS * 4 + first; first < 4 && last < N) {
    out[last] = a[last] + b[last];
  }
}
','2026-12-31T10:35:54.980Z');
INSERT INTO "designs" VALUES(2,'one fused pass, no vectors, double precision','start',NULL,'','/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 2, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
','2026-12-31T10:35:54.981Z');
INSERT INTO "designs" VALUES(3,'reply-1','rewrite',2,'sixteen-byte accesses','/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "launches": [{"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y + q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
','2026-12-31T10:35:56.069Z');
INSERT INTO "designs" VALUES(4,'reply-2','rewrite',2,'sixteen-byte accesses, with a slip','/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "launches": [{"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y - q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
','2026-12-31T10:35:56.070Z');
CREATE TABLE facts (
  name  TEXT PRIMARY KEY,
  value TEXT NOT NULL
);
INSERT INTO "facts" VALUES('op','add');
INSERT INTO "facts" VALUES('dims','N=1027');
INSERT INTO "facts" VALUES('graph','{"name":"add","summary":"","dims":[{"name":"N","value":1027,"derived":false}],"conditions":[],"inputs":[{"name":"a","dtype":"f32","shape":["N"]},{"name":"b","dtype":"f32","shape":["N"]}],"outputs":[{"name":"out","dtype":"f32","shape":["N"],"node":2}],"nodes":[{"op":"input","type":"real","shape":["N"],"input":0,"line":4,"name":"a"},{"op":"input","type":"real","shape":["N"],"input":1,"line":4,"name":"b"},{"op":"add","type":"real","shape":["N"],"args":[0,1],"line":5}]}');
INSERT INTO "facts" VALUES('spec','N = 1027


def add(a: "f32[N]", b: "f32[N]") -> "f32[N]":
    return a + b
');
CREATE TABLE moves (
  move     TEXT PRIMARY KEY,
  proposed INTEGER NOT NULL,
  accepted INTEGER NOT NULL
);
INSERT INTO "moves" VALUES('start',0,0);
INSERT INTO "moves" VALUES('knob',0,0);
INSERT INTO "moves" VALUES('knobs',0,0);
INSERT INTO "moves" VALUES('lowering',0,0);
INSERT INTO "moves" VALUES('restart',0,0);
INSERT INTO "moves" VALUES('guess',4,1);
INSERT INTO "moves" VALUES('recall',0,0);
INSERT INTO "moves" VALUES('rewrite',2,1);
INSERT INTO "moves" VALUES('edit',0,0);
INSERT INTO "moves" VALUES('cross',0,0);
INSERT INTO "moves" VALUES('repair',0,0);
CREATE TABLE replies (
  request       INTEGER PRIMARY KEY REFERENCES requests,
  text          TEXT NOT NULL,
  cut_off       INTEGER NOT NULL,
  input_tokens  INTEGER NOT NULL,            -- cached ones included
  cached_tokens INTEGER NOT NULL,
  output_tokens INTEGER NOT NULL,
  counted       INTEGER NOT NULL,            -- whether the server gave those numbers; else they are estimates
  cost          REAL NOT NULL,               -- at the user's prices; 0 with none
  design        INTEGER REFERENCES designs,  -- the kernel taken from it
  fate          TEXT NOT NULL DEFAULT '',    -- a name in docs/models.md; empty until it has been judged
  problem       TEXT NOT NULL DEFAULT '',    -- why it gave no design
  accepted      INTEGER NOT NULL DEFAULT 0,  -- by its lineage
  gain          REAL NOT NULL DEFAULT 0,     -- ln(the best time of all earlier designs / its own), if above 0
  created       TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "replies" VALUES(1,'Idea: sixteen-byte accesses
```cuda
/* stoker
{
  "format": 1,
  "launches": [
    {"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}
  ]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y + q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
```
',0,5818,0,196,0,0.0,3,'passed','',1,0.0,'2026-12-31T10:35:56.061Z');
INSERT INTO "replies" VALUES(2,'Idea: sixteen-byte accesses, with a slip
```cuda
/* stoker
{
  "format": 1,
  "launches": [
    {"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}
  ]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y - q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
```
',0,5839,0,200,0,0.0,4,'refused','',0,0.0,'2026-12-31T10:35:56.061Z');
CREATE TABLE requests (
  id          INTEGER PRIMARY KEY,
  model       TEXT NOT NULL,
  batched     INTEGER NOT NULL,               -- whether it went into a file, and not to a server
  lineage     INTEGER NOT NULL,
  move        TEXT NOT NULL,
  parent      INTEGER REFERENCES candidates,  -- what it is to improve on
  mends       INTEGER REFERENCES requests,    -- the one whose reply it is to repair
  best_us     REAL NOT NULL,                  -- the run's best time then; 0 if there was none
  kernel      TEXT NOT NULL,                  -- the text that edits apply to
  prompt      TEXT NOT NULL,                  -- without the part that all requests share
  held_tokens INTEGER NOT NULL,               -- what it counts against the limits while it has no reply
  held_cost   REAL NOT NULL,
  failure     TEXT NOT NULL DEFAULT '',       -- why no reply came
  created     TEXT NOT NULL DEFAULT (strftime('%Y-%m-%dT%H:%M:%fZ'))
);
INSERT INTO "requests" VALUES(1,'unnamed',1,0,'rewrite',2,NULL,2.45884366098843054615e+00,'/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 2, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
','# The kernel to beat

Its knobs are at the best values found. No GPU is at hand; its time is estimated at 2.5 us, which is 604.54 times the floor of 0.0 us.

```cuda
/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 2, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack { ... };

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) { ... }

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
```

What is known of it:

- It moves the bytes that the op needs at 5.0 GB a second, 0% of what memory can give.
- The spec''s operations, all told, come to 0% of what the f32 units could do in that time.
- It is close to the floor. What is left lies in the start, the tail and the cache policies.
- It is so short that launches and the latency of the first loads are much of its time.
- `add_kernel` runs 3 blocks of 256 threads, with 16 registers a thread and 0 bytes of shared memory a block. An SM holds 8 of them (64 warps), limited by threads; that makes 0.00 waves.
- The blocks of `add_kernel` do not divide evenly among the SMs, which idle 98% of the time for that.
- On each SM, `add_kernel` runs about 3 warp instructions of PTX, and keeps shared memory busy for 0 cycles.

# What has been tried

Each with its best time after tuning, the oldest first:

- one fused pass: 2.9 us
- one fused pass, no vectors, double precision: 2.5 us

# Your task

Write a new kernel, designed for this op, these dims and this device, that comes as near to the floor as you can.
It need keep nothing of any kernel above. Other requests explore other directions; yours is this:

Write what an expert would ship: find the unit that bounds the op, and build everything else around keeping it busy.

If your own arithmetic shows that this direction cannot win here, take the nearest one that can.',72826,0.0,'','2026-12-31T10:35:55.410Z');
INSERT INTO "requests" VALUES(2,'unnamed',1,1,'rewrite',2,NULL,2.45884366098843054615e+00,'/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 2, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
','# The kernel to beat

Its knobs are at the best values found. No GPU is at hand; its time is estimated at 2.5 us, which is 604.54 times the floor of 0.0 us.

```cuda
/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 2, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack { ... };

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) { ... }

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
```

What is known of it:

- It moves the bytes that the op needs at 5.0 GB a second, 0% of what memory can give.
- The spec''s operations, all told, come to 0% of what the f32 units could do in that time.
- It is close to the floor. What is left lies in the start, the tail and the cache policies.
- It is so short that launches and the latency of the first loads are much of its time.
- `add_kernel` runs 3 blocks of 256 threads, with 16 registers a thread and 0 bytes of shared memory a block. An SM holds 8 of them (64 warps), limited by threads; that makes 0.00 waves.
- The blocks of `add_kernel` do not divide evenly among the SMs, which idle 98% of the time for that.
- On each SM, `add_kernel` runs about 3 warp instructions of PTX, and keeps shared memory busy for 0 cycles.

# What has been tried

Each with its best time after tuning, the oldest first:

- one fused pass: 2.9 us
- one fused pass, no vectors, double precision: 2.5 us

# Your task

Write a new kernel, designed for this op, these dims and this device, that comes as near to the floor as you can.
It need keep nothing of any kernel above. Other requests explore other directions; yours is this:

Build it as a pipeline: a persistent grid with even shares, in which the next tiles are always on their way, by
asynchronous copies or into registers, while this one is worked on.

If your own arithmetic shows that this direction cannot win here, take the nearest one that can.',72858,0.0,'','2026-12-31T10:35:55.422Z');
INSERT INTO "requests" VALUES(3,'unnamed',1,1,'repair',4,2,2.45882917571381121035e+00,'/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "launches": [{"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y - q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
','There is a right kernel already. No GPU is at hand; its time is estimated at 2.5 us, which is 604.53 times the floor of 0.0 us.

# A kernel that was refused

```cuda
/* stoker
{
  "format": 1,
  "written_by": "a model (unnamed)",
  "launches": [{"kernel": "add", "grid": ["cdiv(N, 1024)"], "block": [256], "args": ["a", "b", "out"]}]
}
*/
__global__ void add(const float* a, const float* b, float* out) {
  int i = 4 * (blockIdx.x * blockDim.x + threadIdx.x);
  if (i + 4 <= N) {
    float4 p = *reinterpret_cast<const float4*>(a + i), q = *reinterpret_cast<const float4*>(b + i);
    *reinterpret_cast<float4*>(out + i) = make_float4(p.x + q.x, p.y - q.y, p.z + q.z, p.w + q.w);
  } else {
    for (; i < N; ++i) out[i] = a[i] + b[i];
  }
}
```

The reason is `mismatch`:

```
out[1]: got -1.60639584, expected 0.898314148, allowed error 4.57e-07; 256 of 1027 elements are wrong (input family ''standard'', seed 1000000)
```

# Your task

Find the cause and mend it, keeping the kernel''s idea and its speed. The check stops at the first fault, so read
the rest for others. Restate the kernel''s idea in the `Idea:` line. Answer with the whole corrected file, or with
edits in this form. Each SEARCH part must quote lines that occur exactly once in the file.

```
<<<<<<< SEARCH
the lines as they are
=======
the lines as they should be
>>>>>>> REPLACE
```',71758,0.0,'','2026-12-31T10:35:56.825Z');
INSERT INTO "requests" VALUES(4,'unnamed',1,0,'rewrite',5,NULL,2.45882917571381121035e+00,'/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 1, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack {
  static constexpr int BYTES = LANES * sizeof(Element);
  uint32_t words[(BYTES + 3) / 4];

  __device__ __forceinline__ auto operator[](int lane) const {
    const int byte = lane * sizeof(Element);
    const uint32_t word = words[byte / 4];
    if constexpr (same_type<Element, bf16>) {
      return __uint_as_float(lane % 2 ? word & 0xffff0000u : word << 16);
    } else {
      uint64_t bits = word >> byte % 4 * 8;
      if constexpr (sizeof(Element) == 8) bits |= uint64_t(words[byte / 4 + 1]) << 32;
      Element element;
      memcpy(static_cast<void*>(&element), &bits, sizeof element);
      return element;
    }
  }
};

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) {
  Pack<Element, LANES> pack;
  if constexpr (pack.BYTES == 1) pack.words[0] = *reinterpret_cast<const uint8_t*>(from);
  if constexpr (pack.BYTES == 2) pack.words[0] = *reinterpret_cast<const uint16_t*>(from);
  if constexpr (pack.BYTES == 4) pack.words[0] = *reinterpret_cast<const uint32_t*>(from);
  if constexpr (pack.BYTES == 8) {
    const uint2 pair = *reinterpret_cast<const uint2*>(from);
    pack.words[0] = pair.x;
    pack.words[1] = pair.y;
  }
  if constexpr (pack.BYTES >= 16) {
#pragma unroll
    for (int i = 0; i < pack.BYTES / 16; ++i) {
      const uint4* address = reinterpret_cast<const uint4*>(from) + i;
      uint4 quad;
      if constexpr (POLICY == 0) quad = *address;
      if constexpr (POLICY == 1)
        asm volatile("ld.global.nc.L1::no_allocate.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 2)
        asm volatile("ld.global.cs.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 3)
        asm volatile("ld.global.nc.L1::no_allocate.L2::256B.v4.u32 {%0, %1, %2, %3}, [%4];"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address));
      if constexpr (POLICY == 4) {
        uint64_t policy;
        asm("createpolicy.fractional.L2::evict_last.b64 %0, 1.0;" : "=l"(policy));
        asm volatile("ld.global.nc.L2::cache_hint.v4.u32 {%0, %1, %2, %3}, [%4], %5;"
                     : "=r"(quad.x), "=r"(quad.y), "=r"(quad.z), "=r"(quad.w) : "l"(address), "l"(policy));
      }
      pack.words[4 * i] = quad.x;
      pack.words[4 * i + 1] = quad.y;
      pack.words[4 * i + 2] = quad.z;
      pack.words[4 * i + 3] = quad.w;
    }
  }
  return pack;
}

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
','# The kernel to beat

Its knobs are at the best values found. No GPU is at hand; its time is estimated at 2.5 us, which is 604.53 times the floor of 0.0 us.

```cuda
/* stoker
{
  "format": 1,
  "knobs": {
    "BLOCK": {"value": 256, "choices": [64, 128, 256, 512, 1024]},
    "UNROLL": {"value": 1, "choices": [1, 2, 3, 4, 6]}
  },
  "requires": ["N <= 2000000000"],
  "launches": [
    {
      "kernel": "add_kernel",
      "grid": ["cdiv(N / 1, BLOCK * UNROLL)"],
      "block": ["BLOCK"],
      "args": ["a", "b", "out"]
    }
  ]
}
*/
// add
// From a: f32[N], b: f32[N]
// to out: f32[N].
// Method: one fused pass, no vectors, double precision. The kernels are at the end, after their helpers.

template <class Left, class Right>
constexpr bool same_type = false;
template <class Both>
constexpr bool same_type<Both, Both> = true;

// Neighbouring elements, kept in 32-bit registers as they lie in memory.
template <class Element, int LANES>
struct Pack { ... };

// POLICY: 0 ordinary, 1 past L1, 2 first to leave L2, 3 past L1 with a 256-byte prefetch, 4 last to leave L2.
template <int LANES, int POLICY = 0, class Element>
__device__ __forceinline__ Pack<Element, LANES> load_pack(const Element* from) { ... }

// Each thread takes UNROLL vectors of 1, and loads them all before it computes.
__global__ void __launch_bounds__(BLOCK)
add_kernel(const float* __restrict__ a,
           const float* __restrict__ b,
           float* __restrict__ out) {
  constexpr int VECTORS = N;
  const int first = int(blockIdx.x) * (BLOCK * UNROLL) + int(threadIdx.x);
  Pack<float, 1> a_packs[UNROLL];
  Pack<float, 1> b_packs[UNROLL];
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      a_packs[j] = load_pack<1>(&a[v]);
      b_packs[j] = load_pack<1>(&b[v]);
    }
  }
  #pragma unroll
  for (int j = 0; j < UNROLL; ++j) {
    const int v = first + j * BLOCK;
    if (VECTORS % (BLOCK * UNROLL) == 0 || v < VECTORS) {
      out[v] = float(double(a_packs[j][0]) + double(b_packs[j][0]));
    }
  }
}
```

What is known of it:

- It moves the bytes that the op needs at 5.0 GB a second, 0% of what memory can give.
- The spec''s operations, all told, come to 0% of what the f32 units could do in that time.
- It is close to the floor. What is left lies in the start, the tail and the cache policies.
- It is so short that launches and the latency of the first loads are much of its time.
- `add_kernel` runs 5 blocks of 256 threads, with 10 registers a thread and 0 bytes of shared memory a block. An SM holds 8 of them (64 warps), limited by threads; that makes 0.00 waves.
- The blocks of `add_kernel` do not divide evenly among the SMs, which idle 96% of the time for that.
- On each SM, `add_kernel` runs about 4 warp instructions of PTX, and keeps shared memory busy for 0 cycles.
- The best time in us at each value of BLOCK that was tried: 256: 2.5, 512: 2.5.
- The best time in us at each value of UNROLL that was tried: 1: 2.5, 2: 2.5, 3: 2.5.

# What has been tried

Each with its best time after tuning, the oldest first:

- one fused pass: 2.9 us
- one fused pass, no vectors, double precision: 2.5 us
- sixteen-byte accesses: 2.5 us
- sixteen-byte accesses, with a slip: refused (mismatch)

# Your task

Write a new kernel, designed for this op, these dims and this device, that comes as near to the floor as you can.
It need keep nothing of any kernel above. Other requests explore other directions; yours is this:

Spend the fewest instructions on each element. Restate the mathematics so that work drops out, is shared between
outputs, or moves to packed arithmetic, bit tricks or the tensor cores.

If your own arithmetic shows that this direction cannot win here, take the nearest one that can.',72988,0.0,'','2026-12-31T10:35:56.838Z');
COMMIT;
PRAGMA user_version = 3;

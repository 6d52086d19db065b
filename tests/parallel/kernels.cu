// Device functions `f(x, y, n)`, each with kernels for itself and for both modes. No CUDA header is needed.
#define __device__ __attribute__((device))
#define __global__ __attribute__((global))
#define __shared__ __attribute__((shared))
#define __syncwarp() __nvvm_bar_warp_sync(ALL)

extern "C" {
__device__ void __enzyme_autodiff(void *, ...);
__device__ void __enzyme_fwddiff(void *, ...);
__device__ double __nv_sin(double), __nv_exp(double), __nv_pow(double, double), __nv_atan2(double, double);
__device__ double __nv_rsqrt(double), __nv_normcdf(double), __nv_dmul_rn(double, double);
__device__ void __nv_sincos(double, double *, double *);
__device__ float __nv_fast_expf(float), __nv_tanhf(float), __nv_fast_fdividef(float, float);
}

enum : unsigned { BLOCK = 64, ALL = ~0u };

static __device__ int thread() { return __nvvm_read_ptx_sreg_tid_x(); }
static __device__ int block() { return __nvvm_read_ptx_sreg_ctaid_x(); }
static __device__ int element() { return block() * __nvvm_read_ptx_sreg_ntid_x() + thread(); }

// As clang's own header does it.
#define SHUFFLE(kind, clamp)                                                     \
  static __device__ double shuffle_##kind(double value, int lane, int width = 32) { \
    int words[2];                                                                \
    __builtin_memcpy(words, &value, 8);                                          \
    for (int &word : words) word = __nvvm_shfl_sync_##kind##_i32(ALL, word, lane, (32 - width) << 8 | clamp); \
    __builtin_memcpy(&value, words, 8);                                          \
    return value;                                                                \
  }
SHUFFLE(up, 0) SHUFFLE(down, 31) SHUFFLE(bfly, 31) SHUFFLE(idx, 31)

#define CASE(f)                                                                                          \
  static __device__ void f(const double *x, double *y, int n);                                           \
  extern "C" __global__ void f##_primal(double *x, double *, double *y, double *, int n) { f(x, y, n); } \
  extern "C" __global__ void f##_reverse(double *x, double *dx, double *y, double *dy, int n) {          \
    __enzyme_autodiff((void *)f, x, dx, y, dy, n);                                                       \
  }                                                                                                      \
  extern "C" __global__ void f##_forward(double *x, double *dx, double *y, double *dy, int n) {          \
    __enzyme_fwddiff((void *)f, x, dx, y, dy, n);                                                        \
  }                                                                                                      \
  static __device__ void f(const double *x, double *y, int n)

CASE(maths) {
  int i = element();
  if (i >= n) return;
  double sine, cosine, next = x[(i + 1) % n];
  __nv_sincos(x[i], &sine, &cosine);
  y[i] = __nv_pow(x[i], next) + __nv_atan2(sine, x[0]) * cosine + __nv_dmul_rn(__nv_rsqrt(next), __nv_exp(x[i]));
  y[i] += __nv_normcdf(next);
}

CASE(single_precision) {
  int i = element();
  float value = x[i % n];
  value = __nv_fast_fdividef(__nv_fast_expf(value), 2 + __nvvm_shfl_sync_down_f32(ALL, value, 1, 31));
  if (i < n) y[i] = __nv_tanhf(value) + __nvvm_ex2_approx_f(value) * __nvvm_rcp_rn_f(1 + value);
}

CASE(tiles) {
  __shared__ double tile[BLOCK];
  int i = element(), t = thread();
  tile[t] = i < n ? __nvvm_ldg_d(x + i) : 0;
  __syncthreads();
  for (int half = BLOCK / 2; half > 0; half /= 2) {
    if (t < half) tile[t] = __nv_sin(tile[t] + 0.5 * tile[t + half] * tile[t]);
    __syncthreads();
  }
  if (i < n) y[i] = tile[0] * x[i] + tile[BLOCK - 1 - t];
}

// Not inlined, since it calls itself.
static __device__ void blend(double *tile, int distance) {
  if (distance > 1) blend(tile, distance / 2);
  double other = tile[thread() ^ distance];
  __syncthreads();
  tile[thread()] *= 1 + 0.1 * other;
  __syncthreads();
}

CASE(calls) {
  __shared__ double tile[BLOCK];
  tile[thread()] = x[element() % n];
  __syncthreads();
  blend(tile, n / 3 - 1);
  if (element() < n) y[element()] = tile[thread()];
}

// Threads past the end leave before the barrier.
CASE(early_exit) {
  __shared__ double tile[BLOCK];
  int i = element(), t = thread();
  if (i >= n) return;
  tile[t] = x[i] * x[i];
  __syncthreads();
  y[i] = tile[t] * tile[t / 2];
}

CASE(scatter) {
  for (int i = element(); i < n; i += BLOCK) __nvvm_atom_add_gen_d(y + i % 5, x[i] * x[i * 7 % n]);
}

CASE(warps) {
  int i = element(), lane = thread() % 32;
  double own = i < n ? x[i] : 0, sum = own * own, scan = own;
  for (int distance = 16; distance > 0; distance /= 2) sum += shuffle_down(sum, distance);
  for (int distance = 1; distance < n / 12; distance *= 2) scan += 0.5 * shuffle_up(scan, distance, 16);
  double mixed = shuffle_bfly(scan, 5) * shuffle_idx(own, lane * lane) + shuffle_down(own, lane % 3);
  double total = shuffle_idx(sum, 0);
  if (i < n) y[i] = mixed + 0.01 * total * own;
}

static __device__ void neighbours(const double *x, double *y) { *y = __nv_sin(*x * shuffle_down(*x, 1)); }

// A derivative of this is a second derivative. The inner shadows are local.
CASE(nested) {
  double own = x[element() % n], slope = 0, result, seed = 1;
  __enzyme_autodiff((void *)neighbours, &own, &slope, &result, &seed);
  if (element() < n) y[element()] = slope;
}

// Optimised, its double is an integer from the end of the loop to the store.
CASE(only_moved) {
  double product = 1;
  for (int k = 0; k < thread() % 3 * n / 50; k++) product *= x[element() % n] + k;
  product = shuffle_bfly(product, 1);
  if (element() < n) y[element()] = product;
}

CASE(short_loop) {
  int i = element();
  double state = x[i % n];
  for (int step = 0; step < 6; step++) state = state * (1 - 0.1 * state);
  if (i < n) y[i] = state;
}

// Its tape outgrows local memory.
CASE(long_loop) {
  int i = element();
  double state[2] = {x[i % n], 0};
  for (int step = 0; step < 12 * n; step++) state[step % 2] += 0.002 * __nv_sin(state[1 - step % 2] * x[0]);
  if (i < n) y[i] = state[0] * state[1];
}

// Stands in for a GPU: one host thread for each thread of a block, and one block after another.
// The functions are the intrinsics of that name, as the PTX manual describes their instructions.
#define _GNU_SOURCE
#include <math.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>

enum { MOST_THREADS = 128, WARP = 32 };

// Threads that have exited count as having arrived.
typedef struct {
  pthread_cond_t released;
  int alive, waiting, round;
  uint32_t brought[MOST_THREADS], seen[MOST_THREADS];
} Meeting;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static Meeting whole_block, warps[MOST_THREADS / WARP];
static int block, threads;
static _Thread_local int thread;
static _Thread_local char *stack_top;

static void release_if_complete(Meeting *meeting) {
  if (meeting->waiting < meeting->alive) return;
  memcpy(meeting->seen, meeting->brought, sizeof meeting->seen);
  memset(meeting->brought, 0, sizeof meeting->brought);
  meeting->waiting = 0, meeting->round++;
  pthread_cond_broadcast(&meeting->released);
}

// What each thread brought. It stays until the next meeting, which needs this thread too.
static const uint32_t *meet(Meeting *meeting, uint32_t word) {
  pthread_mutex_lock(&lock);
  int round = meeting->round;
  meeting->brought[thread] = word, meeting->waiting++;
  release_if_complete(meeting);
  while (meeting->round == round) pthread_cond_wait(&meeting->released, &lock);
  pthread_mutex_unlock(&lock);
  return meeting->seen;
}

static const uint32_t *meet_warp(uint32_t word) {
  return meet(&warps[thread / WARP], word) + thread / WARP * WARP;
}

int nvvm_read_ptx_sreg_tid_x(void) { return thread; }
int nvvm_read_ptx_sreg_tid_y(void) { return 0; }
int nvvm_read_ptx_sreg_tid_z(void) { return 0; }
int nvvm_read_ptx_sreg_ntid_x(void) { return threads; }
int nvvm_read_ptx_sreg_ntid_y(void) { return 1; }
int nvvm_read_ptx_sreg_ntid_z(void) { return 1; }
int nvvm_read_ptx_sreg_ctaid_x(void) { return block; }
int nvvm_read_ptx_sreg_laneid(void) { return thread % WARP; }
bool nvvm_isspacep_local(char *place) { return place < stack_top && place > (char *)__builtin_frame_address(0); }

void nvvm_barrier_cta_sync_aligned_all(int number) { meet(&whole_block, 0); }

int nvvm_barrier_cta_red_popc_aligned_all(int number, bool vote) {
  const uint32_t *votes = meet(&whole_block, vote);
  int count = 0;
  for (int each = 0; each < threads; each++) count += votes[each];
  return count;
}

uint32_t nvvm_vote_ballot_sync(int mask, bool vote) {
  const uint32_t *votes = meet_warp(vote);
  uint32_t ballot = 0;
  for (int lane = 0; lane < WARP; lane++) ballot |= votes[lane] << lane;
  return ballot;
}

bool nvvm_vote_all_sync(int mask, bool vote) { return !nvvm_vote_ballot_sync(mask, !vote); }

#define SHUFFLE(kind, source, in_range)                                            \
  uint32_t nvvm_shfl_sync_##kind##_i32(int mask, uint32_t word, int b, int c) {    \
    int lane = thread % WARP, segment = c >> 8 & 31, lowest = lane & segment;      \
    int limit = lowest | (c & 31 & ~segment), j = (b &= 31, source);               \
    return meet_warp(word)[in_range ? j : lane];                                   \
  }                                                                                \
  float nvvm_shfl_sync_##kind##_f32(int mask, float value, int b, int c) {         \
    union { float value; uint32_t word; } bits = {value};                          \
    return bits.word = nvvm_shfl_sync_##kind##_i32(mask, bits.word, b, c), bits.value; \
  }
SHUFFLE(up, lane - b, j >= limit)
SHUFFLE(down, lane + b, j <= limit)
SHUFFLE(bfly, lane ^ b, j <= limit)
SHUFFLE(idx, lowest | (b & ~segment), j <= limit)

double nvvm_mul_rn_d(double x, double y) { return x * y; }
float nvvm_div_approx_f(float x, float y) { return x / y; }
float nvvm_rcp_rn_f(float x) { return 1 / x; }
float nvvm_ex2_approx_f32(float x) { return exp2f(x); }

// libdevice.
#define LIKE_LIBM(type, name) type __nv_##name(type x) { return name(x); }
LIKE_LIBM(double, sin) LIKE_LIBM(double, cos) LIKE_LIBM(double, exp) LIKE_LIBM(double, log)
LIKE_LIBM(double, erfc) LIKE_LIBM(float, tanhf) LIKE_LIBM(float, coshf) LIKE_LIBM(float, logf)
double __nv_pow(double x, double y) { return pow(x, y); }
double __nv_atan2(double y, double x) { return atan2(y, x); }
double __nv_rsqrt(double x) { return 1 / sqrt(x); }
double __nv_normcdf(double x) { return (1 + erf(x / sqrt(2))) / 2; }
double __nv_dmul_rn(double x, double y) { return x * y; }
void __nv_sincos(double x, double *sine, double *cosine) { sincos(x, sine, cosine); }
float __nv_fast_expf(float x) { return expf(x); }
float __nv_fast_fdividef(float x, float y) { return x / y; }

typedef void Kernel(double *, double *, double *, double *, int);
static struct { Kernel *kernel; double *x, *dx, *y, *dy; int n; } call;

static void *run(void *number) {
  thread = (intptr_t)number, stack_top = __builtin_frame_address(0);
  call.kernel(call.x, call.dx, call.y, call.dy, call.n);
  pthread_mutex_lock(&lock);
  whole_block.alive--, warps[thread / WARP].alive--;
  if (whole_block.waiting) release_if_complete(&whole_block);
  if (warps[thread / WARP].waiting) release_if_complete(&warps[thread / WARP]);
  pthread_mutex_unlock(&lock);
  return NULL;
}

extern char __start_shared[], __stop_shared[];

void launch(Kernel *kernel, int blocks, int size, double *x, double *dx, double *y, double *dy, int n) {
  call.kernel = kernel, call.x = x, call.dx = dx, call.y = y, call.dy = dy, call.n = n;
  for (block = 0, threads = size; block < blocks; block++) {
    pthread_t team[MOST_THREADS];
    memset(__start_shared, 0x41, __stop_shared - __start_shared);  // A block finds leftovers there.
    whole_block.alive = threads;
    for (int warp = 0; warp < threads / WARP; warp++) warps[warp].alive = WARP;
    for (intptr_t each = 0; each < threads; each++) pthread_create(&team[each], NULL, run, (void *)each);
    for (int each = 0; each < threads; each++) pthread_join(team[each], NULL);
  }
}

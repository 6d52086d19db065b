// The main() of a random program: it runs `tested` in each mode that a CHECK_ macro asks for, and
// compares derivatives, result and final memory with the oracle's tables.
//
// The inputs are y, x and s, in one array. The outputs are the result and y.

typedef struct { double value, derivative; } Pair;

extern int enzyme_const, enzyme_out, enzyme_dup, enzyme_primal_return, enzyme_width;

static double in[INPUTS], scratch[LENGTH];
static const char *mode;
static int failed;

#define PRIMAL_ARGUMENTS in, in + LENGTH, constants, scratch, in[INPUTS - 1], opaque(LENGTH)
#define CONSTANT_MEMORY enzyme_const, constants, enzyme_const, scratch
#define MEMORY(d) enzyme_dup, in, d, enzyme_dup, in + LENGTH, d + LENGTH, CONSTANT_MEMORY
#define FORWARD_ARGUMENTS(d) MEMORY(d), enzyme_dup, in[INPUTS - 1], d[INPUTS - 1], opaque(LENGTH)
#define REVERSE_ARGUMENTS(d) MEMORY(d), enzyme_out, in[INPUTS - 1], opaque(LENGTH)

static void start(const char *name) {
  mode = name;
  memcpy(in, point, sizeof in);
  memcpy(scratch, constants, sizeof scratch);
  memcpy(table, constants, sizeof table);
  level = 0.7, ticks = 1;
}

static void expect_within(double tolerance, const char *what, int index, double got, double want) {
  if (fabs(got - want) <= tolerance * (1 + fabs(want))) return;
  printf("%s: %s %d: got %.12g, want %.12g\n", mode, what, index, got, want);
  failed = 1;
}

static void expect(const char *what, int index, double got, double want) {
  expect_within(TOLERANCE, what, index, got, want);
}

static void expect_final_memory(void) {
  for (int i = 0; i < LENGTH; i++) {
    expect("primal y", i, in[i], final_values[1 + i]);
    expect("primal x", i, in[LENGTH + i], point[LENGTH + i]);
    expect("primal scratch", i, scratch[i], final_values[OUTPUTS + i]);
    expect("primal table", i, table[i], final_values[OUTPUTS + LENGTH + i]);
  }
  expect("primal level", 0, level, final_values[FINAL_VALUES - 2]);
  expect("primal ticks", 0, ticks, final_values[FINAL_VALUES - 1]);
}

static void expect_primal(double result) {
  expect("primal result", 0, result, final_values[0]);
  expect_final_memory();
}

// Each lane of vector mode gets seeds of its own.
static inline double tangent_seed(int lane, int input) { return direction[(input + lane) % INPUTS]; }
static inline double adjoint_seed(int lane, int output) { return output ? weights[output] + lane : 1; }

static inline void seed_tangents(int lane, double *d) {
  for (int i = 0; i < INPUTS; i++) d[i] = tangent_seed(lane, i);
}

static inline void expect_tangents(int lane, double of_result, const double *d) {
  for (int output = 0; output < OUTPUTS; output++) {
    double want = 0;
    for (int i = 0; i < INPUTS; i++) want += jacobian[output][i] * tangent_seed(lane, i);
    expect("tangent of output", output, output ? d[output - 1] : of_result, want);
  }
  for (int i = LENGTH; i < INPUTS; i++) expect("tangent of input", i, d[i], tangent_seed(lane, i));
}

// The shadow of x starts from this, to show that the gradient is added to it.
#define EARLIER_GRADIENT 0.25

static inline void seed_adjoints(int lane, double *d) {
  for (int i = 0; i < INPUTS; i++) d[i] = i < LENGTH ? adjoint_seed(lane, 1 + i) : EARLIER_GRADIENT;
}

static inline void expect_adjoints(int lane, double of_s, const double *d) {
  for (int i = 0; i < INPUTS; i++) {
    double want = 0, got = i < LENGTH ? d[i] : i < INPUTS - 1 ? d[i] - EARLIER_GRADIENT : of_s;
    for (int output = 0; output < OUTPUTS; output++) want += adjoint_seed(lane, output) * jacobian[output][i];
    expect("adjoint of input", i, got, want);
  }
}

#ifdef CHECK_FORWARD
Pair __enzyme_fwddiff_pair(void *, ...);

static void check_forward(void) {
  double d[INPUTS];
  start("forward");
  seed_tangents(0, d);
  Pair result = __enzyme_fwddiff_pair((void *)tested, enzyme_primal_return, FORWARD_ARGUMENTS(d));
  expect_primal(result.value);
  expect_tangents(0, result.derivative, d);
}
#endif

#ifdef CHECK_REVERSE
Pair __enzyme_autodiff_pair(void *, ...);
double __enzyme_autodiff(void *, ...);

// Without the primal result, a differentiator may drop work, so some programs ask for it and some do not.
static void check_reverse(void) {
  double d[INPUTS];
  start("reverse");
  seed_adjoints(0, d);
#ifdef CHECK_RESULT
  Pair result = __enzyme_autodiff_pair((void *)tested, enzyme_primal_return, REVERSE_ARGUMENTS(d));
  expect_primal(result.value);
  expect_adjoints(0, result.derivative, d);
#else
  double of_s = __enzyme_autodiff((void *)tested, REVERSE_ARGUMENTS(d));
  expect_final_memory();
  expect_adjoints(0, of_s, d);
#endif
}
#endif

#ifdef CHECK_WIDTH
typedef struct { double lane[3]; } Lanes;
Lanes __enzyme_fwddiff_lanes(void *, ...);
Lanes __enzyme_autodiff_lanes(void *, ...);

#define WIDE_MEMORY(d) \
  enzyme_dup, in, d[0], d[1], d[2], enzyme_dup, in + LENGTH, d[0] + LENGTH, d[1] + LENGTH, d[2] + LENGTH

static void check_width(void) {
  enum { S = INPUTS - 1 };
  double d[3][INPUTS];
  start("forward, width 3");
  for (int lane = 0; lane < 3; lane++) seed_tangents(lane, d[lane]);
  Lanes result = __enzyme_fwddiff_lanes((void *)tested, enzyme_width, 3, WIDE_MEMORY(d), CONSTANT_MEMORY,
                                        enzyme_dup, in[S], d[0][S], d[1][S], d[2][S], opaque(LENGTH));
  expect_final_memory();
  for (int lane = 0; lane < 3; lane++) expect_tangents(lane, result.lane[lane], d[lane]);

  start("reverse, width 3");
  for (int lane = 0; lane < 3; lane++) seed_adjoints(lane, d[lane]);
  Lanes of_s = __enzyme_autodiff_lanes((void *)tested, enzyme_width, 3, WIDE_MEMORY(d), CONSTANT_MEMORY,
                                       enzyme_out, in[S], opaque(LENGTH));
  expect_final_memory();
  for (int lane = 0; lane < 3; lane++) expect_adjoints(lane, of_s.lane[lane], d[lane]);
}
#endif

#ifdef CHECK_SPLIT
typedef struct { void *tape; double value; } Augmented;
Augmented __enzyme_augmentfwd(void *, ...);
double __enzyme_reverse(void *, ...);

static void check_split(void) {
  double d[INPUTS] = {0};
  start("split");
  Augmented first = __enzyme_augmentfwd((void *)tested, REVERSE_ARGUMENTS(d));
  expect_primal(first.value);
  for (int i = 0; i < 2 * LENGTH; i++) in[i] = NAN;  // argument memory may change between the halves
  seed_adjoints(0, d);
  expect_adjoints(0, __enzyme_reverse((void *)tested, REVERSE_ARGUMENTS(d), 1.0, first.tape), d);
}
#endif

#ifdef CHECK_CHECKPOINTED
extern int enzyme_checkpoint;
double __enzyme_autodiff(void *, ...);

// With no budget, each iteration of each outer loop but its first and last is replayed.
static void check_checkpointed(void) {
  double d[INPUTS];
  start("checkpointed");
  seed_adjoints(0, d);
  double of_s = __enzyme_autodiff((void *)tested, enzyme_checkpoint, 0, REVERSE_ARGUMENTS(d));
  expect_final_memory();
  expect_adjoints(0, of_s, d);
}
#endif

#ifdef CHECK_SECOND_ORDER
double __enzyme_autodiff(void *, ...);
double __enzyme_fwddiff(void *, ...);

static double gradient(double *y, const double *x, const double *c, double *work, double s, int n,
                       double *d) {
  return __enzyme_autodiff((void *)tested, enzyme_dup, y, d, enzyme_dup, x, d + LENGTH, enzyme_const, c,
                           enzyme_const, work, enzyme_out, s, enzyme_const, n);
}

static void check_second_order(void) {
  double tangent[INPUTS], d[INPUTS], dd[INPUTS] = {0};
  start("forward over reverse");
  seed_tangents(0, tangent);
  seed_adjoints(0, d);
  dd[INPUTS - 1] = __enzyme_fwddiff((void *)gradient, FORWARD_ARGUMENTS(tangent), enzyme_dup, d, dd);
  expect_final_memory();
  for (int i = 0; i < INPUTS; i++) expect_within(10 * TOLERANCE, "curvature", i, dd[i], curvature[i]);
}
#endif

#ifdef CHECK_DIFFERENCES
// Tests the oracle and not the differentiator. Single precision is too coarse for this.
static void check_differences(void) {
  const double h = 1e-6;
  for (int i = 0; i < INPUTS && TOLERANCE < h; i++) {
    double slope[OUTPUTS] = {0};
    for (int sign = -1; sign <= 1; sign += 2) {
      start("differences");
      in[i] += sign * h;
      slope[0] += sign * tested(PRIMAL_ARGUMENTS) / (2 * h);
      for (int j = 0; j < LENGTH; j++) slope[1 + j] += sign * in[j] / (2 * h);
    }
    for (int j = 0; j < OUTPUTS; j++) expect_within(1e-5, "slope along input", i, slope[j], jacobian[j][i]);
  }
}
#endif

int main(void) {
  start("plain call");
  expect_primal(tested(PRIMAL_ARGUMENTS));
#ifdef CHECK_FORWARD
  check_forward();
#endif
#ifdef CHECK_REVERSE
  check_reverse();
#endif
#ifdef CHECK_WIDTH
  check_width();
#endif
#ifdef CHECK_SPLIT
  check_split();
#endif
#ifdef CHECK_CHECKPOINTED
  check_checkpointed();
#endif
#ifdef CHECK_SECOND_ORDER
  check_second_order();
#endif
#ifdef CHECK_DIFFERENCES
  check_differences();
#endif
  return failed;
}

// Checks each routine of BLAS and LAPACK against central differences, in both modes, over random sizes,
// options, strides and choices of active arguments. Define PRECISION as s, d, c or z, and either CBLAS
// or the SUFFIX of the Fortran names; COMPLEX, SINGLE and INTEGER go with them.
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#ifdef SINGLE
typedef float real;
static const double step = 4e-3, tolerance = 5e-3;
#else
typedef double real;
static const double step = 1e-5, tolerance = 1e-7;
#endif
#ifndef INTEGER
#define INTEGER int
#endif
#ifdef COMPLEX
typedef struct { real re, im; } number;
#else
typedef real number;
#endif

#define PASTE_(a, b, c, d) a##b##c##d
#define PASTE(a, b, c, d) PASTE_(a, b, c, d)
#ifdef CBLAS
#include <cblas.h>
#include <lapacke.h>
#define BLAS(name) PASTE(cblas_, PRECISION, name, )
#define LAYOUT (o->row_major ? CblasRowMajor : CblasColMajor)
#define MATRIX(name, ...) BLAS(name)(LAYOUT, __VA_ARGS__)
#define LAPACK(name, ...) PASTE(LAPACKE_, PRECISION, name, )(LAYOUT, __VA_ARGS__)
#define INFO
#define WORK
#define INTEGER_WORK
#define INT(value) (o->value)
#define OPTION(value, letters, first) ((first) + o->value)
#define LETTER(value, letters) letters[o->value]
#else
#define BLAS(name) PASTE(, PRECISION, name, SUFFIX)
#define MATRIX(name, ...) BLAS(name)(__VA_ARGS__)
#define LAPACK MATRIX
#define INFO , &(INTEGER){0}
#define WORK , work, &(INTEGER){sizeof work / sizeof *work}
#define INTEGER_WORK , (INTEGER[40]){0}, &(INTEGER){40}
#define INT(value) (&o->value)
#define OPTION(value, letters, first) &letters[o->value]
#define LETTER(value, letters) &letters[o->value]
void BLAS(scal)(), BLAS(axpy)(), BLAS(copy)(), BLAS(swap)(), BLAS(gemv)(), BLAS(gemm)(), BLAS(geru)(),
    BLAS(gerc)(), BLAS(symv)(), BLAS(spmv)(), BLAS(trmv)(), BLAS(trsv)(), BLAS(ger)(), BLAS(symm)(),
    BLAS(syrk)(), BLAS(syr2k)(), BLAS(trmm)(), BLAS(trsm)(), BLAS(lacpy)(), BLAS(potrf)(), BLAS(potrs)(),
    BLAS(posv)(), BLAS(getrf)(), BLAS(getrs)(), BLAS(gesv)(), BLAS(trtrs)(),
    BLAS(axpby)(), BLAS(rot)(), BLAS(syr)(), BLAS(syr2)(), BLAS(laset)(), BLAS(getri)(), BLAS(potri)(),
    BLAS(syev)(), BLAS(syevd)(), csscal_();
real scnrm2_();
number BLAS(dot)(), BLAS(nrm2)(), BLAS(asum)(), BLAS(dotu)(), BLAS(dotc)();
#endif
#if defined CBLAS && !defined COMPLEX
#define ALPHA s[0]
#define BETA s[1]
#else
#define ALPHA &s[0]
#define BETA &s[1]
#endif
#define TRANS(value) OPTION(value, "Ntc", 111)
#define UPLO OPTION(lower, "uL", 121)
#define DIAG OPTION(unit, "Nu", 131)
#define SIDE OPTION(right, "lR", 141)
#define A a, INT(lda)
#define B b, INT(ldb)
#define C c, INT(ldc)
#define X b, INT(incx)
#define Y c, INT(incy)

#define OF_ALL(_) _(SCAL) _(AXPY) _(COPY) _(SWAP) _(GEMV) _(GEMM)
#ifdef COMPLEX
#define ROUTINES(_) OF_ALL(_) _(DOTU) _(DOTC) _(GERU) _(GERC) _(NRM2) _(REAL_SCAL)
#else
#define ROUTINES(_)                                                                                    \
  OF_ALL(_) _(DOT) _(NRM2) _(ASUM) _(SYMV) _(SPMV) _(TRMV) _(TRSV) _(GER) _(SYMM) _(SYRK) _(SYR2K)     \
  _(TRMM) _(TRSM) _(LACPY) _(POTRF) _(POTRS) _(POSV) _(GETRF) _(GETRS) _(GESV) _(TRTRS)     \
  _(AXPBY) _(ROT) _(SYR) _(SYR2) _(LASET) _(GETRI) _(POTRI) _(SYEV) _(SYEVD)
#endif
#define ITEM(name) name,
#define TEXT(name) #name,
enum { ROUTINES(ITEM) COUNT };
static const char *const names[] = {ROUTINES(TEXT)};

enum { LONGEST = 5, NUMBERS = 48, REALS = NUMBERS * sizeof(number) / sizeof(real), TRIALS = 400 };

typedef struct {
  INTEGER m, n, k, lda, ldb, ldc, incx, incy, pivots[LONGEST];
  int routine, row_major, transa, transb, lower, unit, right, part;
} Options;

static void call(number *a, number *b, number *c, number *s, const Options *o) {
  INTEGER pivots[LONGEST];
  number work[100];
  switch (o->routine) {
  case SCAL: BLAS(scal)(INT(n), ALPHA, Y); break;
  case AXPY: BLAS(axpy)(INT(n), ALPHA, X, Y); break;
  case COPY: BLAS(copy)(INT(n), X, Y); break;
  case SWAP: BLAS(swap)(INT(n), X, Y); break;
  case GEMV: MATRIX(gemv, TRANS(transa), INT(m), INT(n), ALPHA, A, X, BETA, Y); break;
  case GEMM: MATRIX(gemm, TRANS(transa), TRANS(transb), INT(m), INT(n), INT(k), ALPHA, A, B, BETA, C); break;
#ifdef COMPLEX
#ifdef CBLAS
  case DOTU: BLAS(dotu_sub)(INT(n), X, Y, &s[2]); break;
  case DOTC: BLAS(dotc_sub)(INT(n), X, Y, &s[2]); break;
  case NRM2: s[2].re = cblas_dznrm2(INT(n), X); break;
  case REAL_SCAL: cblas_zdscal(INT(n), s->re, Y); break;
#else
  case NRM2: s[2].re = scnrm2_(INT(n), X); break;
  case REAL_SCAL: csscal_(INT(n), s, Y); break;
  case DOTU: s[2] = BLAS(dotu)(INT(n), X, Y); break;
  case DOTC: s[2] = BLAS(dotc)(INT(n), X, Y); break;
#endif
  case GERU: MATRIX(geru, INT(m), INT(n), ALPHA, X, Y, A); break;
  case GERC: MATRIX(gerc, INT(m), INT(n), ALPHA, X, Y, A); break;
#else
  case DOT: s[2] = BLAS(dot)(INT(n), X, Y); break;
  case NRM2: s[2] = BLAS(nrm2)(INT(n), X); break;
  case ASUM: s[2] = BLAS(asum)(INT(n), X); break;
  case SYMV: MATRIX(symv, UPLO, INT(n), ALPHA, A, X, BETA, Y); break;
  case SPMV: MATRIX(spmv, UPLO, INT(n), ALPHA, a, X, BETA, Y); break;
  case TRMV: MATRIX(trmv, UPLO, TRANS(transa), DIAG, INT(n), A, Y); break;
  case TRSV: MATRIX(trsv, UPLO, TRANS(transa), DIAG, INT(n), A, Y); break;
  case GER: MATRIX(ger, INT(m), INT(n), ALPHA, X, Y, A); break;
  case SYMM: MATRIX(symm, SIDE, UPLO, INT(m), INT(n), ALPHA, A, B, BETA, C); break;
  case SYRK: MATRIX(syrk, UPLO, TRANS(transa), INT(n), INT(k), ALPHA, A, BETA, C); break;
  case SYR2K: MATRIX(syr2k, UPLO, TRANS(transa), INT(n), INT(k), ALPHA, A, B, BETA, C); break;
  case TRMM: MATRIX(trmm, SIDE, UPLO, TRANS(transa), DIAG, INT(m), INT(n), ALPHA, A, C); break;
  case TRSM: MATRIX(trsm, SIDE, UPLO, TRANS(transa), DIAG, INT(m), INT(n), ALPHA, A, C); break;
  case LACPY: LAPACK(lacpy, LETTER(part, "ULA"), INT(m), INT(n), A, C); break;
  case POTRF: LAPACK(potrf, LETTER(lower, "UL"), INT(n), A INFO); break;
  case POTRS: LAPACK(potrs, LETTER(lower, "UL"), INT(n), INT(k), A, C INFO); break;
  case POSV: LAPACK(posv, LETTER(lower, "UL"), INT(n), INT(k), A, C INFO); break;
  case GETRF: LAPACK(getrf, INT(m), INT(n), A, pivots INFO); break;
  case GETRS: LAPACK(getrs, LETTER(transa, "NTC"), INT(n), INT(k), A, o->pivots, C INFO); break;
  case GESV: LAPACK(gesv, INT(n), INT(k), A, pivots, C INFO); break;
  case AXPBY: BLAS(axpby)(INT(n), ALPHA, X, BETA, Y); break;
  case ROT: BLAS(rot)(INT(n), X, Y, ALPHA, BETA); break;
  case SYR: MATRIX(syr, UPLO, INT(n), ALPHA, X, A); break;
  case SYR2: MATRIX(syr2, UPLO, INT(n), ALPHA, X, Y, A); break;
  case LASET: LAPACK(laset, LETTER(part, "ULA"), INT(m), INT(n), ALPHA, BETA, A); break;
  case GETRI: LAPACK(getri, INT(n), A, o->pivots WORK INFO); break;
  case POTRI: LAPACK(potri, LETTER(lower, "UL"), INT(n), A INFO); break;
  case SYEV: LAPACK(syev, LETTER(unit, "NV"), LETTER(lower, "UL"), INT(n), A, b WORK INFO); goto tidy;
  case SYEVD: LAPACK(syevd, LETTER(unit, "nv"), LETTER(lower, "UL"), INT(n), A, b WORK INTEGER_WORK INFO);
  tidy:  // The signs of eigenvectors are arbitrary, and so is what stands in their place.
    for (int i = 0; i < NUMBERS; i++) a[i] = o->unit ? a[i] * a[i] : 0;
    break;
  case TRTRS:
    LAPACK(trtrs, LETTER(lower, "UL"), LETTER(transa, "NTC"), LETTER(unit, "NU"), INT(n), INT(k), A, C INFO);
#endif
  }
}

// Everything that the routine read or wrote is overwritten afterwards.
static void apply(real *a, real *b, real *c, real *s, const Options *o) {
  call((number *)a, (number *)b, (number *)c, (number *)s, o);
  for (int i = 0; i < REALS; i++) {
    real sum = a[i] + b[i] + c[i] + s[i];
    a[i] = 2 * a[i] + sum, b[i] = sum - b[i] / 2, c[i] = 3 * c[i] + sum;
  }
}

typedef struct { real of[4][REALS]; } Arrays;
extern int enzyme_const, enzyme_dup, enzyme_runtime_activity;
void __enzyme_autodiff(void *, ...), __enzyme_fwddiff(void *, ...);

// An array is made constant by being its own shadow.
#define PAIR(n) enzyme_dup, x.of[n], active >> n & 1 ? d.of[n] : x.of[n]
#define DIFFERENTIATE(entry)                                                                           \
  entry((void *)apply, enzyme_runtime_activity, PAIR(0), PAIR(1), PAIR(2), PAIR(3), enzyme_const, o)
#define EACH for (int n = 0; n < 4; n++) for (int i = 0; i < REALS; i++)

static int below(int bound) { return lrand48() % bound; }

static Arrays random_arrays(int which) {
  Arrays x;
  EACH x.of[n][i] = which >> n & 1 ? (0.1 + 0.9 * drand48()) * (below(2) ? 1 : -1) : 0;
  return x;
}

static Arrays at(Arrays x, const Arrays *direction, double distance, const Options *o) {
  EACH x.of[n][i] += distance * direction->of[n][i];
  apply(x.of[0], x.of[1], x.of[2], x.of[3], o);
  return x;
}

static int differs(double got, double want, double scale) { return !(fabs(got - want) <= tolerance * scale); }

static const char *check(const Options *o, const Arrays *start, int active) {
  Arrays direction = random_arrays(active), seed = random_arrays(active), x = *start, d = direction;
  Arrays up = at(x, &direction, step, o), down = at(x, &direction, -step, o), plain = at(x, &direction, 0, o);
  double want = 0, got = 0, scale = 1;
  DIFFERENTIATE(__enzyme_fwddiff);
  EACH {
    double slope = (up.of[n][i] - down.of[n][i]) / (2 * step);
    if (differs(x.of[n][i], plain.of[n][i], 1)) return "forward primal";
    if (active >> n & 1 && differs(d.of[n][i], slope, 4 + fabs(slope))) return "tangent";
    want += seed.of[n][i] * slope, scale = fmax(scale, fabs(slope));
  }
  x = *start, d = seed;
  DIFFERENTIATE(__enzyme_autodiff);
  EACH {
    if (differs(x.of[n][i], plain.of[n][i], 1)) return "reverse primal";
    got += d.of[n][i] * direction.of[n][i];
  }
  return differs(got, want, 4 * scale) ? "adjoint" : NULL;
}

static int increment(int may_be_zero) {
  int choices[] = {1, 1, 2, 3, -1, -2, 0};
  return choices[below(6 + may_be_zero)];
}

static Options random_options(int routine) {
  int level_one = routine == AXPY || routine == COPY || !strncmp(names[routine], "DOT", 3);
  Options o = {below(LONGEST + 1),  below(LONGEST + 1),  below(LONGEST + 1),   LONGEST + below(3),
               LONGEST + below(3),  LONGEST + below(3),  increment(level_one), increment(level_one)};
  o.routine = routine, o.row_major = below(2), o.transa = below(3), o.transb = below(3);
  o.lower = below(2), o.unit = below(2), o.right = below(2), o.part = below(3);
  if (o.row_major) o.part = 2;  // LAPACKE would fill the other triangle with what its buffer held.
  if (!strcmp(names[routine], "GESV") && !o.k) o.k = 1;
  if (!strcmp(names[routine], "GETRI") && !o.n) o.n = 1;  // LAPACKE would ask for too little workspace.
  for (int i = 0; i < o.n; i++) o.pivots[i] = 1 + i + below(o.n - i);
  return o;
}

// A heavy diagonal keeps solves well conditioned. Where it is shifted, an LU has to pivot.
static Arrays random_start(const Options *o) {
  Arrays x = random_arrays(15);
#ifndef COMPLEX
  int order = o->routine == GETRF && o->m < o->n ? o->m : o->n, pivots = o->routine == GETRF || o->routine == GESV;
  for (int i = 0; i < (pivots ? order : LONGEST); i++) x.of[0][i * o->lda + (pivots ? (i + 1) % order : i)] = 7;
  for (int i = 0; o->routine >= SYEV && i < LONGEST; i++) x.of[0][i * (o->lda + 1)] = 3 * i - 6;
#endif
  for (int i = 0; i < 2; i++)
    if (!below(4)) memset((number *)x.of[3] + i, 0, sizeof(number)), x.of[3][i * REALS / NUMBERS] = below(2);
  return x;
}

int main(void) {
  int failures = 0;
  for (int routine = 0; routine < COUNT; routine++)
    for (int trial = 0; trial < TRIALS; trial++) {
      Options o = random_options(routine);
      Arrays start = random_start(&o);
      int active = below(2) ? 15 : 1 + below(15);
      const char *wrong = check(&o, &start, active);
      if (!wrong) continue;
      printf("%s, trial %d: wrong %s; m=%d n=%d k=%d incx=%d incy=%d row_major=%d trans=%d,%d active=%d\n",
             names[routine], trial, wrong, (int)o.m, (int)o.n, (int)o.k, (int)o.incx, (int)o.incy, o.row_major,
             o.transa, o.transb, active);
      failures++;
      break;
    }
  return failures;
}

// Phase retrieval: the misfit of a signal's power spectrum, by a recursive fast Fourier transform.
#include <math.h>
#include <stdlib.h>

#include "bench.h"

typedef struct { double re, im; } Complex;

static void transform(int n, int stride, const double *signal, const Complex *twiddle, Complex *out) {
  if (n == 1) {
    out[0] = (Complex){signal[0], 0};
    return;
  }
  transform(n / 2, 2 * stride, signal, twiddle, out);
  transform(n / 2, 2 * stride, signal + stride, twiddle, out + n / 2);
  for (int k = 0; k < n / 2; k++) {
    Complex w = twiddle[k * stride], even = out[k], odd = out[k + n / 2];
    Complex turned = {w.re * odd.re - w.im * odd.im, w.re * odd.im + w.im * odd.re};
    out[k] = (Complex){even.re + turned.re, even.im + turned.im};
    out[k + n / 2] = (Complex){even.re - turned.re, even.im - turned.im};
  }
}

static double misfit(int n, const double *signal, const Complex *twiddle, const double *measured) {
  Complex *spectrum = malloc(n * sizeof(Complex));
  transform(n, 1, signal, twiddle, spectrum);
  double total = 0;
  for (int k = 0; k < n; k++) {
    double gap = (spectrum[k].re * spectrum[k].re + spectrum[k].im * spectrum[k].im) / n - measured[k];
    total += gap * gap;
  }
  free(spectrum);
  return total;
}

static int n;
static double *signal, *d_signal, *measured;
static Complex *twiddle;

void setup(const int *size) {
  n = size[0];
  signal = uniform(n, -1, 1), d_signal = gradient_for(signal, n);
  measured = uniform(n, 0, 1), twiddle = (Complex *)zeros(n);
  for (int k = 0; k < n / 2; k++) twiddle[k] = (Complex){cos(2 * M_PI * k / n), -sin(2 * M_PI * k / n)};
}

double primal(void) { return misfit(n, signal, twiddle, measured); }

void derivative(void) {
  __enzyme_autodiff((void *)misfit, n, enzyme_dup, signal, d_signal, enzyme_const, twiddle, enzyme_const,
                    measured);
}

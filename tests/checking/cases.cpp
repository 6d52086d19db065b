// Calls for the gradient check. The program's argument names the one to make.
#include <cmath>
#include <cstdio>
#include <cstring>
#include <enzyme/enzyme>
#include <string>
#include <vector>

extern int enzyme_width;
struct Dual { double value, tangent; };
#define RULE(kind, name, ...) void *__enzyme_register_##kind##_##name[] = {(void *)name, __VA_ARGS__}

// Its reverse rule is wrong for negative numbers only.
double cube(double x) { return x * x * x; }
double cube_reverse(double x, double seed) { return 3 * x * std::fabs(x) * seed; }
double cube_forward(double x) { return x * x * x; }
RULE(gradient, cube, (void *)cube_forward, (void *)cube_reverse);

double square(double x) { return x * x; }
Dual square_tangent(double x, double dx) { return {x * x, 2.01 * x * dx}; }
RULE(derivative, square, (void *)square_tangent);

// Both of its rules forget the second element.
double product(const double *p) { return p[0] * p[1]; }
double product_forward(const double *p, double *) { return product(p); }
void product_reverse(const double *p, double *dp, double seed) { dp[0] += seed * p[1]; }
Dual product_tangent(const double *p, const double *dp) { return {product(p), dp[0] * p[1]}; }
RULE(gradient, product, (void *)product_forward, (void *)product_reverse);
RULE(derivative, product, (void *)product_tangent);

double cubes(double scale, const double *x, int n) {
  double sum = 0;
  for (int i = 0; i < n; i++) sum += scale * cube(x[i]);
  return sum;
}
void squares(const double *x, double *y) { y[0] = x[0], y[1] = square(x[1]); }
double paired(const double *pair) { return product(pair); }

struct Model {
  int count;
  std::vector<double> weights;
};
double nested(const Model &model) {
  std::vector<double> copy = model.weights;
  return copy[0] + cube(copy[2]);
}

// Right, but with kinks, a minimum, scales far apart, a constant between the arrays, and side effects.
int runs;
double awkward(double *state, const double *fixed, const double *x) {
  std::printf("run %d\n", ++runs);
  for (int i = 0; i < 2; i++) state[i] = std::sin(state[i]) * fixed[i] + x[3] * 1e-9;
  return std::fabs(x[0]) + std::fmax(x[1], 1) + std::pow(x[2] - 2, 2) + std::log(x[4]) + std::floor(x[1] + 0.5);
}
float narrow(const float *x) { return std::exp(x[0]) / x[1] + 100; }
double thrower(double x) { return x > 1 ? throw x : x * x; }
double replace(std::vector<double> &x) { return x = std::vector<double>(9, x[0]), x[1]; }

int main(int, char **arguments) {
  std::string which = arguments[1];
  if (which == "late")
    for (double first : {1.0, 2.0, -2.0}) {
      double x[] = {1, first, 3}, dx[] = {7, 7, 7};
      __enzyme_autodiff<double>(cubes, 0.5, x, dx, 3);
    }
  if (which == "large") {
    std::vector<double> x(100000, 0.7), dx(x.size());
    x[54321] = -1;
    __enzyme_autodiff<double>(cubes, 1.0, x.data(), dx.data(), 100000);
  }
  double x[] = {2, 3}, dx[] = {1, 0}, y[2], dy[2] = {}, more[2][2] = {};
  if (which == "forward") __enzyme_fwddiff<void>(squares, enzyme_width, 2, x, dx, more[0], y, dy, more[1]);
  if (which == "forgotten") __enzyme_autodiff<void>(paired, x, dx);
  if (which == "nested") {
    Model model{3, {1, 2, -1}}, shadow{3, {0, 0, 0}};
    enzyme::autodiff<enzyme::Reverse>([](int, const Model &m) { return nested(m); }, enzyme::Const{1},
                                      enzyme::Duplicated<const Model &>{model, shadow});
  }
  if (which == "right") {
    double all[] = {0.3, 0.4, 5, 6, 0, 1, 2, 1e9, 1e-9}, shadow[9] = {1, -2};
    __enzyme_autodiff<void>(awkward, all, shadow, enzyme_const, all + 2, all + 4, shadow + 4);
    std::printf("%g %g\n", all[0], shadow[8]);
    float f[] = {0.5, 3}, df[2] = {};
    __enzyme_autodiff<void>(narrow, f, df);
    try {
      __enzyme_autodiff<double>(thrower, 1.0);
    } catch (double) {
      std::fopen("caught", "w");
    }
  }
  if (which == "frees") {
    std::vector<double> v{1, 2}, dv{0, 0};
    __enzyme_autodiff<void>(replace, &v, &dv);
  }
}

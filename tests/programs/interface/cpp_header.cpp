// flags: -std=c++17 -Wall -Wextra -Werror
#include <enzyme/enzyme>
#include <cmath>
#include <cstdio>
#define EXPECT(...) near(#__VA_ARGS__, __VA_ARGS__)
static int near(const char *what, double got, double want) {
  return std::fabs(got - want) < 1e-6 ? 0 : std::printf("%s: got %g\n", what, got);
}
using namespace enzyme;

struct Point { double x, y, z; };
static double f(double x, double y, double z) { return x * y * z * z; }
static float cube(float x) { return x * x * x; }
static double norm(Point p) { return p.x * p.x + p.y * p.z; }
static Point spread(double x) { return {x, x * x, 3}; }
static void square(const double *x, double &y, int n) { y = n * *x * *x; }

static int calls() {
  auto slots = get<0>(autodiff<Reverse>(f, Active{2.0}, Const{3.0}, Active<double>{5.0}));
  static_assert(std::is_same_v<decltype(slots), tuple<double, nodiff, double>>);
  int bad = EXPECT(get<0>(slots), 75) | EXPECT(get<2>(slots), 60);

  auto [gradient, primal] = autodiff<ReverseWithPrimal, Active<float>>(&cube, Active{2.0f});
  bad |= EXPECT(get<0>(gradient), 12) | EXPECT(primal, 8);
  bad |= EXPECT(get<0>(get<0>(autodiff<Reverse>(norm, Active{Point{1, 2, 3}}))).y, 3);

  double x = 3, dx = 0, y = 0, dy = 1;
  autodiff<Reverse>(square, Duplicated{&x, &dx}, DuplicatedNoNeed<double &>{y, dy}, Const{2});
  bad |= EXPECT(dx, 12) | EXPECT(dy, 0);

  Duplicated<float> two{2, 1};
  auto both = autodiff<Forward, Duplicated<float>>(cube, two);
  bad |= EXPECT(get<0>(autodiff<Forward>(cube, two)), 12) | EXPECT(get<0>(both), 8) | EXPECT(get<1>(both), 12);
  bad |= EXPECT(get<0>(autodiff<Forward, Const<float>>(cube, two)), 8) | EXPECT(primal_call(cube, two), 8);
  bad |= EXPECT(get<0>(autodiff<Forward, DuplicatedNoNeed<Point>>(spread, Duplicated{3.0, 1.0})).y, 6);

  auto scaled = [x](double t) { return x * t * t; };
  bad |= EXPECT(get<0>(get<0>(autodiff<Reverse>(scaled, Active{2.0}))), 12);
  return bad | EXPECT(__enzyme_autodiff<float>((void *)cube, enzyme_out, 2.0f), 12) |
         EXPECT(__enzyme_fwddiff<float>(cube, enzyme_dup, 2.0f, 0.5f), 6);
}

static int tuples() {
  int n = 1;
  auto all = tuple_cat(get<0>(autodiff<Reverse>(cube, Active{1.0f})), forward_as_tuple(n), tuple<>{});
  static_assert(tuple_size_v<decltype(all)> == 2 && tuple_size<decltype(all)>::value == 2);
  get<1>(all) = 7;
  return EXPECT(get<0>(all), 3) | EXPECT(n, 7);
}

using Pair = std::array<double, 2>;
static double cubic(const Pair &x) { return x[0] * x[0] * x[1]; }

static int matrices() {
  using Vector = std::vector<double>;
  auto J = jacobian([](const Vector &x) { return Vector{x[0] * x[1], std::sin(x[1]), 1}; }, Vector{2, 3});
  auto H = hessian(cubic, Pair{2, 3});
  auto V = hessian([](const Vector &x) { return std::exp(x[0] * x[1]); }, Vector{1, 2});
  return EXPECT(J.size(), 3) | EXPECT(J[0][0], 3) | EXPECT(J[1][1], std::cos(3)) | EXPECT(J[2][0], 0) |
         EXPECT(H[0][0], 6) | EXPECT(H[1][0], 4) | EXPECT(V[0][1], 3 * std::exp(2)) |
         EXPECT(gradient(cubic, Pair{2, 3})[1], 4);
}

int main() { return (calls() | tuples() | matrices()) != 0; }

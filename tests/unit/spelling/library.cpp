// The standard library, virtual calls, exceptions and, where it is installed, Eigen.
#include <algorithm>
#include <atomic>
#include <cstdio>
#include <functional>
#include <map>
#include <memory>
#include <numeric>
#include <sstream>
#include <stdexcept>
#include <string>
#include <variant>
#include <vector>
#ifdef WITH_EIGEN
#include <Eigen/Dense>
#endif

struct Shape {
  virtual ~Shape() = default;
  virtual double area() const = 0;
};

struct Square : Shape {
  double side;
  explicit Square(double side) : side(side) {
    if (side < 0) throw std::domain_error("negative side");
  }
  double area() const override { return side * side; }
};

thread_local std::string greeting = "hello";
std::atomic<double> total{0};

int main(int argc, char **) {
  using std::vector;
  using namespace std::string_literals;
  vector<std::shared_ptr<Shape>> shapes;
  try {
    for (int side = 3 * argc;; side--) shapes.push_back(std::make_shared<Square>(side));
  } catch (const std::bad_alloc &) {
    return 1;
  } catch (const std::domain_error &error) {
    std::puts(error.what());
  }
  std::sort(shapes.begin(), shapes.end(), [](auto &a, auto &b) { return a->area() < b->area(); });
  std::map<std::string, std::variant<int, double>> table{{"count"s, int(shapes.size())}};
  std::function<double(double, const std::shared_ptr<Shape> &)> add = [](double sum, auto &shape) {
    return sum + shape->area();
  };
  total = std::accumulate(shapes.begin(), shapes.end(), 0.0, add);
  table[greeting] = total.load();
  std::ostringstream out;
  for (auto &[key, value] : table) std::visit([&, key = key](auto x) { out << key << '=' << x << ' '; }, value);
  std::puts(out.str().c_str());
#ifdef WITH_EIGEN
  Eigen::MatrixXd a = Eigen::MatrixXd::NullaryExpr(9 * argc, 9, [](long i, long j) { return 1.0 / (1 + i + 2 * j); });
  Eigen::Matrix3d small = a.topLeftCorner<3, 3>() + Eigen::Matrix3d::Identity();
  std::printf("%.6g %.6g\n", (a * a.transpose()).array().exp().sum(), small.inverse().trace());
#endif
}

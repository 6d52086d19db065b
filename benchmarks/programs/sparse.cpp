// Conjugate gradients on a sparse matrix in compressed rows, differentiated for its entries.
#include <vector>

#include "bench.h"

namespace {

using Vector = std::vector<double>;

double dot(const Vector &a, const Vector &b) {
  double sum = 0;
  for (std::size_t i = 0; i < a.size(); i++) sum += a[i] * b[i];
  return sum;
}

double compliance(int n, int iterations, const int *start, const int *column, const double *entry) {
  Vector x(n), residual(n, 1.0), direction(n, 1.0), product(n);
  double norm = dot(residual, residual);
  for (int iteration = 0; iteration < iterations; iteration++) {
    for (int i = 0; i < n; i++) {
      double sum = 0;
      for (int at = start[i]; at < start[i + 1]; at++) sum += entry[at] * direction[column[at]];
      product[i] = sum;
    }
    double step = norm / dot(direction, product), previous = norm;
    for (int i = 0; i < n; i++) x[i] += step * direction[i], residual[i] -= step * product[i];
    norm = dot(residual, residual);
    for (int i = 0; i < n; i++) direction[i] = residual[i] + norm / previous * direction[i];
  }
  return dot(x, x) / n;
}

int n, iterations;
std::vector<int> *start, *column;
double *entry, *d_entry;

}  // namespace

void setup(const int *size) {
  int side = size[0];
  n = side * side, iterations = size[1];
  start = new std::vector<int>{0}, column = new std::vector<int>;
  entry = uniform(5 * n, 0, 1);
  for (int i = 0; i < n; i++) {
    for (int j : {i - side, i - 1, i, i + 1, i + side})
      if (j >= 0 && j < n) entry[column->size()] = j == i ? 4.1 + entry[column->size()] : -1, column->push_back(j);
    start->push_back(column->size());
  }
  d_entry = gradient_for(entry, column->size());
}

double primal() { return compliance(n, iterations, start->data(), column->data(), entry); }

void derivative() {
  __enzyme_autodiff((void *)compliance, n, iterations, enzyme_const, start->data(), enzyme_const, column->data(),
                    enzyme_dup, entry, d_entry);
}

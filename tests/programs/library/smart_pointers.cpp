// Shared nodes of an expression graph, a weak reference to one, and an owned array.
#include <memory>

#include "../check.h"

struct Node {
  double weight;
  std::shared_ptr<Node> left, right;
  double value() const { return left ? weight * left->value() + sin(right->value()) : weight; }
};

double graph(const double *x, int n) {
  auto squares = std::make_unique<double[]>(n);
  for (int i = 0; i < n; i++) squares[i] = x[i] * x[i];
  auto top = std::make_shared<Node>(Node{x[0], nullptr, nullptr});
  std::weak_ptr<Node> leaf = top;
  for (int i = 1; i < n; i++) top = std::make_shared<Node>(Node{squares[i], top, top});
  leaf.lock()->weight *= x[1];
  return top->value();
}

int main() { return CHECK(graph, 0.3, -0.8, 1.1, 0.6); }

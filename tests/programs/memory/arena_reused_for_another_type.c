// The pointers of a tree are overwritten by floats before the reverse sweep needs them.
#include <stdlib.h>

#include "check.h"

typedef struct Node {
  struct Node *child[2];
  double value;
} Node;

char *arena;

static double walk(const Node *t) { return t ? t->value * t->value + walk(t->child[0]) + walk(t->child[1]) : 0; }

double tree_then_array(const double *x, int n) {
  Node *root = 0, *next = (Node *)arena;
  for (int i = 0; i < n; i++) {
    Node **place = &root;
    while (*place) place = &(*place)->child[x[i] > (*place)->value];
    *place = next++, **place = (Node){{0, 0}, x[i]};
  }
  double total = walk(root), *array = (double *)arena;
  for (int i = 0; i < n; i++) array[i] = x[i];
  for (int i = 0; i < n; i++) total += array[n - 1 - i];
  return total;
}

int main(void) {
  arena = malloc(256);
  int bad = CHECK(tree_then_array, 1.0, 2.0, 3.0);
  return free(arena), bad;
}

// Nodes are allocated one by one, linked in order of value, and freed as they are summed.
#include <stdlib.h>

#include "../check.h"

typedef struct Node { int rank; double value; struct Node *next; } Node;

double ranked_sum(const double *x, int n) {
  Node *head = NULL;
  for (int i = 0; i < n; i++) {
    Node *node = malloc(sizeof *node), **link = &head;
    while (*link && (*link)->value < x[i] * x[i]) link = &(*link)->next;
    *node = (Node){i + 1, x[i] * x[i], *link};
    *link = node;
  }
  double sum = 0;
  while (head) {
    Node *node = head;
    sum = sum * node->value + node->rank;
    head = node->next;
    free(node);
  }
  return sum;
}

int main(void) { return CHECK(ranked_sum, 0.9, -0.3, 1.2, 0.6, -1.0); }

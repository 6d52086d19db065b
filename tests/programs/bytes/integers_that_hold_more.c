// Members and offsets that are declared as integers, but hold addresses or floats, or lie beside them.
#include <stdarg.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#include "../check.h"

typedef struct { int tag; uint64_t bits; } Box;

__attribute__((noinline)) void put(Box *box, double number) {
  uint64_t bits;
  memcpy(&bits, &number, sizeof bits);
  box->tag = 1, box->bits = bits;
}

double boxed(const double *x, int n) {
  Box *boxes = malloc(2 * n * sizeof *boxes);
  for (int i = 0; i < n; i++) put(boxes + i, x[i] * x[i]);
  for (int i = 0; i < n; i++) boxes[n + i].bits = boxes[n - 1 - i].bits;
  double sum = x[0];
  for (int i = 0; i < n; i++) {
    uint64_t bits = boxes[n + i].bits;
    double number;
    memcpy(&number, &bits, sizeof bits);
    sum = sum / 2 + sin(number);
  }
  free(boxes);
  return sum;
}

typedef struct { double weight; uintptr_t next_and_flag; } Node;

double tagged_pointers(const double *x, int n) {
  Node *head = 0;
  for (int i = 0; i < 3 * n; i++) {
    Node *node = malloc(sizeof *node);
    node->weight = x[i % n] * (i + 1), node->next_and_flag = (uintptr_t)head | i % 2;
    head = node;
  }
  double result = 1;
  while (head) {
    Node *node = head;
    result = node->next_and_flag & 1 ? result * cos(node->weight) : result + node->weight;
    head = (Node *)(node->next_and_flag & ~(uintptr_t)1);
    free(node);
  }
  return result;
}

#define QUIET_NAN 0x7ffc000000000000ull

typedef union { double number; uint64_t bits; } Value;

// A value is a number, or a NaN that holds the address of two more.
static double evaluate(const Value *value) {
  if ((value->bits & QUIET_NAN) != QUIET_NAN) return value->number;
  const Value *pair = (const Value *)(value->bits & ~QUIET_NAN);
  return sin(evaluate(pair)) * evaluate(pair + 1);
}

double boxed_in_nans(const double *x, int n) {
  Value inner[] = {{x[0]}, {2 * x[1]}}, outer[] = {{.bits = QUIET_NAN | (uintptr_t)inner}, {x[2]}};
  return evaluate(&(Value){.bits = QUIET_NAN | (uintptr_t)outer}) + evaluate((const Value *)x + n - 1);
}

static _Alignas(16) char pool[1024];
static size_t used;

static void *take(size_t size) {
  uintptr_t start = ((uintptr_t)pool + used + 15) & ~(uintptr_t)15;
  used = start - (uintptr_t)pool + size;
  return (void *)start;
}

double from_an_arena(const double *x, int n) {
  double *parts[16], sum = 0;
  used = n;
  for (int i = 0; i < 2 * n; i += 2) {
    *(parts[i] = take(24)) = x[i / 2];
    *(parts[i + 1] = take(40)) = sin(x[i / 2]);
  }
  for (int i = 1; i < 2 * n; i++) sum += *parts[i] * *parts[i - 1];
  return sum;
}

// The header has the size of an element, so its capacity lies where an element has its mass.
typedef struct { size_t length, capacity; } Header;
typedef struct { long age; double mass; } Cell;

static Cell *pushed(Cell *cells, Cell cell) {
  Header *header = (Header *)cells - 1;
  if (header->length == header->capacity) {
    header->capacity *= 2;
    header = realloc(header, sizeof *header + header->capacity * sizeof cell);
  }
  cells = (Cell *)(header + 1);
  cells[header->length++] = cell;
  return cells;
}

static char last_note[64];

// Active numbers go into it, but only text comes out.
static void note(const char *format, ...) {
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(last_note, sizeof last_note, format, arguments);
  va_end(arguments);
}

static double horner(double t, const char *kinds, ...) {
  va_list first, coefficients;
  va_start(first, kinds);
  va_copy(coefficients, first);
  double sum = va_arg(first, double);
  for (; *kinds; kinds++)
    sum = sum * t + (*kinds == 'd'   ? va_arg(coefficients, double)
                     : *kinds == 'i' ? va_arg(coefficients, int)
                                     : *va_arg(coefficients, const double *));
  va_end(first), va_end(coefficients);
  return sum;
}

double variable_arguments(const double *x, int n) { return horner(x[0], "dipd", x[1], n, x + 2, sin(x[0])); }

double header_before_elements(const double *x, int n) {
  Header *header = malloc(sizeof *header + sizeof(Cell));
  *header = (Header){0, 1};
  Cell *cells = (Cell *)(header + 1);
  double sum = 0;
  for (int i = 0; i < 3 * n; i++) {
    cells = pushed(cells, (Cell){i, x[i % n] + sin(sum)});
    sum += cells[i / 2].mass * cells[i].mass;
    note("%d: %g", i, sum);
  }
  free((Header *)cells - 1);
  return sum * (last_note[0] - '0');
}

int main(void) {
  return CHECK(boxed, 0.3, 0.5, 0.9) | CHECK(boxed_in_nans, 0.3, 0.5, 0.9) |
         CHECK(tagged_pointers, 0.3, 0.5, 0.9) |
         CHECK(from_an_arena, 0.3, 0.5, 0.9) | CHECK(header_before_elements, 0.3, 0.5, 0.9) |
         CHECK(variable_arguments, 0.3, 0.5, 0.9);
}

// An interpreter: a switch with fall-through in a loop that ends on an opcode.
#include "../check.h"

double evaluate(const double *x, int n) {
  double stack[8], *top = stack;
  for (const char *code = "01*2s+d0-/1q*.";; code++) switch (*code) {
    case '+': top--, top[-1] += *top; break;
    case '-': top--, top[-1] -= *top; break;
    case '/': top[-1] = 1 / top[-1];  // falls through
    case '*': top--, top[-1] *= *top; break;
    case 's': top[-1] = sin(top[-1]); break;
    case 'q': top[-1] *= top[-1]; break;
    case 'd': *top = top[-1], top++; break;
    case '.': return top[-1];
    default: *top++ = x[*code - '0'];
  }
}

int main(void) { return CHECK(evaluate, 0.4, 1.3, 0.8); }

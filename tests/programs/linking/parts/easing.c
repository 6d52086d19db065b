double overshoot;

__attribute__((noinline)) static double shape(double t) { return t * t; }

double ease(double t) { return shape(t) * ((overshoot + 1) * t - overshoot); }

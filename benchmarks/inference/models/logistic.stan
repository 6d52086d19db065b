data {
  int N, K;
  matrix[N, K] x;
  array[N] int y;
}
parameters {
  real alpha;
  vector[K] beta;
}
model {
  alpha ~ normal(0, 5);
  beta ~ std_normal();
  y ~ bernoulli_logit_glm(x, alpha, beta);
}

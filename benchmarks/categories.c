/* ALCOVE, SUSTAIN and EXIT as plain loops in double precision, for benchmarks/categories.py.
   Each plays `runs` lists of T trials, and writes the probability of each trial's outcome.
   x is [run][trial][D]; k is [run][trial]; nothing is learned from trial `taught` on. */
#include <math.h>
#include <string.h>

#define MOST 64
#define FOR(i, n) for (int i = 0; i < (n); i++)
#define MODEL(name) void name(int runs, int T, int taught, int D, int K, int J, const double *h, \
                              const double *x, const int *k, const double *q, double *p)

static double choice(const double *o, int K, int k, double phi) {
  double sum = 0;
  FOR(u, K) sum += exp(phi * (o[u] - o[k]));
  return 1 / sum;
}

MODEL(alcove) {
  double c = q[0], phi = q[1], lw = q[2], la = q[3];
  FOR(run, runs) {
    double w[8][8] = {{0}}, alpha[8], a[8], o[8], e[8];
    FOR(i, D) alpha[i] = 1.0 / D;
    for (int t = 0; t < T; t++, x += D, k++) {
      FOR(j, J) {
        double d = 0;
        FOR(i, D) d += alpha[i] * fabs(h[j * D + i] - x[i]);
        a[j] = exp(-c * d);
      }
      FOR(u, K) { o[u] = 0; FOR(j, J) o[u] += w[j][u] * a[j]; }
      *p++ = choice(o, K, *k, phi);
      if (t >= taught) continue;
      FOR(u, K) e[u] = u == *k ? fmax(0, 1 - o[u]) : fmin(0, -1 - o[u]);
      FOR(j, J) {
        double blame = 0;
        FOR(u, K) { blame += e[u] * w[j][u]; w[j][u] += lw * e[u] * a[j]; }
        FOR(i, D) alpha[i] -= la * c * blame * a[j] * fabs(h[j * D + i] - x[i]);
      }
      FOR(i, D) alpha[i] = fmax(0, alpha[i]);
    }
  }
}

static int compete(int D, int n, double at[][8], const double *x, const double *lambda,
                   const double *q, double *H) {
  double weight[8], total = 0, act[MOST], best = 0, sum = 0;
  FOR(i, D) total += weight[i] = pow(lambda[i], q[0]);
  FOR(j, n) {
    act[j] = 0;
    FOR(i, D) act[j] += weight[i] / total * exp(-lambda[i] * fabs(x[i] - at[j][i]));
    best = fmax(best, act[j]);
    sum += pow(act[j], q[1]);
  }
  int m = 0;
  while (act[m] < best * (1 - 1e-6)) m++;
  *H = act[m] * pow(act[m], q[1]) / sum;
  return m;
}

MODEL(sustain) {
  double eta = q[3];
  FOR(run, runs) {
    double at[MOST][8], w[MOST][8] = {{0}}, lambda[8], o[8], H;
    int n = 1, label[MOST] = {*k};
    FOR(i, D) { lambda[i] = 1; at[0][i] = x[i]; }
    for (int t = 0; t < T; t++, x += D, k++) {
      int m = compete(D, n, at, x, lambda, q, &H), wrong = 0;
      FOR(u, K) o[u] = w[m][u] * H;
      *p++ = choice(o, K, *k, q[2]);
      if (t >= taught) continue;
      FOR(u, K) wrong |= u != *k && o[u] >= o[*k];
      if (wrong && n < MOST) {
        for (m = 0; m < n && (label[m] != *k || memcmp(at[m], x, D * sizeof *x)); m++);
        if (m == n) { memcpy(at[n], x, D * sizeof *x); label[n++] = *k; }
        if (compete(D, n, at, x, lambda, q, &H) != m) H = 0;
      }
      FOR(u, K) w[m][u] += eta * H * (u == *k ? fmax(0, 1 - o[u]) : fmin(0, -o[u]));
      FOR(i, D) {
        double mu = fabs(x[i] - at[m][i]);
        at[m][i] += eta * (x[i] - at[m][i]);
        lambda[i] += eta * exp(-lambda[i] * mu) * (1 - lambda[i] * mu);
      }
    }
  }
}

static double attend(int D, int K, const double *g, double P, double w[][8], double *alpha,
                     double *o) {
  double N = 0;
  FOR(i, D) if (g[i] > 0) N += pow(g[i], P);
  N = pow(N, 1 / P);
  FOR(i, D) alpha[i] = g[i] / N;
  FOR(u, K) { o[u] = 0; FOR(i, D) o[u] += w[u][i] * alpha[i]; }
  return N;
}

MODEL(exit_) { /* the last feature is the bias cue */
  FOR(run, runs) {
    double w[8][8] = {{0}}, v[8][8] = {{0}}, s[8], a[8], g[8], g0[8], alpha[8], o[8];
    FOR(i, D) s[i] = i == D - 1 ? q[6] : 1;
    for (int t = 0; t < T; t++, x += D, k++) {
      FOR(j, J) {
        double d = 0;
        FOR(i, D) d += s[i] * fabs(h[j * D + i] - x[i]);
        a[j] = exp(-q[0] * d);
      }
      FOR(i, D) {
        double net = 0;
        FOR(j, J) net += v[j][i] * a[j];
        g[i] = g0[i] = x[i] ? s[i] * exp(net) : 0;
      }
      double N = attend(D, K, g, q[1], w, alpha, o);
      *p++ = choice(o, K, *k, q[2]);
      if (t >= taught) continue;
      FOR(shift, 10) {
        FOR(i, D) if (x[i]) {
          double pull = 0, slope = pow(alpha[i], q[1] - 1);
          FOR(u, K) pull += ((u == *k) - o[u]) * (w[u][i] - slope * o[u]);
          g[i] = fmax(0, g[i] + q[3] * pull / N);
        }
        N = attend(D, K, g, q[1], w, alpha, o);
      }
      FOR(u, K) FOR(i, D) w[u][i] += q[4] * ((u == *k) - o[u]) * alpha[i];
      FOR(j, J) FOR(i, D) v[j][i] += q[5] * (g[i] - g0[i]) * g0[i] * a[j] * h[j * D + i];
    }
  }
}

// Something for each pass, and each of its parameters, to work on.
#include <math.h>
#include <stdatomic.h>
#include <string.h>

int sink(int);
void touch(void *);
struct big {
  long a[8];
};
int shared, other_shared;
static int unused_variable = 3;
__attribute__((used)) static int *keep = &unused_variable;

int arithmetic(int x, int y) {
  int dead = x * y;
  return (x + 3) + (y + 4) + (x - x) + x * 8;
}
int constants(int x) {
  int k = 2;
  if (k > 1)
    return x + k * 3;
  return 0;
}
void stores(int *p) {
  *p = 1;
  *p = 2;
}
int implied(int x) {
  if (x > 10) {
    sink(0);
    if (x > 5)
      return x / 3;
  }
  return 0;
}
int threaded(int x) {
  int f;
  if (x) {
    sink(1);
    f = 1;
  } else
    f = 0;
  return f ? sink(2) : sink(3);
}
int sunk(int x, int y) {
  int z = x * y;
  if (x)
    return sink(z);
  return 0;
}
int factorial(int n, int acc) { return n ? factorial(n - 1, acc * n) : acc; }
int atomic(atomic_int *p) { return atomic_fetch_add(p, 1); }
int expected(int x) {
  if (__builtin_expect(x, 0))
    return sink(x);
  return 1;
}
void copies(struct big *to, struct big *restrict from) {
  struct big t = *from;
  *to = t;
}
int reloaded(int *restrict p, int *restrict q) {
  int a = *p;
  *q = 0;
  return a + *p;
}
int partly(int x, int y, int c) {
  int a = 0;
  if (c)
    a = sink(x * y);
  else
    sink(0);
  return a + x * y;
}
int partly_loaded(int *p, int c) {
  if (c)
    other_shared = sink(0), *p = 1;
  else
    sink(1);
  return *p;
}
int selected(int *p, int c) {
  int local = 1;
  int *q = c ? &local : p;
  return *q;
}
unsigned long length(void) { return strlen("four"); }

int table(int x) {
  switch (x) {
  case 0:
    return 7;
  case 1:
    return 12;
  case 2:
    return 3;
  case 3:
    return 99;
  default:
    return 0;
  }
}
void ranged(int x) {
  switch (x) {
  case 1:
  case 2:
  case 3:
    sink(0);
  }
}
void hoisted(int x, int c) {
  if (c)
    sink(x * 7), touch(0);
  else
    sink(x * 7), sink(0);
}
void common_tail(int x, int c) {
  if (c)
    touch(0), shared = x + 1;
  else
    sink(0), shared = x + 1;
}
int speculated(int x, int c) {
  if (c)
    x = x + 5;
  return x;
}
void merged(int x, int y) {
  if (x > 0 && ((y + 1) ^ x) * 3 > 9)
    sink(0);
}

void cleared(int *p, int n) {
  for (int i = 0; i < n; i++)
    p[i] = 0;
}
void idle(int n) {
  for (int i = 0; i < n; i++) {
  }
}
void invariant(int *p, int n, int x, int y) {
  for (int i = 0; i < n; i++)
    if (sink(i))
      p[i] = x * y + (i - i);
}
void scaled(float *restrict p, float *restrict q, int n) {
  for (int i = 0; i < n; i++)
    p[i] = q[i] * 2;
}
void eight(void) {
  for (int i = 0; i < 8; i++)
    sink(i);
}
void many(int *p) {
  for (int i = 0; i < 4000; i++)
    p[i] += i;
}
int first_turn(int *p, int n) {
  int s = 0;
  for (int i = 0; i < n; i++)
    s += i == 0 ? sink(0) : p[i];
  return s;
}
void sixty(void) {
  for (int i = 0; i < 60; i++)
    sink(i);
}
void four(float *restrict p, float *restrict q) {
  p[0] = q[0] + 1;
  p[1] = q[1] + 2;
  p[2] = q[2] + 3;
  p[3] = q[3] + 4;
}

__attribute__((always_inline)) static inline int forced(int x) {
  touch(&x);
  return x;
}
static int small(int x) { return sink(x) + sink(x + 1) + sink(x + 2); }
__attribute__((noinline)) static int by_pointer(int *p) { return *p + 1; }
__attribute__((noinline)) static int always_five(int x) { return sink(x); }
int caller(int x, int *p) {
  return forced(x) + small(x) + small(*p) + by_pointer(p) + always_five(5);
}
int twin(int x) { return sink(x) * sink(x + 9); }
int other_twin(int x) { return sink(x) * sink(x + 9); }
int indexed(int i) {
  int a[4];
  touch(a);
  {
    int scoped;
    touch(&scoped);
  }
  return a[i];
}

// Has branches, a switch, a select, indirect calls and copies of many sizes.
#include <stdlib.h>
#include <string.h>

static char from[700], to[700];
static volatile int sink;

static int halve(int x) { return x / 2; }
static int triple(int x) { return 3 * x + 1; }
int negate(int x) { return -x; }
int (*steps[])(int) = {halve, triple, negate, abs};

__attribute__((noinline)) static int classify(int x) {
  switch (x % 11) {
  case 0:
    sink = 1;
    break;
  case 3:
  case 4:
    sink += x;
    break;
  case 9:
    return sink;
  }
  return x > 4000 ? x : 7;
}

void never(int n) {
  while (n--)
    sink = n;
}

int main(void) {
  unsigned total = 0;
  for (int start = 1; start < 300; start++) {
    for (int x = start; x != 1; total += classify(x))
      x = steps[x & 1](x);
    total += steps[2 + (start % 50 == 0)](start);
    from[start] = (char)total;
    memcpy(to, from, start % 4 ? 8 : 2 * start);
    total += to[start / 2];
  }
  return total % 100;
}

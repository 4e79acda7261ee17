// A program with something for each transformation, whose output depends on all of it.
#include <csetjmp>
#include <cstdarg>
#include <cstdio>
#include <map>
#include <stdexcept>
#include <string>
#include <vector>

struct Noisy {
  int id;
  ~Noisy() { std::printf("~%d ", id); }
};

struct Shape {
  virtual ~Shape() = default;
  virtual double area(int unused) const = 0;
};

struct Square : Shape {
  double side = 3;
  double area(int) const override { return side * side; }
};

struct Wide {
  long parts[6];
};

static long spend(Wide wide, int unused) {
  for (int i = 1; i < 6; ++i)
    wide.parts[0] += wide.parts[i] * i;
  return wide.parts[0];
}

static int gcd(int a, int b, int unused) { return b ? gcd(b, a % b, unused) : a; }

static int total(int count, ...) {
  va_list rest;
  va_start(rest, count);
  int sum = 0;
  while (count--)
    sum += va_arg(rest, int);
  va_end(rest);
  return sum;
}

static int risky(int n) {
  Noisy outer{n};
  if (n % 3 == 2)
    throw std::runtime_error("at " + std::to_string(n));
  Noisy inner{-n};
  if (n == 4)
    throw n;
  return n * n;
}

static int interpret(const unsigned char *code) {
  static void *const labels[] = {&&halt, &&add, &&twice};
  int value = 0;
  goto *labels[*code++];
add:
  value += 5;
  goto *labels[*code++];
twice:
  value *= 2;
  goto *labels[*code++];
halt:
  return value;
}

static std::jmp_buf escape;
static void bail(int depth) { depth ? bail(depth - 1) : std::longjmp(escape, 7); }
static int jumps() {
  if (setjmp(escape))
    return 1;
  bail(3);
  return 0;
}

static unsigned tangle(unsigned n) {
  unsigned a = 1, b = 2, seen[8] = {};
  for (unsigned i = 0; i < n; ++i) {
    unsigned swapped = a;
    a = b;
    b = swapped;
    switch (i % 5) {
    case 0:
    case 3:
      continue;
    case 1:
      for (unsigned j = 0; j < 8; ++j)
        if ((seen[j] += a + j) > 90)
          goto done;
      break;
    default:
      b += seen[i % 8];
    }
    a += i;
  }
done:
  return a * 31 + b;
}

int main(int argc, char **) {
  std::map<std::string, int> squares;
  for (int n = argc; n < 7; ++n)
    try {
      squares[std::string(n, 'x')] = risky(n);
    } catch (const std::exception &error) {
      std::printf("%s\n", error.what());
    } catch (int number) {
      std::printf("threw %d\n", number);
    }
  for (auto &[name, square] : squares)
    std::printf("%s=%d\n", name.c_str(), square);
  std::vector<unsigned char> code{1, 2, 1, 2, 0};
  Wide wide{{1, 2, 3, 4, 5, argc}};
  Square square;
  const Shape *volatile shape = &square;
  std::printf("%d %ld %ld %d %d %d %g\n", interpret(code.data()), spend(wide, 0), wide.parts[0],
              gcd(84 * argc, 36, 0), total(3, 1, 2, argc), jumps(), shape->area(0));
  for (unsigned n = 0; n < 40; n += 3 * argc)
    std::printf("%u ", tangle(n));
}

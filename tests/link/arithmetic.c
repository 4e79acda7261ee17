// Calls the compiler's helpers on edge values and random ones, and reports each result.
typedef unsigned long long u64;
typedef unsigned __int128 u128;
typedef __int128 i128;
#ifdef __x86_64__
typedef __float128 quad;
#else
typedef long double quad;
#endif

void report(int line, u64 high, u64 low);

static u64 state;
static u64 next(void) {
  state ^= state << 13, state ^= state >> 7, state ^= state << 17;
  return state;
}

// Runs of ones and zeros find carries and ties.
static u128 pattern(void) {
  u128 bits = (u128)next() << 64;
  bits |= next();
  if (next() % 2)
    return bits;
  bits = 0;
  for (int edges = next() % 5; edges; --edges)
    bits ^= ~(u128)0 >> next() % 128;
  return bits;
}

static u128 integer(void) {
  u128 bits = pattern();
  return bits >> next() % 128;
}

// Exponents are often at an end of the range, or where a smaller format ends.
static u128 encoding(int exponent_bits, int fraction_bits) {
  static const int edges[] = {0, 0, 0, 15, -14, -24, 64, 127, -126, -149, 1023, -1022, -1074};
  int top = (1 << exponent_bits) - 1, kind = next() % 8, field = next() & top;
  if (kind < 2)
    field = kind ? top - next() % 3 : next() % 3;
  else if (kind < 7) {
    field = top / 2 + edges[next() % 13];
    field = (field + (int)(next() % 7) - 3) & top;
  }
  u128 bits = pattern() & (((u128)1 << fraction_bits) - 1);
  return bits | (u128)(field | (next() & 1) << exponent_bits) << fraction_bits;
}

#define FORMAT(T, name, exponent_bits, fraction_bits, size, stores_one)                            \
  static T any_##name(void) {                                                                      \
    u128 bits = encoding(exponent_bits, fraction_bits);                                            \
    if (stores_one)                                                                                \
      bits = bits >> 63 << 64 | (u64)((bits >> 63 & 0x7fff) != 0) << 63 | (u64)bits << 1 >> 1;     \
    T x = 0;                                                                                       \
    __builtin_memcpy(&x, &bits, size);                                                             \
    return x;                                                                                      \
  }                                                                                                \
  static void show_##name(int line, T x) {                                                         \
    u128 bits = 0;                                                                                 \
    __builtin_memcpy(&bits, &x, size);                                                             \
    x != x ? report(line, -1, -1) : report(line, bits >> 64, bits);                                \
  }

FORMAT(float, float, 8, 23, 4, 0)
FORMAT(double, double, 11, 52, 8, 0)
FORMAT(quad, quad, 15, 112, 16, 0)
#ifdef WITH_HALF
FORMAT(_Float16, half, 5, 10, 2, 0)
#endif
#ifdef WITH_X87
FORMAT(long double, x87, 15, 63, 10, 1)
FORMAT(__bf16, brain, 8, 7, 2, 0)
#endif

static void show_integer(int line, u128 x) { report(line, x >> 64, x); }

#define SHOW(name, x) show_##name(__LINE__, x)
#define BOTH_WAYS(a, b) SHOW(a, any_##b()), SHOW(b, any_##a())
#define WITH_INTEGER(T, name, I, limit)                                                            \
  {                                                                                                \
    T x = any_##name();                                                                            \
    if ((quad)x < limit && (quad)x > ((I) - 1 < 0 ? -limit : -1))                                  \
      SHOW(integer, (I)x);                                                                         \
    u128 n = integer();                                                                            \
    SHOW(name, (I)(next() % 2 ? n : -n));                                                          \
  }
#define WITH_INTEGERS(T, name)                                                                     \
  WITH_INTEGER(T, name, i128, 0x1p127)                                                             \
  WITH_INTEGER(T, name, u128, 0x1p128)                                                             \
  WITH_INTEGER(T, name, long long, 0x1p63) WITH_INTEGER(T, name, u64, 0x1p64)                      \
      WITH_INTEGER(T, name, int, 0x1p31) WITH_INTEGER(T, name, unsigned, 0x1p32)

// Small whole parts make each result exact, whatever the method.
static double part(void) {
  static const double parts[] = {
      0.0, -0.0, 1, -1, 2, -2, __builtin_inf(), -__builtin_inf(), __builtin_nan("")};
  return parts[next() % 9];
}
#define COMPLEX(T, name)                                                                           \
  {                                                                                                \
    T a = part(), b = part(), c = part(), d = part();                                              \
    __typeof__(__builtin_complex(a, b)) x = __builtin_complex(a, b), y = __builtin_complex(c, d);  \
    SHOW(name, __real__(x * y)), SHOW(name, __imag__(x * y));                                      \
    if (c * d == 0 || c * c == d * d || c * d - c * d != 0) {                                      \
      __auto_type q = x / y;                                                                       \
      SHOW(name, __real__ q == 0 ? 0 : __real__ q), SHOW(name, __imag__ q == 0 ? 0 : __imag__ q);  \
    }                                                                                              \
  }

void run(u64 seed, int rounds) {
  for (state = seed; rounds; --rounds) {
    u128 m = integer(), n = integer();
    i128 product;
    if (n) {
      SHOW(integer, m / n), SHOW(integer, (m + 1) % n);
      SHOW(integer, (i128)(m | 1) / (i128)-n), SHOW(integer, (i128)(-m | 1) % (i128)n);
    }
    SHOW(integer, m * n);
    SHOW(integer, __builtin_mul_overflow((i128)m, (i128)-n, &product)), SHOW(integer, product);
    SHOW(integer, m << n % 128), SHOW(integer, m >> n % 128), SHOW(integer, (i128)-m >> n % 128);

    quad x = any_quad(), y = next() % 8 ? any_quad() : x;
    SHOW(quad, x + y);
    SHOW(quad, x - y);
    SHOW(quad, x * y);
    SHOW(quad, x / y);
    SHOW(integer, (x < y) | (x <= y) << 1 | (x == y) << 2 | (x != y) << 3 | (x >= y) << 4);
    SHOW(integer, (x > y) | __builtin_isunordered(x, y) << 1);

    BOTH_WAYS(quad, double);
    BOTH_WAYS(quad, float);
    WITH_INTEGERS(float, float)
    WITH_INTEGERS(double, double)
    WITH_INTEGERS(quad, quad)
#ifdef WITH_HALF
    BOTH_WAYS(half, float);
    BOTH_WAYS(half, double);
    BOTH_WAYS(half, quad);
    WITH_INTEGERS(_Float16, half)
#endif
#ifdef WITH_X87
    BOTH_WAYS(x87, quad);
    BOTH_WAYS(x87, half);
    BOTH_WAYS(brain, float);
    BOTH_WAYS(brain, double);
    WITH_INTEGERS(long double, x87)
    COMPLEX(long double, x87)
#endif
    double base = any_double();
    SHOW(double, __builtin_powi(base, (int)(next() % 41) - 20));
    float small = any_float();
    SHOW(float, __builtin_powif(small, (int)(next() % 41) - 20));
    COMPLEX(float, float)
    COMPLEX(double, double)
    COMPLEX(quad, quad)
  }
}

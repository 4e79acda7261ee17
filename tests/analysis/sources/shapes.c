// Each comment lists what its line loads and stores, but for the slots of local variables. After a
// bar comes the list for optimised code, where that differs. A dash is an address without a name.
struct vec {
  int x, y;
};
struct point {
  long id;
  struct vec at;
  struct point *next;
  short marks[4];
};
typedef struct point point_t;
typedef const struct point *view_t;
struct grid {
  int rows;
  double cells[3][5];
  struct vec corners[4];
};
struct twins {
  int a[8], b[8];
};
struct text {
  int length;
  int codes[];
};
struct value {
  int tag;
  union {
    long number;
    double real;
    struct {
      int low, high;
    } halves;
  } as;
};
struct either {
  int tag;
  union {
    char *name;
    struct point *point;
  } as;
};
struct open {
  long id;
  union {
    float real;
    struct {
      short low, high;
    };
  };
};
struct flags {
  int id;
  unsigned ready : 1, failed : 1;
  int gap;
  unsigned alone : 3;
};
struct header {
  int kind, size;
};
struct body {
  struct header header;
  int first, second;
};

struct point origin;
int table[16], counter;
_Thread_local struct vec local;
void use(void *);

int nested(struct point *point) { return point->at.y; }          // point->at.y
int first_of_nested(struct point *point) { return point->at.x; } // point->at.x
long first(struct point *point) { return point->id; }            // point->id
int chain(point_t *p) { return p->next->next->at.y; } // p->next, p->next->next, p->next->next->at.y
int through_typedef(view_t v) { return v->marks[2]; } // v->marks[2]
int indexed(struct point *p, int i) { return p->marks[i]; }          // p->marks[i]
int element(struct point *all, long n) { return all[n].at.y; }       // all[n].at.y
int third(struct point *all) { return all[2].at.y; }                 // all[2].at.y
int before(int *p) { return p[-1]; }                                 // p[-1]
int plain(int *p) { return *p; }                                     // *p
int twice(struct vec **pp) { return (*pp)->y; }                      // *pp, (*pp)->y
int following(int *a, long i) { return a[i + 1]; }                   // a[i + 1]
int gather(int *a, int *b, long i) { return a[b[i]]; }               // b[i], a[b[i]]
int by_field(int *a, struct vec *v) { return a[v->y]; }              // v->y, a[v->y]
int unnamed(int *a, long (*f)(void)) { return a[f()]; }              // a[?]
double cell(struct grid *g, int i, int j) { return g->cells[i][j]; } // g->cells[i][j]
double left(double (*m)[5], long i, long j) { return m[i][j - 1]; }  // m[i][j - 1]
int corner(struct grid *g, int k) { return g->corners[k].y; }        // g->corners[k].y
int twin(struct twins *t, long i) { return t->b[i]; }                // t->b[i]
int shifted(struct twins *t, long i) { return t->b[i - 1]; }         // t->b[i - 1] | -
int flexible(struct text *t, long i) { return t->codes[i]; }         // t->codes[i]
int flexible_third(struct text *t) { return t->codes[2]; }           // t->codes[2]
double real(struct value *v) { return v->as.real; }                  // v->as.real
long number(struct value *v) { return v->as.number; }                // v->as.number
int high(struct value *v) { return v->as.halves.high; }              // v->as.halves.high
long undecided(struct either *e) { return e->as.point->at.y; }       // e->as, -
int anonymous(struct open *o) { return o->high; }                    // o->high
int shared_bits(struct flags *f) { return f->failed; }               // -
int own_bits(struct flags *f) { return f->alone; }                   // f->alone
int cast(struct header *h) { return ((struct body *)h)->second; }    // -
int untyped(void *p) { return ((struct vec *)p)->y; }                // -
int retyped(void *p) {
  struct vec *v = p;
  return v->y; // v->y
}
int global_field(void) { return origin.at.y; }            // origin.at.y
long global_first(void) { return origin.id; }             // origin.id
int global_element(int i) { return table[i] + table[3]; } // table[i], table[3]
int global_scalar(void) { return counter; }               // counter
int thread_field(void) { return local.y; }                // local.y
int by_value(struct point p) { return p.at.y; }           // p.at.y
void on_stack(int n) {
  struct point s;
  s.at.y = n; // s.at.y
  use(&s);
}
void variable_length(int n) {
  int a[n];
  a[2] = n; // a[2]
  use(a);
}
void atomic(struct vec *v) { __atomic_fetch_add(&v->y, 1, 0); } // v->y

int moved_on(struct point *p) {
  struct point *old = p;
  p = p->next; // p->next | old->next
  use(p);
  return old->at.y; // old->at.y
}

int siblings(struct header *h) {
  if (h->kind) { // h->kind
    struct point *p = (struct point *)h;
    use(p);
  }
  return ((struct body *)h)->second; // -
}

int walk(struct point *list) {
  int sum = 0;
  for (struct point *p = list; p;) {
    sum += p->at.y; // p->at.y
    p = p->next;    // p->next
  }
  return sum;
}

static int height(struct point *inner) { return inner->at.y; } // inner->at.y
int inlined(struct point *outer) {
  int h = height(outer);
  use(0);
  return h + outer->marks[1]; // outer->marks[1]
}

// The comments are as in shapes.c.
namespace geo {
struct Vec {
  int x, y;
};
struct Empty {};
struct Named : Empty {
  long id;
  int size;
};
struct Placed {
  Vec at;
  int size;
};
class Shape : public Named, public Placed {
public:
  static int count;
  int sides, id;
  int corners() const;
};
struct Virtual {
  virtual int get();
  int weight;
};
struct Shared : virtual Placed {
  Shared();
  int own;
};
template <class T> struct Span {
  T *data;
  long size;
};
Vec centre;
} // namespace geo
using namespace geo;
Shared::Shared() {}

int Shape::corners() const { return sides; }           // this->sides
int Virtual::get() { return weight; }                  // this->weight
int reference(const Vec &v) { return v.y; }            // v.y
int scalar(int &n) { return n; }                       // n
int temporary(Vec &&v) { return v.x; }                 // v.x
int array(int (&a)[4]) { return a[2]; }                // a[2]
int pointer_reference(Vec *&p) { return p->y; }        // p, p->y
int second_base(Shape *s) { return s->at.y; }          // s->at.y
long hidden(Shape *s) { return s->Named::id; }         // s->Named::id
int ambiguous(Shape *s) { return s->Placed::size; }    // s->Placed::size
int downcast(Named *n) { return ((Shape *)n)->sides; } // -
int own(Shared *s) { return s->own; }                  // s->own
int in_namespace() { return centre.y; }                // centre.y
int split(Span<Vec> span, long i) {
  return span.data[i].y; // span.data, span.data[i].y | span.data[i].y
}

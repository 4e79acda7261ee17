// The comments are as in shapes.c.
#[repr(C)] pub struct Pair { x: i32, y: i32 }
#[repr(C)] pub struct Point { id: u64, at: Pair, tuple: (u16, u64), marks: [u16; 4], next: Box<Pair> }

#[no_mangle] pub fn nested(point: &Point) -> i32 { point.at.y }            // point.at.y
#[no_mangle] pub fn first(point: &Point) -> u64 { point.id }               // point.id
#[no_mangle] pub fn tuple(point: &Point) -> u16 { point.tuple.0 }          // point.tuple.0
#[no_mangle] pub fn plain(n: &mut i32) { *n = 7 }                          // *n
#[no_mangle] pub fn indexed(p: &Point, i: usize) -> u16 { p.marks[i] }     // p.marks[i]
#[no_mangle] pub fn boxed(p: &Point) -> i32 { p.next.y }                   // p.next, p.next.y
#[no_mangle] pub unsafe fn raw(p: *const Pair) -> i32 { (*p).y }           // (*p).y
#[no_mangle] pub fn slice(all: &[Pair], i: usize) -> i32 { all[i].y }      // all[i].y
#[no_mangle] pub fn by_value(point: Point, f: fn(i32, Point)) {
    f(point.at.y, point)                                                   // point.at.y
}

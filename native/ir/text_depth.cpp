// LLVM's parser recurses as deep as its text nests, so the text is measured before it is parsed.
#include "ir/hazards.h"

namespace llforge {
namespace {

/// One pass over text, which knows only of comments, strings, brackets and a few words. It refuses
/// what is surely past a limit, and leaves the exact line to the checks of the parsed module.
class DepthScan {
public:
  explicit DepthScan(StringRef text) : text(text) {}

  void run() {
    while (at < text.size()) {
      char c = text[at++];
      if (c == ';')
        skip_past("\n");
      else if (c == '/' && text.substr(at).starts_with("*"))
        skip_past("*/");
      else if (c == '"')
        skip_past("\"");
      else if (c == '(' || c == '[' || c == '{' || c == '<')
        open(c);
      else if (c == ')' || c == ']' || c == '}' || c == '>')
        close();
      else if (c == '%' && (brackets.empty() || !defining.empty()))
        local_name();
      else if (c == 'n' || c == 'd')
        wrappers();
    }
  }

private:
  enum Kind : uint8_t { Plain, Tuple, DebugNode };

  static bool is_name_char(char c) { return isAlnum(c) || StringRef("-$._\\").contains(c); }

  [[noreturn]] static void too_deep(const char *what, size_t limit) {
    fail(ErrorKind::Parse, what, " more than ", limit, " deep, which is llforge's limit");
  }

  void skip_past(StringRef end) { at = std::min(text.find(end, at), text.size()) + end.size(); }

  void open(char bracket) {
    StringRef before = text.take_front(at - 1).rtrim();
    Kind kind = bracket == '{' && before.ends_with("!") ? Tuple : Plain;
    if (bracket == '(') {
      while (!before.empty() && isAlpha(before.back()))
        before = before.drop_back();
      kind = before.ends_with("!") ? DebugNode : Plain;
    }
    brackets.push_back(kind);
    size_t depth = ++depths[kind];
    // A level can take two brackets, and the deepest constant can have the deepest type.
    if (kind == Plain && depth > 4 * max_nesting + 16)
      too_deep("a type or constant is nested", max_nesting);
    if (kind == Tuple && depth > max_metadata_depth)
      too_deep("metadata is nested", max_metadata_depth);
    if (kind == DebugNode && depth > max_inline_debug_nodes)
      too_deep("debug nodes are nested in place", max_inline_debug_nodes);
  }

  void close() {
    if (!brackets.empty())
      --depths[brackets.pop_back_val()];
    if (brackets.empty())
      defining = "";
  }

  /// Follows structs that hold earlier ones, for which the parser takes quadratic time.
  void local_name() {
    size_t start = at;
    if (text.substr(at).starts_with("\"")) {
      ++at;
      skip_past("\"");
    } else {
      at += text.substr(at).take_while(is_name_char).size();
    }
    StringRef name = text.slice(start, at), rest = text.substr(at).ltrim();
    if (brackets.empty()) {
      bool is_type = rest.consume_front("=") && (rest = rest.ltrim()).consume_front("type");
      rest = rest.ltrim();
      defining = is_type && (rest.starts_with("{") || rest.starts_with("<")) ? name : "";
    } else if (!rest.starts_with("*") && !rest.starts_with("addrspace")) { // Old typed pointers.
      size_t inner = struct_depths.lookup(name), &depth = struct_depths[defining];
      depth = std::max(depth, inner + 1);
      if (depth > max_nesting)
        too_deep("a type is nested", max_nesting);
    }
  }

  /// The two constants that hold another without brackets.
  void wrappers() {
    StringRef rest = text.substr(at - 1);
    for (size_t depth = 1;
         rest.consume_front("no_cfi") || rest.consume_front("dso_local_equivalent"); ++depth) {
      if (depth > max_nesting)
        too_deep("a constant is nested", max_nesting);
      rest = rest.ltrim();
      at = text.size() - rest.size();
    }
  }

  StringRef text;
  size_t at = 0;
  SmallVector<Kind> brackets;
  size_t depths[3] = {};
  StringRef defining; // The struct whose body this is, if any.
  DenseMap<StringRef, size_t> struct_depths;
};

} // namespace

void check_nesting(StringRef text) { DepthScan(text).run(); }

} // namespace llforge

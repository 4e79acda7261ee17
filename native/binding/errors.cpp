#include "binding/errors.h"
#include "binding/python.h"
#include "binding/stack.h"

namespace llforge {

static constexpr size_t longest_description = 120;

static void write_shortened(raw_ostream &out, StringRef text) {
  out << text.take_front(longest_description) << (text.size() > longest_description ? "..." : "");
}

void describe(raw_ostream &out, const Value *value) {
  if (auto *inst = dyn_cast<Instruction>(value); inst && !inst->hasName())
    if (inst->getType()->isVoidTy() || !inst->getParent()) {
      out << "the " << inst->getOpcodeName();
      return;
    }
  std::string text;
  raw_string_ostream stream(text);
  on_large_stack([&] { value->printAsOperand(stream, /*PrintType=*/false); });
  write_shortened(out, text);
}

void describe(raw_ostream &out, const Type *type) {
  std::string text;
  raw_string_ostream stream(text);
  on_large_stack([&] { type->print(stream, /*IsForDebug=*/false, /*NoDetails=*/true); });
  write_shortened(out, text);
}

void describe(raw_ostream &out, nb::handle object) {
  write_shortened(out, to_text(exported("describe")(object)));
}

void describe(raw_ostream &out, const Twine &text) { out << text; }

std::string with_type(const Value *value) { return message(value, " is ", value->getType()); }

std::string suggestion(StringRef wrong, ArrayRef<StringRef> candidates) {
  StringRef nearest;
  // Anything short lies within two edits of anything else that is.
  unsigned least = std::min(std::max<size_t>(2, wrong.size() / 3) + 1, wrong.size());
  for (StringRef candidate : candidates)
    if (unsigned distance = wrong.edit_distance_insensitive(candidate, true, least);
        distance < least)
      nearest = candidate, least = distance;
  return nearest.empty() ? "" : message("; did you mean '", nearest, "'?");
}

nb::list to_python(ArrayRef<Diagnostic> diagnostics) {
  auto known = [](unsigned number) { return number ? nb::int_(number) : none(); };
  auto known_text = [](StringRef text) { return text.empty() ? none() : from_prose(text); };
  nb::list rows;
  for (const Diagnostic &d : diagnostics)
    rows.append(nb::make_tuple(from_text(d.kind), from_prose(d.message), known_text(d.filename),
                               known(d.line), known(d.column), known_text(d.source_line)));
  return rows;
}

/// A name, and not the class, since a worker sends it to its parent.
static const char *class_name(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::Other:
    return "Error";
  case ErrorKind::Operand:
    return "OperandError";
  case ErrorKind::OutOfRange:
    return "OutOfRangeError";
  case ErrorKind::StaleHandle:
    return "StaleHandleError";
  case ErrorKind::Parse:
    return "ParseError";
  case ErrorKind::Verify:
    return "VerifyError";
  case ErrorKind::Compile:
    return "CompileError";
  case ErrorKind::Link:
    return "LinkError";
  case ErrorKind::File:
    return "FileError";
  }
  llvm_unreachable("unknown kind of error");
}

void set_python_error(const Failure &failure) {
  try {
    nb::object error = exported("make_error")(class_name(failure.kind), from_prose(failure.message),
                                              to_python(failure.diagnostics));
    PyErr_SetObject(error.type().ptr(), error.ptr());
  } catch (nb::python_error &error) {
    error.restore();
  }
}

void bind_errors(nb::module_ &) {
  nb::register_exception_translator([](const std::exception_ptr &thrown, void *) {
    try {
      std::rethrow_exception(thrown);
    } catch (const Failure &failure) {
      set_python_error(failure);
    }
  });
}

} // namespace llforge

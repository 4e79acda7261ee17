#include "binding/errors.h"
#include "binding/python.h"
#include "platform/stacks.h"

namespace llforge {

static constexpr size_t longest_description = 120;

static void write_shortened(raw_ostream &out, StringRef text) {
  out << text.take_front(longest_description) << (text.size() > longest_description ? "..." : "");
}

/// LLVM would number the whole module to find it.
static std::optional<unsigned> number_of(const Value *local) {
  auto *inst = dyn_cast<Instruction>(local);
  auto *block = inst ? inst->getParent() : dyn_cast<BasicBlock>(local);
  if (!block || !block->getParent() || local->hasName())
    return std::nullopt;
  auto takes_number = [](const Value &each) {
    return !each.hasName() && !each.getType()->isVoidTy();
  };
  unsigned number = count_if(block->getParent()->args(), takes_number);
  for (const BasicBlock &each : *block->getParent()) {
    if (&each == local)
      return number;
    number += takes_number(each);
    for (const Instruction &member : each) {
      if (&member == local)
        return number;
      number += takes_number(member);
    }
  }
  return std::nullopt;
}

void describe(raw_ostream &out, const Value *value) {
  if (auto *inst = dyn_cast<Instruction>(value); inst && !inst->hasName())
    if (inst->getType()->isVoidTy() || !inst->getParent()) {
      out << "the " << inst->getOpcodeName();
      return;
    }
  if (auto number = number_of(value)) {
    out << '%' << *number;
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
  write_shortened(out, to_text(exported(Export::describe)(object)));
}

void describe(raw_ostream &out, const Twine &text) { out << text; }

std::string with_type(const Value *value) { return message(value, " is ", value->getType()); }

std::string suggestion(StringRef wrong, ArrayRef<StringRef> candidates) {
  StringRef nearest;
  // Anything short lies within two edits of anything else that is.
  unsigned least = std::min(std::max<size_t>(2, wrong.size() / 3) + 1, wrong.size());
  for (StringRef candidate : candidates)
    if (unsigned distance = wrong.edit_distance_insensitive(candidate, true, least);
        distance < least) {
      nearest = candidate;
      least = distance;
    }
  return nearest.empty() ? "" : message("; did you mean '", nearest, "'?");
}

nb::object from_diagnostic(const Diagnostic &d) {
  auto known = [](unsigned number) { return number ? nb::int_(number) : none(); };
  auto known_text = [](StringRef text) { return text.empty() ? none() : from_prose(text); };
  return make(Export::Diagnostic, from_text(d.kind), from_prose(d.message), known_text(d.filename),
              known(d.line), known(d.column), known_text(d.source_line));
}

static Export class_of(ErrorKind kind) {
  switch (kind) {
  case ErrorKind::Other:
    break;
  case ErrorKind::Operand:
    return Export::OperandError;
  case ErrorKind::OutOfRange:
    return Export::OutOfRangeError;
  case ErrorKind::StaleHandle:
    return Export::StaleHandleError;
  case ErrorKind::Parse:
    return Export::ParseError;
  case ErrorKind::Verify:
    return Export::VerifyError;
  case ErrorKind::Compile:
    return Export::CompileError;
  case ErrorKind::Link:
    return Export::LinkError;
  case ErrorKind::File:
    return Export::FileError;
  case ErrorKind::Transform:
    return Export::TransformError;
  }
  return Export::Error;
}

void set_python_error(const Failure &failure) {
  try {
    nb::object error = make(class_of(failure.kind), from_prose(failure.message),
                            tuple_of(failure.diagnostics, from_diagnostic));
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

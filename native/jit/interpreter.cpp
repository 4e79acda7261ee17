// LLVM's interpreter: a job for a worker alone, as it exits on whatever it cannot do.
#include "ir/ir.h"

#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/GenericValue.h>
#include <llvm/ExecutionEngine/Interpreter.h>

#include <cstdio>
#include <unistd.h>

namespace llforge {

// A number travels as a float, or as an integer's digits.
static GenericValue to_generic(nb::handle number, Type *type) {
  GenericValue value;
  if (type->isIntegerTy())
    value.IntVal = APInt(type->getIntegerBitWidth(), to_text(number), 16);
  else if (type->isFloatTy())
    value.FloatVal = nb::cast<double>(number);
  else
    value.DoubleVal = nb::cast<double>(number);
  return value;
}

static nb::object from_generic(const GenericValue &value, Type *type) {
  if (type->isIntegerTy())
    return from_text(toString(value.IntVal, 16, /*Signed=*/true));
  if (type->isVoidTy())
    return none();
  return nb::float_(type->isFloatTy() ? value.FloatVal : value.DoubleVal);
}

/// Returns the result, and what the program printed.
static nb::tuple interpret(nb::bytes bitcode, nb::str name, nb::tuple numbers, nb::str layout) {
  SoundContext context;
  auto module = read_bitcode(to_bytes(bitcode), "", context);
  module->setDataLayout(to_text(layout));
  Function *function = module->getFunction(to_text(name));
  std::string error;
  std::unique_ptr<ExecutionEngine> engine(EngineBuilder(std::move(module))
                                              .setEngineKind(EngineKind::Interpreter)
                                              .setErrorStr(&error)
                                              .create());
  if (!engine)
    fail(ErrorKind::Compile, error);
  SmallVector<GenericValue> arguments;
  for (llvm::Argument &parameter : function->args())
    arguments.push_back(to_generic(numbers[parameter.getArgNo()], parameter.getType()));

  GenericValue result;
  std::string output;
  {
    nb::gil_scoped_release unlocked;
    std::unique_ptr<FILE, int (*)(FILE *)> printed(tmpfile(), fclose);
    if (!printed)
      fail(ErrorKind::File, "cannot make a temporary file: ", strerror(errno));
    dup2(fileno(printed.get()), STDOUT_FILENO);
    engine->runStaticConstructorsDestructors(false);
    result = engine->runFunction(function, arguments);
    engine->runStaticConstructorsDestructors(true);
    outs().flush(), fflush(stdout);
    output.resize(lseek(STDOUT_FILENO, 0, SEEK_END));
    output.resize(std::max<ssize_t>(pread(STDOUT_FILENO, output.data(), output.size(), 0), 0));
    dup2(STDERR_FILENO, STDOUT_FILENO); // As a worker has it.
  }
  return nb::make_tuple(from_generic(result, function->getReturnType()), from_bytes(output));
}

void bind_interpreter(nb::module_ &m) { m.def("interpret", interpret); }

} // namespace llforge

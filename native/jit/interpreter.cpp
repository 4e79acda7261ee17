// LLVM's interpreter: a job for a worker alone, as it exits on whatever it cannot do.
#include "ir/ir.h"
#include "platform/platform.h"
#include "worker/jobs.h"

#include <llvm/ExecutionEngine/ExecutionEngine.h>
#include <llvm/ExecutionEngine/GenericValue.h>
#include <llvm/ExecutionEngine/Interpreter.h>

namespace llforge {
namespace {

// A number travels as its bits, in hexadecimal.

GenericValue to_generic(StringRef digits, Type *type) {
  GenericValue value;
  value.IntVal = APInt(type->getPrimitiveSizeInBits(), digits, 16);
  if (type->isFloatTy())
    value.FloatVal = value.IntVal.bitsToFloat();
  if (type->isDoubleTy())
    value.DoubleVal = value.IntVal.bitsToDouble();
  return value;
}

std::string from_generic(const GenericValue &value, Type *type) {
  APInt bits = type->isFloatTy()    ? APInt::floatToBits(value.FloatVal)
               : type->isDoubleTy() ? APInt::doubleToBits(value.DoubleVal)
                                    : value.IntVal;
  return toString(bits, 16, /*Signed=*/type->isIntegerTy());
}

struct Interpreted {
  std::string result;
  Bytes output;
  LLFORGE_RECORD(Interpreted, result, output)
};

struct Interpret {
  Bytes bitcode;
  std::string layout, name;
  std::vector<std::string> arguments;
  LLFORGE_RECORD(Interpret, bitcode, layout, name, arguments)

  Interpreted run() const {
    SoundContext context;
    auto module = read_bitcode(bitcode, "", context);
    module->setDataLayout(layout);
    Function *function = module->getFunction(name);
    std::string error;
    std::unique_ptr<ExecutionEngine> engine(EngineBuilder(std::move(module))
                                                .setEngineKind(EngineKind::Interpreter)
                                                .setErrorStr(&error)
                                                .create());
    if (!engine)
      fail(ErrorKind::Compile, error);
    SmallVector<GenericValue> values;
    for (auto [digits, parameter] : zip(arguments, function->args()))
      values.push_back(to_generic(digits, parameter.getType()));

    GenericValue result;
    auto output = platform::capture_output([&] {
      engine->runStaticConstructorsDestructors(false);
      result = engine->runFunction(function, values);
      engine->runStaticConstructorsDestructors(true);
    });
    return {from_generic(result, function->getReturnType()),
            check(std::move(output), ErrorKind::File, "cannot make a temporary file: ")};
  }
};
LLFORGE_JOB(Interpret)

} // namespace

void bind_interpreter(nb::module_ &m) { def_job<Interpret>(m); }

} // namespace llforge

// The same work in C++, which no binding can beat. Usage and output are those of __main__.py.
#include <llvm/IR/IRBuilder.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/IR/Module.h>
#include <llvm/IR/Verifier.h>
#include <llvm/IRReader/IRReader.h>
#include <llvm/Support/SourceMgr.h>

#include <chrono>
#include <cstdio>
#include <fstream>

using namespace llvm;

static std::unique_ptr<Module> build(LLVMContext &context, int count) {
  auto module = std::make_unique<Module>("", context);
  Type *word = Type::getInt64Ty(context);
  auto *function = Function::Create(FunctionType::get(word, {word, word}, false),
                                    Function::ExternalLinkage, "f", *module);
  IRBuilder<> b(BasicBlock::Create(context, "", function));
  Value *x = function->getArg(0), *y = function->getArg(1);
  for (int done = 0; done < count; done += 4)
    x = b.CreateXor(b.CreateSub(b.CreateMul(b.CreateAdd(x, y), y), x), y);
  b.CreateRet(x);
  return module;
}

static void walk(Module &module) {
  volatile unsigned seen;
  for (Function &function : module)
    for (Instruction &inst : instructions(function)) {
      seen = inst.getOpcode();
      for (Value *operand : inst.operand_values())
        seen = operand->getValueID();
    }
}

int main(int, char **argv) {
  StringRef work = argv[1];
  std::chrono::duration<double> best(1e9);
  for (int repeat = atoi(argv[3]); repeat; --repeat) {
    LLVMContext context;
    SMDiagnostic error;
    auto start = std::chrono::steady_clock::now();
    auto module =
        work == "build" ? build(context, atoi(argv[2])) : parseIRFile(argv[2], error, context);
    if (!module || verifyModule(*module))
      return 1;
    if (work == "walk") {
      start = std::chrono::steady_clock::now();
      walk(*module);
    }
    best = std::min<decltype(best)>(best, std::chrono::steady_clock::now() - start);
  }
  // getrusage would count the memory of the process that started this one.
  std::ifstream status("/proc/self/status");
  long peak_kilobytes = 0;
  for (std::string word; status >> word;)
    if (word == "VmHWM:")
      status >> peak_kilobytes;
  printf("%g %ld\n", best.count(), peak_kilobytes * 1024);
}

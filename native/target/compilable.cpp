// What a module must be like for a back end to compile it faithfully.
#include "target/compilable.h"
#include "target/wasm_switches.h"

#include <llvm/ADT/StringSet.h>
#include <llvm/IR/EHPersonalities.h>
#include <llvm/IR/InstIterator.h>
#include <llvm/MC/MCAsmInfo.h>
#include <llvm/MC/MCSubtargetInfo.h>
#include <llvm/MC/TargetRegistry.h>

namespace llforge {
namespace {

template <class Entries> auto keys_of(const Entries &entries) {
  return map_to_vector(entries, [](auto &entry) { return StringRef(entry.Key); });
}

void check_cpu_name(const Function &function, StringRef cpu, const TargetMachine &machine) {
  const MCSubtargetInfo &info = *machine.getMCSubtargetInfo();
  if (!info.isCPUStringValid(cpu))
    fail(ErrorKind::Compile, &function, " asks for the CPU '", cpu, "', which ",
         machine.getTargetTriple().str(), " does not have",
         suggestion(cpu, keys_of(info.getAllProcessorDescriptions())));
}

void check_cpu(const Function &function, StringRef cpu, const TargetMachine &machine) {
  check_cpu_name(function, cpu, machine);
  const Triple &triple = machine.getTargetTriple();
  std::unique_ptr<MCSubtargetInfo> info(machine.getTarget().createMCSubtargetInfo(triple, cpu, ""));
  if (triple.getArch() == Triple::x86_64 && !info->checkFeatures("+64bit"))
    fail(ErrorKind::Compile, &function, " asks for the CPU '", cpu,
         "', which cannot run the 64-bit ", "code of ", triple.str());
}

/// Older releases of clang and rustc name these in every function for some CPUs. They tuned the
/// code, or allowed instructions that only intrinsics could ask for.
bool is_retired(StringRef feature, const Triple &triple) {
  if (triple.isAArch64())
    return is_contained({"tme", "zcm", "zcz", "zcz-fp", "zcz-gp"}, feature);
  return triple.isX86() && is_contained({"3dnow", "3dnowa", "amx-transpose", "avx512er", "avx512pf",
                                         "mpx", "pcommit", "prefetchwt1"},
                                        feature);
}

/// To turn off an unknown feature is harmless, and IR from older front ends does it.
void check_features(const Function &function, StringRef features, const TargetMachine &machine) {
  auto known = keys_of(machine.getMCSubtargetInfo()->getAllProcessorFeatures());
  for (StringRef feature : split(features, ',')) {
    if (!feature.consume_front("+"))
      continue;
    if (!binary_search(known, feature) && !is_retired(feature, machine.getTargetTriple()))
      fail(ErrorKind::Compile, &function, " asks for the feature '", feature, "', which ",
           machine.getTargetTriple().str(), " does not have", suggestion(feature, known));
  }
}

/// Instruction selection counts the scalars of a value in 16 bits.
class AggregateLimit {
public:
  void check(const Instruction &inst) {
    auto *store = dyn_cast<StoreInst>(&inst);
    Type *type = store ? store->getValueOperand()->getType() : inst.getType();
    if (scalars_in(type) > most)
      fail(ErrorKind::Compile, inst.getFunction(), " handles a value of type ", type,
           ", but LLVM can compile none of more than ", most,
           " elements; copy or fill it with llvm.memcpy or llvm.memset");
  }

private:
  static constexpr uint64_t most = UINT16_MAX;

  uint64_t scalars_in(Type *type) {
    if (!type->isAggregateType())
      return 1;
    if (auto known = counts.find(type); known != counts.end())
      return known->second;
    uint64_t count = 0;
    for (Type *member : type->subtypes())
      count = SaturatingAdd(count, scalars_in(member));
    return counts[type] =
               SaturatingMultiply(count, type->isArrayTy() ? type->getArrayNumElements() : 1);
  }

  DenseMap<Type *, uint64_t> counts;
};

bool may_unwind_to_handler(const Instruction &inst) {
  auto *invoke = dyn_cast<InvokeInst>(&inst);
  return invoke && !invoke->doesNotThrow();
}

/// Returns why the machine would never enter the function's handlers, or nothing if it would.
StringRef obstacle_to_handlers(const Function &function, const TargetMachine &machine) {
  const MCAsmInfo &info = *machine.getMCAsmInfo();
  ExceptionHandling model = info.getExceptionHandlingType();
  EHPersonality personality = classifyEHPersonality(function.getPersonalityFn());
  bool is_wasm = machine.getTargetTriple().isWasm();
  if (personality == EHPersonality::Wasm_CXX) {
    if (model == ExceptionHandling::Wasm)
      return "";
    return is_wasm ? "give the target exception_model=\"wasm\""
                   : "their personality is WebAssembly's";
  }
  if (isFuncletEHPersonality(personality))
    return model == ExceptionHandling::WinEH ? "" : "their personality is for Windows";
  if (is_wasm) {
    if (lowers_exceptions_for_emscripten())
      return "";
    return "WebAssembly needs catchswitch and cleanuppad with the personality "
           "__gxx_wasm_personality_v0, as clang's -fwasm-exceptions writes them; to do without "
           "handlers, run the pass 'lower-invoke'";
  }
  if (model == ExceptionHandling::None)
    return "it has no exceptions; to do without handlers, run the pass 'lower-invoke'";
  if (any_of(function, [](auto &block) { return block.isEHPad() && !block.isLandingPad(); }))
    return "catchswitch and cleanuppad need the personality of Windows or WebAssembly";
  if (personality == EHPersonality::GNU_C_SjLj || personality == EHPersonality::GNU_CXX_SjLj)
    return model == ExceptionHandling::SjLj ? ""
                                            : "their personality needs exception_model=\"sjlj\"";
  if (model == ExceptionHandling::SjLj &&
      (personality == EHPersonality::GNU_C || personality == EHPersonality::GNU_CXX))
    return "exception_model=\"sjlj\" needs a personality such as __gxx_personality_sj0";
  if (model == ExceptionHandling::WinEH && !info.usesWindowsCFI())
    return "it has no tables for landingpad; use catchswitch with MSVC's personality";
  return "";
}

void check_handlers(const Function &function, const TargetMachine &machine) {
  if (!function.hasPersonalityFn() || none_of(instructions(function), may_unwind_to_handler))
    return;
  if (StringRef obstacle = obstacle_to_handlers(function, machine); !obstacle.empty())
    fail(ErrorKind::Compile, &function, " has exception handlers that would never run on ",
         machine.getTargetTriple().str(), ": ", obstacle);
}

void check_coroutines_are_lowered(const Function &function) {
  if (function.isPresplitCoroutine() && !function.isDeclaration())
    fail(ErrorKind::Compile, &function, " is a coroutine that is not lowered yet; optimize the ",
         "module first, at any level");
  for (const Instruction &inst : instructions(function)) {
    auto *call = dyn_cast<CallBase>(&inst);
    Intrinsic::ID id = call ? call->getIntrinsicID() : Intrinsic::not_intrinsic;
    if (id && Intrinsic::getBaseName(id).starts_with("llvm.coro."))
      fail(ErrorKind::Compile, &function, " calls ", call->getCalledFunction(),
           ", which only passes can lower; give each coroutine the attribute presplitcoroutine, "
           "and optimize the module first, at any level");
  }
}

void check_split_stack(const Function &function, const Triple &triple) {
  bool has_segments = triple.isX86() || triple.isARM() || triple.isThumb();
  if (function.hasFnAttribute("split-stack") && !has_segments)
    fail(ErrorKind::Compile, &function, " has the attribute \"split-stack\", but LLVM has no ",
         "segmented stacks for ", triple.str());
}

} // namespace

void check_compilable(Module &module, const TargetMachine &machine) {
  StringSet<> checked_cpus{"", "generic"}, checked_tunings{"", "generic"}, checked_features{""};
  AggregateLimit limit;
  for (Function &function : module) {
    if (function.isDeclaration())
      continue;
    for (Instruction &inst : instructions(function))
      limit.check(inst);
    check_coroutines_are_lowered(function);
    check_handlers(function, machine);
    check_split_stack(function, machine.getTargetTriple());
    auto attribute = [&](StringRef name) {
      return function.getFnAttribute(name).getValueAsString();
    };
    if (StringRef cpu = attribute("target-cpu"); checked_cpus.insert(cpu).second)
      check_cpu(function, cpu, machine);
    if (StringRef cpu = attribute("tune-cpu"); checked_tunings.insert(cpu).second)
      check_cpu_name(function, cpu, machine);
    if (StringRef list = attribute("target-features"); checked_features.insert(list).second)
      check_features(function, list, machine);
  }
}

} // namespace llforge

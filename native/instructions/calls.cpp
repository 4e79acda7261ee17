// call, invoke and callbr, and va_arg on the other side.
#include "instructions/families.h"

namespace llforge {

static const Spellings<CallInst::TailCallKind> tail_kinds{"kind of tail call",
                                                          {{"tail", CallInst::TCK_Tail},
                                                           {"musttail", CallInst::TCK_MustTail},
                                                           {"notail", CallInst::TCK_NoTail}}};

/// Declares another module's function here. Types and attributes cross contexts as data.
static Function *import_function(OperandChecker &checker, LiveModule &home, Function &foreign) {
  if (foreign.hasLocalLinkage() || !foreign.hasName())
    checker.refuse("cannot reach ", &foreign, ", which is private to another module, '",
                   home.module->getName(), "'");
  auto *type = cast<FunctionType>(checker.type(from_type(home, foreign.getFunctionType())));
  if (GlobalValue *known = checker.owner.module->getNamedValue(foreign.getName())) {
    if (!isa<Function>(known) || known->getValueType() != type || known->hasLocalLinkage())
      checker.refuse("cannot declare another module's ", &foreign,
                     ", as the name means something else here");
    return cast<Function>(known);
  }

  AttributeList source = foreign.getAttributes();
  auto copy = [&](AttributeSet set, AttributePlace place) {
    return to_attributes(checker.owner, from_attributes(home, set), place);
  };
  SmallVector<AttributeSet> parameters;
  for (unsigned index = 0; index != foreign.arg_size(); ++index)
    parameters.push_back(copy(source.getParamAttrs(index), AttributePlace::Parameter));
  AttributeSet result = copy(source.getRetAttrs(), AttributePlace::Result);

  checker.owner.count_addition();
  Function *declared =
      Function::Create(type, Function::ExternalLinkage, foreign.getName(), *checker.owner.module);
  erase_on_failure(declared);
  declared->setCallingConv(foreign.getCallingConv());
  if (!declared->isIntrinsic())
    declared->setAttributes(AttributeList::get(checker.llvm(), {}, result, parameters));
  return declared;
}

static Value *to_callee(OperandChecker &checker, Any object) {
  if (Handle *handle = as_handle(object); handle && handle->owner != &checker.owner)
    if (auto *foreign = dyn_cast<Function>(handle->get()))
      return import_function(checker, *handle->owner, *foreign);
  Value *callee = to_value(checker.owner, checker.function, object);
  if (!callee->getType()->isPointerTy())
    checker.refuse("needs a function or a pointer to one, but ", with_type(callee));
  return callee;
}

static FunctionType *signature_of(OperandChecker &checker, Value *callee, Any type_object) {
  auto *global = dyn_cast<GlobalValue>(callee);
  auto *code = dyn_cast<InlineAsm>(callee);
  FunctionType *own = code     ? code->getFunctionType()
                      : global ? dyn_cast<FunctionType>(global->getValueType())
                               : nullptr;
  if (type_object.is_none()) {
    if (!own)
      checker.refuse("through the pointer ", callee,
                     " needs its signature: pass type=FunctionType(...)");
    return own;
  }
  auto *given = dyn_cast<FunctionType>(checker.type(type_object));
  if (!given)
    checker.refuse("needs a FunctionType as its type, not ", checker.type(type_object));
  if (own && own != given && (code || checker.refuses_likely_mistakes))
    checker.refuse("is given the type ", given, ", but ", callee, " has the type ", own);
  return given;
}

/// C reads a variadic argument as at least an int or a double, and would find garbage.
static void check_promoted(OperandChecker &checker, Value *callee, Value *argument) {
  Type *type = argument->getType();
  if (auto *function = dyn_cast<Function>(callee); function && function->isIntrinsic())
    return;
  if (type->isFloatTy())
    checker.refuse(
        "passes ", argument,
        ", a float, where C promotes variadic arguments to double; convert it with fpext");
  if (type->isIntegerTy() &&
      type->getIntegerBitWidth() < std::min(32u, checker.layout().getPointerSizeInBits()))
    checker.refuse(
        "passes ", argument, ", an ", type,
        ", where C promotes variadic arguments to int; convert it to i32 with sext or zext");
}

/// What the three kinds of call share.
struct CallParts {
  CallParts(OperandChecker &checker, Any callee_object, Any argument_objects, Any type_object,
            Any convention_object, Any function_attributes, Any result_attributes,
            Any argument_attributes, Any bundle_objects)
      : callee(to_callee(checker, callee_object)),
        type(signature_of(checker, callee, type_object)) {
    auto *function = dyn_cast<Function>(callee->stripPointerCastsAndAliases());
    CallingConv::ID own = function ? function->getCallingConv() : CallingConv::ID(CallingConv::C);
    convention = convention_object.is_none() ? own : to_calling_convention(convention_object);
    take_arguments(checker, to_tuple(argument_objects));

    nb::tuple sets = to_tuple(argument_attributes);
    if (sets.size() > arguments.size())
      checker.refuse("has ", arguments.size(), " arguments, but attributes for ", sets.size());
    SmallVector<AttributeSet> each;
    for (nb::handle set : sets)
      each.push_back(to_attributes(checker.owner, set, AttributePlace::Parameter,
                                   arguments[each.size()]->getType()));
    attributes = AttributeList::get(
        checker.llvm(), to_attributes(checker.owner, function_attributes, AttributePlace::Function),
        to_attributes(checker.owner, result_attributes, AttributePlace::Result,
                      type->getReturnType()),
        each);

    for (nb::handle bundle : to_tuple(bundle_objects)) {
      nb::tuple f = to_tuple(bundle, 2);
      bundles.emplace_back(to_text(f[0]), map_items(f[1], [&](Any input) {
                             return to_value_or_null(checker.owner, checker.function, input);
                           }));
    }
  }

  template <class Inst> Inst *finish(Inst *inst) const {
    inst->setCallingConv(convention);
    inst->setAttributes(attributes);
    return inst;
  }

  Value *callee;
  FunctionType *type;
  CallingConv::ID convention;
  SmallVector<Value *, 8> arguments;
  AttributeList attributes;
  SmallVector<OperandBundleDef, 0> bundles;

private:
  void take_arguments(OperandChecker &checker, const nb::tuple &objects) {
    size_t fixed = type->getNumParams();
    if (objects.size() < fixed || (objects.size() > fixed && !type->isVarArg()))
      checker.refuse("of ", callee, ", which is ", type, ", needs ",
                     type->isVarArg() ? "at least " : "", fixed,
                     fixed == 1 ? " argument" : " arguments", " but got ", objects.size());
    for (nb::handle object : objects) {
      size_t index = arguments.size();
      Value *argument = index < fixed ? to_value(checker.owner, checker.function, object,
                                                 type->getParamType(index))
                                      : to_value_or_null(checker.owner, checker.function, object);
      if (index < fixed && argument->getType() != type->getParamType(index))
        checker.refuse("of ", callee, " needs ", type->getParamType(index), " as argument ",
                       index + 1, ", but ", with_type(argument));
      if (index >= fixed && checker.refuses_likely_mistakes && convention == CallingConv::C)
        check_promoted(checker, callee, argument);
      arguments.push_back(argument);
    }
  }
};

/// The fields of a call, with those that only its opcode has in their two places.
static nb::tuple read_call(Reader r, CallBase &i, nb::tuple destinations, nb::tuple flags) {
  AttributeList list = i.getAttributes();
  unsigned with_attributes = i.arg_size();
  while (with_attributes && !list.hasParamAttrs(with_attributes - 1))
    --with_attributes;
  nb::tuple settings = nb::make_tuple(
      r(i.getFunctionType()), i.getCallingConv(), from_attributes(r.owner, list.getFnAttrs()),
      from_attributes(r.owner, list.getRetAttrs()),
      tuple_of(seq(with_attributes),
               [&](unsigned index) { return from_attributes(r.owner, list.getParamAttrs(index)); }),
      tuple_of(seq(i.getNumOperandBundles()), [&](unsigned index) {
        OperandBundleUse bundle = i.getOperandBundleAt(index);
        return nb::make_tuple(from_text(bundle.getTagName()), r.each(bundle.Inputs));
      }));
  return nb::tuple(nb::make_tuple(r(i.getCalledOperand()), r.each(i.args())) + destinations +
                   settings + flags);
}

void bind_call_instructions(nb::module_ &m) {
  def_family(
      m, {Op::Call},
      [](OperandChecker &checker, Any callee, Any args, Any type, Any convention, Any attributes,
         Any result_attributes, Any arg_attributes, Any bundles, Any tail, Any fast_math) {
        CallParts c(checker, callee, args, type, convention, attributes, result_attributes,
                    arg_attributes, bundles);
        CallInst::TailCallKind kind = tail.is_none() ? CallInst::TCK_None : tail_kinds.parse(tail);
        FastMathFlags flags = checker.fast_math(fast_math, c.type->getReturnType());
        CallInst *inst = c.finish(CallInst::Create(c.type, c.callee, c.arguments, c.bundles));
        inst->setTailCallKind(kind);
        return with_fast_math(inst, flags);
      },
      [](Reader r, CallInst &i) {
        nb::object tail = i.getTailCallKind() == CallInst::TCK_None
                              ? none()
                              : tail_kinds.spell(i.getTailCallKind());
        return read_call(r, i, nb::tuple(), nb::make_tuple(tail, r.fast_math(i)));
      });

  def_family(
      m, {Op::Invoke},
      [](OperandChecker &checker, Any callee, Any args, Any normal, Any unwind, Any type,
         Any convention, Any attributes, Any result_attributes, Any arg_attributes, Any bundles) {
        CallParts c(checker, callee, args, type, convention, attributes, result_attributes,
                    arg_attributes, bundles);
        return c.finish(InvokeInst::Create(c.type, c.callee, checker.block(normal),
                                           checker.block(unwind), c.arguments, c.bundles));
      },
      [](Reader r, InvokeInst &i) {
        return read_call(r, i, nb::make_tuple(r(i.getNormalDest()), r(i.getUnwindDest())),
                         nb::tuple());
      });

  def_family(
      m, {Op::CallBr},
      [](OperandChecker &checker, Any callee, Any args, Any normal, Any indirect, Any type,
         Any convention, Any attributes, Any result_attributes, Any arg_attributes, Any bundles) {
        CallParts c(checker, callee, args, type, convention, attributes, result_attributes,
                    arg_attributes, bundles);
        auto others = map_items(indirect, [&](Any block) { return checker.block(block); });
        return c.finish(CallBrInst::Create(c.type, c.callee, checker.block(normal), others,
                                           c.arguments, c.bundles));
      },
      [](Reader r, CallBrInst &i) {
        return read_call(r, i, nb::make_tuple(r(i.getDefaultDest()), r.each(i.getIndirectDests())),
                         nb::tuple());
      });

  def_family(
      m, {Op::VAArg},
      [](OperandChecker &checker, Any list, Any type) {
        Value *pointer = checker.pointer(list);
        Type *result = checker.value_type(type);
        return new VAArgInst(pointer, result);
      },
      [](Reader r, VAArgInst &i) {
        return nb::make_tuple(r(i.getPointerOperand()), r(i.getType()));
      });

  def(m, "callee_of",
      [](Live<CallBase> call) { return from_value(call.owner, call->getCalledOperand()); });
  def(m, "arguments_of", [](Live<CallBase> call) { return Reader{call.owner}.each(call->args()); });
}

} // namespace llforge

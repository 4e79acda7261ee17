#include "data/data.h"

#include <llvm/AsmParser/Parser.h>
#include <llvm/IR/AttributeMask.h>
#include <llvm/IR/ConstantRangeList.h>
#include <llvm/Support/SourceMgr.h>

namespace llforge {

/// Whether an integer attribute's value is a plain number, rather than fields packed into one.
static bool is_numeric(Attribute::AttrKind kind) {
  return is_contained({Attribute::Alignment, Attribute::StackAlignment, Attribute::Dereferenceable,
                       Attribute::DereferenceableOrNull},
                      kind);
}

/// The packing changes between LLVM's releases, so data holds the spelling and LLVM reads that.
static uint64_t pack(Attribute::AttrKind kind, const std::string &arguments) {
  std::string text = Attribute::getNameFromAttrKind(kind).str();
  if (!arguments.empty())
    text += "(" + (kind == Attribute::AllocKind ? "\"" + arguments + "\"" : arguments) + ")";
  static StringMap<uint64_t> known;
  if (auto found = known.find(text); found != known.end())
    return found->second;

  if (!all_of(arguments, [](char c) { return isAlnum(c) || StringRef(" ,:_").contains(c); }))
    refuse(text, " is not a valid attribute");
  bool on_function = Attribute::canUseAsFnAttr(kind);
  SoundContext scratch;
  SMDiagnostic error;
  auto module = parseAssemblyString(on_function ? "declare void @f() " + text
                                                : "declare void @f(ptr " + text + ")",
                                    error, scratch);
  if (!module)
    refuse(text, " is not a valid attribute: ", error.getMessage());
  Function &f = *module->begin();
  Attribute parsed = on_function ? f.getFnAttribute(kind) : f.getParamAttribute(0, kind);
  if (!parsed.isValid())
    refuse(text, " says nothing; leave it out");
  return known[text] = parsed.getValueAsInt();
}

static std::string unpack(Attribute attribute) {
  std::string text = attribute.getAsString();
  return StringRef(text).split('(').second.trim("\")").str();
}

static ConstantRange to_range(nb::handle lower, nb::handle upper, unsigned bits) {
  APInt from = to_apint(lower, bits), to = to_apint(upper, bits);
  if (from == to && !from.isZero())
    refuse("the range from ", lower, " to ", upper, " has equal ends");
  return ConstantRange(from, to);
}

static Attribute to_attribute(LiveModule &owner, nb::handle data) {
  LLVMContext &llvm = owner.llvm();
  if (!is_a(data, Export::Attribute) && !is_a(data, Export::StringAttribute))
    refuse("expected an attribute, not ", data);
  nb::tuple f = fields_of(data);
  nb::object value = f[1];
  if (is_a(data, Export::StringAttribute))
    return Attribute::get(llvm, to_text(f[0]), to_text(value));

  Attribute::AttrKind kind = Attribute::getAttrKindFromName(to_text(f[0]));
  if (Attribute::isEnumAttrKind(kind))
    return Attribute::get(llvm, kind);
  if (Attribute::isTypeAttrKind(kind))
    return Attribute::get(llvm, kind, to_type(owner, value));
  if (Attribute::isConstantRangeAttrKind(kind)) {
    nb::tuple range = fields_of(value);
    return Attribute::get(
        llvm, kind, to_range(range[1], range[2], to_type(owner, range[0])->getIntegerBitWidth()));
  }
  if (Attribute::isConstantRangeListAttrKind(kind)) {
    auto ranges = map_items(value, [](nb::handle item) {
      nb::tuple ends = to_tuple(item, 2);
      return to_range(ends[0], ends[1], 64);
    });
    if (ranges.empty() || !ConstantRangeList::isOrderedRanges(ranges))
      refuse(data, " needs ranges that rise and do not touch");
    return Attribute::get(llvm, kind, ranges);
  }
  return Attribute::get(
      llvm, kind, is_numeric(kind) ? to_integer<uint64_t>(value) : pack(kind, to_text(value)));
}

static void check_place(Attribute attribute, AttributePlace place) {
  if (attribute.isStringAttribute() || place == AttributePlace::Variable)
    return;
  Attribute::AttrKind kind = attribute.getKindAsEnum();
  StringRef name = Attribute::getNameFromAttrKind(kind);
  if (place == AttributePlace::Function && !Attribute::canUseAsFnAttr(kind))
    refuse(name, " is not an attribute of functions; it goes on a parameter or result");
  if (place == AttributePlace::Result && !Attribute::canUseAsRetAttr(kind))
    refuse(name, " is not an attribute of results");
  if (place == AttributePlace::Parameter && !Attribute::canUseAsParamAttr(kind))
    refuse(name, " is not an attribute of parameters");
}

AttributeSet to_attributes(LiveModule &owner, nb::handle data, AttributePlace place, Type *type) {
  nb::tuple items = to_tuple(data);
  if (items.size() == 0)
    return {};
  AttrBuilder builder(owner.llvm());
  for (nb::handle item : items) {
    Attribute attribute = to_attribute(owner, item);
    check_place(attribute, place);
    builder.addAttribute(attribute);
  }
  AttributeSet set = AttributeSet::get(owner.llvm(), builder);
  if (type) {
    AttributeMask unfit = AttributeFuncs::typeIncompatible(type, set);
    for (Attribute attribute : set)
      if (attribute.hasKindAsEnum() && unfit.contains(attribute.getKindAsEnum()))
        refuse("the attribute ", attribute.getAsString(), " does not fit a value of type ", type);
  }
  return set;
}

static nb::object value_of(LiveModule &owner, Attribute attribute) {
  auto end = [](const APInt &value) { return from_apint(value, true); };
  if (attribute.isEnumAttribute())
    return none();
  if (attribute.isTypeAttribute())
    return from_type(owner, attribute.getValueAsType());
  if (attribute.isConstantRangeAttribute()) {
    const ConstantRange &range = attribute.getRange();
    return make(Export::Range, make(Export::IntType, range.getBitWidth()), end(range.getLower()),
                end(range.getUpper()));
  }
  if (attribute.isConstantRangeListAttribute())
    return tuple_of(attribute.getValueAsConstantRangeList(), [&](const ConstantRange &range) {
      return nb::make_tuple(end(range.getLower()), end(range.getUpper()));
    });
  return is_numeric(attribute.getKindAsEnum()) ? nb::int_(attribute.getValueAsInt())
                                               : from_text(unpack(attribute));
}

nb::tuple from_attributes(LiveModule &owner, AttributeSet attributes) {
  return tuple_of(attributes, [&](Attribute attribute) {
    auto &cache = owner.context->attribute_data;
    if (auto found = cache.find(attribute.getRawPointer()); found != cache.end())
      return found->second;
    nb::object data =
        attribute.isStringAttribute()
            ? make(Export::StringAttribute, from_text(attribute.getKindAsString()),
                   from_text(attribute.getValueAsString()))
            : make(Export::Attribute,
                   from_text(Attribute::getNameFromAttrKind(attribute.getKindAsEnum())),
                   value_of(owner, attribute));
    cache[attribute.getRawPointer()] = data;
    return data;
  });
}

unsigned to_calling_convention(nb::handle data) {
  return to_unsigned(make(Export::calling_convention_number, data), CallingConv::MaxID);
}

// Python names a set of attributes by its holder and a position.
constexpr int function_position = -2, result_position = -1;

/// Raises unless `holder` has attributes at `position`.
static AttributeList attribute_list(Value *holder, int position) {
  auto *call = dyn_cast<CallBase>(holder);
  auto *function = dyn_cast<Function>(holder);
  if ((!call && !function) || position < function_position ||
      position >= int(call ? call->arg_size() : function->arg_size()))
    refuse(holder, " has no such attributes");
  return call ? call->getAttributes() : function->getAttributes();
}

static void set_attributes(Edit<Value> holder, int position, nb::handle data) {
  LiveModule &owner = holder.owner;
  if (auto *variable = dyn_cast<GlobalVariable>(holder.value))
    return variable->setAttributes(to_attributes(owner, data, AttributePlace::Variable));

  auto *call = dyn_cast<CallBase>(holder.value);
  auto *function = dyn_cast<Function>(holder.value);
  AttributeList list = attribute_list(holder, position);
  AttributeSet set;
  if (position == function_position)
    set = to_attributes(owner, data, AttributePlace::Function);
  else if (position == result_position)
    set = to_attributes(owner, data, AttributePlace::Result,
                        call ? call->getType() : function->getReturnType());
  else
    set = to_attributes(
        owner, data, AttributePlace::Parameter,
        (call ? call->getArgOperand(position) : function->getArg(position))->getType());
  unsigned index = position + 1;
  list = list.removeAttributesAtIndex(owner.llvm(), index)
             .addAttributesAtIndex(owner.llvm(), index, AttrBuilder(owner.llvm(), set));
  call ? call->setAttributes(list) : function->setAttributes(list);
}

void bind_attributes(nb::module_ &m) {
  def_setting(
      m, "attributes",
      [](Live<Value> holder, int position) {
        auto *variable = dyn_cast<GlobalVariable>(holder.value);
        return from_attributes(
            holder.owner, variable ? variable->getAttributes()
                                   : attribute_list(holder, position).getAttributes(position + 1));
      },
      set_attributes);
}

} // namespace llforge

// One row for each kind of debug node: its fields, in the order that LLVM's factory takes them.
#include "data/debug_fields.h"
#include "ir/hazards.h"

namespace llforge {
using namespace debug_fields;

namespace {

bool is_sound(const auto &) { return true; }
bool is_sound(MDString *text) { return !text || text->getMetadataID() == Metadata::MDStringKind; }
bool is_sound(const std::optional<DIFile::ChecksumInfo<MDString *>> &checksum) {
  return !checksum || is_sound(checksum->Value);
}

template <class Codec, class Getter> struct Field {
  const char *name;
  Getter getter;
  /// The name as Python's string. It is made at first use, as workers have no Python.
  mutable PyObject *key = nullptr;

  nb::object read(MetadataReader reader, const auto &node) const {
    return Codec::read(reader, (node.*getter)());
  }

  auto write(Writer &writer, nb::handle data, const char *kind) const {
    if (!key)
      key = owned(PyUnicode_InternFromString(name)).release().ptr();
    try {
      return Codec::write(writer, data.attr(nb::handle(key)));
    } catch (Failure &failure) {
      if (!StringRef(failure.message).starts_with("DI"))
        failure.message = message(kind, ".", name, ": ", failure.message);
      throw;
    }
  }
};

template <class Codec = void, class Result, class Node>
auto field(const char *name, Result (Node::*getter)() const) {
  using Chosen = std::conditional_t<std::is_void_v<Codec>, Plain<std::decay_t<Result>>, Codec>;
  return Field<Chosen, decltype(getter)>{name, getter};
}

using FieldReader = std::function<nb::object(MetadataReader, const MDNode &)>;

struct Kind {
  Export python_class;
  StringMap<FieldReader> readers;
  /// In the order of the data class's fields, from the first use on.
  SmallVector<const FieldReader *> ordered_readers;
  std::function<bool(const MDNode &)> has_sound_strings;
  std::function<MDNode *(Writer &, nb::handle, bool distinct)> write;
};

std::map<unsigned, Kind> kinds;
StringMap<unsigned> kind_ids;

template <class Node, class... Fields>
void add_kind(unsigned id, Export python_class, const char *name, Fields... fields) {
  kind_ids[name] = id;
  kinds[id].has_sound_strings = [=]([[maybe_unused]] const MDNode &node) {
    return (is_sound((cast<Node>(node).*fields.getter)()) && ...);
  };
  kinds[id].python_class = python_class;
  (kinds[id].readers.try_emplace(fields.name,
                                 [fields](MetadataReader reader, const MDNode &node) {
                                   return fields.read(reader, cast<Node>(node));
                                 }),
   ...);
  kinds[id].write = [=](Writer &writer, [[maybe_unused]] nb::handle data, bool distinct) {
    std::tuple<decltype(fields.write(writer, data, name))...> values{
        fields.write(writer, data, name)...};
    return std::apply(
        [&](auto &...values) -> MDNode * {
          if constexpr (!is_one_of<Node, DICompileUnit, DIAssignID>::value)
            if (!distinct)
              return Node::get(writer.llvm, values...);
          return Node::getDistinct(writer.llvm, values...);
        },
        values);
  };
}

#define KIND(Node, ...)                                                                            \
  {                                                                                                \
    using N = Node;                                                                                \
    add_kind<N>(Metadata::Node##Kind, Export::Node, #Node __VA_OPT__(, ) __VA_ARGS__);             \
  }

// Fields that many kinds share.
#define TAG field<Tag>("tag", &N::getTag)
#define NAME field("name", &N::getRawName)
#define FILE_ field("file", &N::getRawFile)
#define LINE field("line", &N::getLine)
#define SCOPE field("scope", &N::getRawScope)
#define LOCAL_SCOPE field<Required>("scope", &N::getRawScope)
#define TYPE field("type", &N::getRawType)
#define BASE_TYPE field("base_type", &N::getRawBaseType)
#define SIZE field("size", &N::getRawSizeInBits)
#define ALIGN field("align", &N::getAlignInBits)
#define OFFSET field("offset", &N::getRawOffsetInBits)
#define ENCODING field<Encoding>("encoding", &N::getEncoding)
#define FLAGS field("flags", &N::getFlags)
#define ELEMENTS field("elements", &N::getRawElements)
#define TEMPLATE_PARAMS field("template_params", &N::getRawTemplateParams)
#define ANNOTATIONS field("annotations", &N::getRawAnnotations)
#define BOUNDS                                                                                     \
  field("lower_bound", &N::getRawLowerBound), field("upper_bound", &N::getRawUpperBound),          \
      field("stride", &N::getRawStride)

// clang-format off
void add_types() {
  KIND(DIBasicType, TAG, NAME, SIZE, ALIGN, ENCODING,
       field("num_extra_inhabitants", &N::getNumExtraInhabitants),
       field("data_size", &N::getDataSizeInBits), FLAGS)
  KIND(DIFixedPointType, TAG, NAME, SIZE, ALIGN, ENCODING, FLAGS,
       field<FixedPointKind>("kind", &N::getKind), field("factor", &N::getFactorRaw),
       field("numerator", &N::getNumeratorRaw), field("denominator", &N::getDenominatorRaw))
  KIND(DIStringType, TAG, NAME, field("string_length", &N::getRawStringLength),
       field("string_length_expression", &N::getRawStringLengthExp),
       field("string_location_expression", &N::getRawStringLocationExp), SIZE, ALIGN, ENCODING)
  KIND(DIDerivedType, TAG, NAME, FILE_, LINE, SCOPE, BASE_TYPE, SIZE, ALIGN, OFFSET,
       field("dwarf_address_space", &N::getDWARFAddressSpace),
       field("ptr_auth", &N::getPtrAuthData), FLAGS, field("extra_data", &N::getRawExtraData),
       ANNOTATIONS)
  KIND(DISubrangeType, NAME, FILE_, LINE, SCOPE, SIZE, ALIGN, FLAGS, BASE_TYPE, BOUNDS,
       field("bias", &N::getRawBias))
  KIND(DICompositeType, TAG, NAME, FILE_, LINE, SCOPE, BASE_TYPE, SIZE, ALIGN, OFFSET, FLAGS,
       ELEMENTS, field<Language>("runtime_lang", &N::getRuntimeLang),
       field<EnumKind>("enum_kind", &N::getEnumKind),
       field("vtable_holder", &N::getRawVTableHolder), TEMPLATE_PARAMS,
       field("identifier", &N::getRawIdentifier), field("discriminator", &N::getRawDiscriminator),
       field("data_location", &N::getRawDataLocation), field("associated", &N::getRawAssociated),
       field("allocated", &N::getRawAllocated), field("rank", &N::getRawRank), ANNOTATIONS,
       field("specification", &N::getRawSpecification),
       field("num_extra_inhabitants", &N::getNumExtraInhabitants),
       field("bit_stride", &N::getRawBitStride))
  KIND(DISubroutineType, FLAGS, field<Convention>("cc", &N::getCC),
       field("types", &N::getRawTypeArray))
  KIND(DISubrange, field("count", &N::getRawCountNode), BOUNDS)
  KIND(DIGenericSubrange, field("count", &N::getRawCountNode), BOUNDS)
  KIND(DIEnumerator, field("value", &N::getValue), field("is_unsigned", &N::isUnsigned), NAME)
  KIND(DITemplateTypeParameter, NAME, TYPE, field("defaulted", &N::isDefault))
  KIND(DITemplateValueParameter, TAG, NAME, TYPE, field("defaulted", &N::isDefault),
       field("value", &N::getValue))
  KIND(DIObjCProperty, NAME, FILE_, LINE, field("getter", &N::getRawGetterName),
       field("setter", &N::getRawSetterName), field("attributes", &N::getAttributes), TYPE)
}

void add_scopes() {
  KIND(DIFile, field("filename", &N::getRawFilename), field("directory", &N::getRawDirectory),
       field("checksum", &N::getRawChecksum), field<Source>("source", &N::getRawSource))
  KIND(DICompileUnit, field("language", &N::getSourceLanguage), FILE_,
       field("producer", &N::getRawProducer), field("is_optimized", &N::isOptimized),
       field("command_line", &N::getRawFlags), field("runtime_version", &N::getRuntimeVersion),
       field("split_debug_filename", &N::getRawSplitDebugFilename),
       field<EmissionKind, N::DebugEmissionKind, N>("emission_kind", &N::getEmissionKind),
       field("enums", &N::getRawEnumTypes), field("retained_types", &N::getRawRetainedTypes),
       field("globals", &N::getRawGlobalVariables), field("imports", &N::getRawImportedEntities),
       field("macros", &N::getRawMacros), field("dwo_id", &N::getDWOId),
       field("split_debug_inlining", &N::getSplitDebugInlining),
       field("debug_info_for_profiling", &N::getDebugInfoForProfiling),
       field<NameTableKind, N::DebugNameTableKind, N>("name_table_kind", &N::getNameTableKind),
       field("ranges_base_address", &N::getRangesBaseAddress), field("sysroot", &N::getRawSysRoot),
       field("sdk", &N::getRawSDK))
  KIND(DISubprogram, SCOPE, NAME, field("linkage_name", &N::getRawLinkageName), FILE_, LINE, TYPE,
       field("scope_line", &N::getScopeLine), field("containing_type", &N::getRawContainingType),
       field("virtual_index", &N::getVirtualIndex), field("this_adjustment", &N::getThisAdjustment),
       FLAGS, field("sp_flags", &N::getSPFlags), field("unit", &N::getRawUnit), TEMPLATE_PARAMS,
       field("declaration", &N::getRawDeclaration),
       field("retained_nodes", &N::getRawRetainedNodes),
       field("thrown_types", &N::getRawThrownTypes), ANNOTATIONS,
       field("target_func_name", &N::getRawTargetFuncName),
       field("key_instructions", &N::getKeyInstructionsEnabled))
  KIND(DILexicalBlock, LOCAL_SCOPE, FILE_, LINE, field("column", &N::getColumn))
  KIND(DILexicalBlockFile, LOCAL_SCOPE, FILE_, field("discriminator", &N::getDiscriminator))
  KIND(DINamespace, SCOPE, NAME, field("export_symbols", &N::getExportSymbols))
  KIND(DIModule, FILE_, SCOPE, NAME, field("config_macros", &N::getRawConfigurationMacros),
       field("include_path", &N::getRawIncludePath), field("apinotes", &N::getRawAPINotesFile),
       field("line", &N::getLineNo), field("is_decl", &N::getIsDecl))
  KIND(DICommonBlock, SCOPE, field("declaration", &N::getRawDecl), NAME, FILE_,
       field("line", &N::getLineNo))
}

void add_entities() {
  KIND(DILocation, LINE, field("column", &N::getColumn), SCOPE,
       field("inlined_at", &N::getRawInlinedAt), field("is_implicit_code", &N::isImplicitCode),
       field<Bits<61>>("atom_group", &N::getAtomGroup),
       field<Bits<3>>("atom_rank", &N::getAtomRank))
  KIND(DIGlobalVariable, SCOPE, NAME, field("linkage_name", &N::getRawLinkageName), FILE_, LINE,
       TYPE, field("is_local", &N::isLocalToUnit), field("is_definition", &N::isDefinition),
       field("declaration", &N::getRawStaticDataMemberDeclaration), TEMPLATE_PARAMS, ALIGN,
       ANNOTATIONS)
  KIND(DIGlobalVariableExpression, field("var", &N::getRawVariable),
       field("expr", &N::getRawExpression))
  KIND(DILocalVariable, LOCAL_SCOPE, NAME, FILE_, LINE, TYPE,
       field<Bits<16>>("arg", &N::getArg), FLAGS, ALIGN, ANNOTATIONS)
  KIND(DILabel, LOCAL_SCOPE, NAME, FILE_, LINE, field("column", &N::getColumn),
       field("is_artificial", &N::isArtificial), field("coro_suspend_idx", &N::getCoroSuspendIdx))
  KIND(DIImportedEntity, TAG, SCOPE, field("entity", &N::getRawEntity), FILE_, LINE, NAME, ELEMENTS)
  KIND(DIMacro, field<Macinfo>("macinfo", &N::getMacinfoType), LINE, NAME,
       field("value", &N::getRawValue))
  KIND(DIMacroFile, field<Macinfo>("macinfo", &N::getMacinfoType), LINE, FILE_,
       field("nodes", &N::getRawElements))
  KIND(DIExpression, field<Operations>("operations", &N::getElements))
  KIND(GenericDINode, TAG, field("header", &N::getRawHeader),
       field<Operands, N::op_range, N>("operands", &N::dwarf_operands))
  KIND(DIAssignID)
}
// clang-format on

// As the core is loaded, since workers need the table too.
[[maybe_unused]] const bool has_kinds = [] {
  add_types();
  add_scopes();
  add_entities();
  return true;
}();

ArrayRef<const FieldReader *> ordered_readers(Kind &kind) {
  if (kind.ordered_readers.size() != kind.readers.size()) {
    nb::object names = exported(kind.python_class).attr("__struct_fields__");
    kind.ordered_readers = map_items(to_tuple(names, kind.readers.size()), [&](nb::handle name) {
      auto found = kind.readers.find(to_text(name));
      if (found == kind.readers.end())
        fail(ErrorKind::Other, "the core cannot read the field ", name, " of a debug node");
      return &std::as_const(found->second);
    });
  }
  return kind.ordered_readers;
}

} // namespace

MDNode *debug_node_from_data(LiveModule &owner, nb::handle data, bool distinct,
                             MetadataMaker make) {
  auto id = kind_ids.find(to_text(owned(PyType_GetName(Py_TYPE(data.ptr())))));
  if (id == kind_ids.end())
    refuse(data, " is not a kind of debug node that LLVM has");
  Writer writer{owner.llvm(), make};
  return kinds.at(id->second).write(writer, data, distinct);
}

nb::object debug_node_to_data(const MDNode *node, MetadataReader read) {
  Kind &kind = kinds.at(node->getMetadataID());
  nb::tuple fields = tuple_of(ordered_readers(kind),
                              [&](const FieldReader *field) { return (*field)(read, *node); });
  return owned(PyObject_CallObject(exported(kind.python_class).ptr(), fields.ptr()));
}

nb::object debug_node_to_data(LiveModule &owner, const MDNode *node) {
  return debug_node_to_data(node, [&](const Metadata *part) { return from_metadata(owner, part); });
}

bool has_sound_strings(const MDNode *node) {
  return isa<MDTuple>(node) || kinds.at(node->getMetadataID()).has_sound_strings(*node);
}

} // namespace llforge

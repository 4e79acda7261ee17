// The classes and functions that Python hands to the core, each by its name in Python.
#pragma once

#include "binding/prelude.h"

// clang-format off
#define LLFORGE_IR_EXPORTS(X)                                                                      \
  X(AddressConstant) X(Alias) X(Argument) X(ArrayType) X(Attribute) X(Block) X(BlockAddress)       \
  X(CallInstruction) X(CatchSwitchInstruction) X(Comdat) X(CompileError) X(Constant)               \
  X(ConstantAggregate) X(ConstantData) X(ConstantExpr) X(ConstantFloat) X(ConstantInt)             \
  X(ConstantSplat) X(DIArgList) X(DIAssignID) X(DIBasicType) X(DICommonBlock) X(DICompileUnit)     \
  X(DICompositeType) X(DIDerivedType) X(DIEnumerator) X(DIExpression) X(DIFile)                    \
  X(DIFixedPointType) X(DIGenericSubrange) X(DIGlobalVariable) X(DIGlobalVariableExpression)       \
  X(DIImportedEntity) X(DILabel) X(DILexicalBlock) X(DILexicalBlockFile) X(DILocalVariable)        \
  X(DILocation) X(DIMacro) X(DIMacroFile) X(DIModule) X(DINamespace) X(DIObjCProperty)             \
  X(DIStringType) X(DISubprogram) X(DISubrange) X(DISubrangeType) X(DISubroutineType)              \
  X(DITemplateTypeParameter) X(DITemplateValueParameter) X(DSOLocalEquivalent) X(DbgAssign)        \
  X(DbgDeclare) X(DbgDeclareValue) X(DbgLabel) X(DbgValue) X(DebugNode) X(DebugRecord)             \
  X(Diagnostic) X(Error) X(FAST_MATH_BY_MASK) X(FileError) X(Function) X(FunctionType)             \
  X(GenericDINode) X(Global) X(GlobalVariable) X(IFunc) X(INSTRUCTION_CLASSES)                     \
  X(IndirectBrInstruction) X(InlineAsm) X(Instruction) X(InstructionData) X(IntType)               \
  X(LandingPadInstruction) X(LinkError) X(Local) X(Location) X(Metadata) X(MetadataRef)            \
  X(MetadataValue) X(NoCFI) X(Null) X(Opcode) X(Operand) X(OperandError) X(OutOfRangeError)        \
  X(ParseError) X(PhiInstruction) X(PointerType) X(Poison) X(PtrAuth) X(Range) X(SIMPLE_TYPES)     \
  X(SanitizerFlags) X(StaleHandleError) X(StringAttribute) X(StructType) X(SwitchInstruction)      \
  X(TargetExtensionType) X(TransformError) X(Type) X(Undef) X(VectorType) X(VerifyError)           \
  X(astuple) X(calling_convention_number) X(make_constant) X(describe) X(fast_math_mask)

// These come when llforge.jit is imported.
#define LLFORGE_JIT_EXPORTS(X)                                                                     \
  X(address_in) X(describe_items) X(flush_output) X(integer_bits) X(items_fit) X(trap_error)       \
  X(exception_named) X(check_array_class) X(import_tensor) X(points_into_python)
// clang-format on

namespace llforge {

#define LLFORGE_ENUMERATOR(name) name,
enum class Export {
  LLFORGE_IR_EXPORTS(LLFORGE_ENUMERATOR) LLFORGE_JIT_EXPORTS(LLFORGE_ENUMERATOR)
};
#undef LLFORGE_ENUMERATOR

nb::handle exported(Export name);

} // namespace llforge

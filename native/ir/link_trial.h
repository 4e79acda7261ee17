// What a link is tried on, since LLVM's linker leaves its destination half changed when it fails.
#pragma once

#include "binding/errors.h"

#include <llvm/ADT/SetVector.h>

namespace llforge {

/// Adds the objects and aliases of `destination` that a link of `source` can look at or replace:
/// those that share a name or a comdat with it.
void find_counterparts(const Module &source, Module &destination, SetVector<GlobalValue *> &found);

/// A module that links as `destination` does with the sources of these counterparts. It has the
/// flags and, without their contents, the counterparts. All but the bodies must be valid.
std::unique_ptr<Module> trial_module(const Module &destination,
                                     ArrayRef<GlobalValue *> counterparts);

/// Gives a declaration the least that makes it a definition with `linkage`.
void define_trivially(GlobalObject &object, GlobalValue::LinkageTypes linkage);

} // namespace llforge

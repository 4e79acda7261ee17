// Reading nodes with something other than handles in the place of their operands.
#pragma once

#include "data/data.h"

namespace llforge {

/// Gives what stands for an operand in data.
using MetadataReader = function_ref<nb::object(const Metadata *)>;

/// Calls `read` in the order of the data class's fields.
nb::object debug_node_to_data(const MDNode *node, MetadataReader read);

} // namespace llforge

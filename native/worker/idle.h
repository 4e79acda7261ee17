// Work that a worker does between two jobs, while its caller is busy with the reply.
#pragma once

#include "binding/prelude.h"

namespace llforge {

/// Has `work` run once the current job is answered. Outside a worker it never runs.
void after_reply(std::function<void()> work);

} // namespace llforge

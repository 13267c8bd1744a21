#pragma once

#include "worker/worker.h"

namespace stoker {

// `stoker worker`: passes the requests on its standard input to a worker on this machine. A kernel that
// crashes or hangs costs that process, and not the login or the place in a queue. So the command can also
// tell a kernel's fault from a lost line. Where `own` asks for any device, the command's wish decides.
[[noreturn]] void relay(const DeviceRequest& own);

}  // namespace stoker

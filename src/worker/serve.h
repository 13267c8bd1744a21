#pragma once

// The worker's side.

namespace stoker {

// The hidden command `stoker worker`, which takes no arguments: serves a GPU over standard input and output
// until the other side leaves. Returns the exit code.
int serve_gpu();

}  // namespace stoker

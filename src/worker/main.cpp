// stoker-emulator: the worker for --device cpu. It is a program of its own so that stoker needs no LLVM.

#include <unistd.h>

#include <cstdio>

#include "device/emulator/emulator.h"
#include "worker/serve.h"

int main(int argc, char** /*argv*/) {
  using namespace stoker;
  if (argc > 1 || isatty(STDIN_FILENO) != 0) {
    std::fputs("stoker starts this program itself. Use `stoker check --device cpu`.\n", stderr);
    return 2;
  }
  const auto make_device = [](const protocol::Hello& hello) {
    DeviceInfo card = usual_card(hello.arch);
    if (hello.sm_count > 0) card.sm_count = hello.sm_count;
    return make_emulator(std::move(card));
  };
  serve_device({.code_kind = CodeKind::Ptx, .make_device = make_device});
}

#include "llm/outline.h"

#include <algorithm>
#include <array>
#include <vector>

#include "kernel/tokens.h"

namespace stoker {
namespace {

constexpr int kShortBodyLines = 4;

constexpr std::array<std::string_view, 12> kHostWords{"cudaMalloc",
                                                      "cudaMemcpy",
                                                      "cudaMemset",
                                                      "cudaMemsetAsync",
                                                      "cudaDeviceSynchronize",
                                                      "cudaLaunchKernel",
                                                      "cudaLaunchKernelEx",
                                                      "cudaFuncSetAttribute",
                                                      "cudaStream_t",
                                                      "cudaError_t",
                                                      "torch",
                                                      "PYBIND11_MODULE"};

// Anything outside all braces but a namespace's that has a body in braces.
struct Definition {
  size_t begin = 0;  // offsets in the text
  size_t body = 0;
  size_t end = 0;
  bool is_kernel = false;
  bool is_device = false;
  bool is_host = false;
};

void notice(const std::vector<Token>& tokens, size_t i, bool in_head, Definition& definition) {
  const std::string& word = tokens[i].text;
  if (word == "__global__") definition.is_kernel = true;
  if (word == "__device__") definition.is_device = true;
  const bool launches =
      word == "<" && i + 2 < tokens.size() && tokens[i + 1].text == "<" && tokens[i + 2].text == "<";
  if (launches || (in_head && word == "main") || std::ranges::count(kHostWords, word) > 0)
    definition.is_host = true;
}

std::vector<Definition> definitions_in(std::string_view text) {
  std::vector<Token> tokens = without_comments(tokenize(text));
  std::erase_if(tokens, [](const Token& token) { return token.in_directive; });
  std::vector<Definition> found;
  Definition current;
  size_t first = 0;  // of the tokens of `current`
  int depth = 0;
  for (size_t i = 0; i < tokens.size(); ++i) {
    const Token& token = tokens[i];
    if (i == first) current = {.begin = token.begin};
    notice(tokens, i, depth == 0, current);
    const bool opens_scope =
        tokens[first].text == "namespace" || (i == first + 2 && tokens[first].text == "extern");
    if (depth == 0 && (token.text == ";" || token.text == "}" || (token.text == "{" && opens_scope))) {
      first = i + 1;
    } else if (token.text == "{" && depth++ == 0) {
      current.body = token.begin;
    } else if (token.text == "}" && --depth == 0) {
      current.end = token.end;
      found.push_back(current);
      first = i + 1;
    }
  }
  return found;
}

}  // namespace

std::string outline_of(std::string_view kernel) {
  std::string outline;
  size_t copied = 0;
  for (const Definition& definition : definitions_in(kernel)) {
    const std::string_view body = kernel.substr(definition.body, definition.end - definition.body);
    if (definition.is_kernel || std::ranges::count(body, '\n') <= kShortBodyLines) continue;
    outline.append(kernel.substr(copied, definition.body - copied)).append("{ ... }");
    copied = definition.end;
  }
  return outline.append(kernel.substr(copied));
}

std::string without_host_code(std::string kernel) {
  const std::vector<Definition> definitions = definitions_in(kernel);
  for (size_t i = definitions.size(); i-- > 0;) {
    const Definition& definition = definitions[i];
    if (!definition.is_host || definition.is_kernel || definition.is_device) continue;
    const size_t bytes = definition.end - definition.begin;
    kernel.replace(definition.begin, bytes,
                   std::ranges::count(std::string_view(kernel).substr(definition.begin, bytes), '\n'), '\n');
  }
  return kernel;
}

}  // namespace stoker

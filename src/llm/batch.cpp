#include "llm/batch.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <set>

#include "base/error.h"
#include "base/json.h"
#include "base/text.h"
#include "llm/request.h"
#include "llm/response.h"

namespace stoker {
namespace {

constexpr const char* kRequestsFolder = "requests";
constexpr const char* kRepliesFolder = "replies";
constexpr const char* kRequestsFile = "requests.jsonl";

// Null unless the line is an object with a custom_id.
Json parse_line(const std::string& line) {
  try {
    Json entry = parse_json(normalize_text(line));
    return entry.is_object() && entry.contains("custom_id") && entry["custom_id"].is_string() ? entry
                                                                                              : Json();
  } catch (const JsonSyntaxError&) {
    return nullptr;
  }
}

Answer answer_of(Json entry) {
  Json& response = entry["response"];
  if (!response.is_object())
    return read_response(Dialect::Chat, {.status = 200, .body = dump_json({{"error", entry["error"]}})});
  const Json& status = response["status_code"];
  const int code = status.is_number_integer() ? status.get<int>() : 200;
  const Json& body = response["body"];
  return read_response(body.contains("output") ? Dialect::Responses : Dialect::Chat,
                       {.status = code, .body = dump_json(body)});
}

std::set<Path> files_in(const Path& folder) {
  std::set<Path> paths;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error))
    if (entry.is_regular_file(error)) paths.insert(entry.path());
  return paths;
}

}  // namespace

BatchFolder::BatchFolder(Path folder, std::string op, std::string effort)
    : folder_(std::move(folder)), op_(std::move(op)), effort_(std::move(effort)) {
  for (const char* part : {kRequestsFolder, kRepliesFolder}) {
    std::error_code error;
    std::filesystem::create_directories(folder_ / part, error);
    if (error)
      throw UserError(fmt::format("{}: cannot keep a batch here: {}", folder_.string(), error.message()));
  }
}

std::string BatchFolder::name(int64_t number) const { return fmt::format("{}-{:03}", op_, number); }

bool BatchFolder::holds(int64_t number) const {
  std::error_code error;
  return std::filesystem::exists(request_path(number), error);
}

void BatchFolder::add(const BatchRequest& request) const {
  const Prompt& prompt = request.prompt;
  const Json body = parse_json(request_body({.model = request.model, .effort = effort_}, prompt,
                                            {.streams = false, .has_newer_limit_field = true}));
  const Json line{{"custom_id", name(request.number)},
                  {"method", "POST"},
                  {"url", "/v1/chat/completions"},
                  {"body", body}};
  const Path index = folder_ / kRequestsFile;
  write_file_atomically(index, try_read_file(index).value_or("") + dump_json(line) + '\n');
  write_file_atomically(request_path(request.number), prompt.system + "\n\n" + prompt.user + '\n');
}

void BatchFolder::keep_only(const std::vector<int64_t>& numbers) const {
  std::set<std::string> names;
  for (const int64_t number : numbers) names.insert(name(number));
  const Path index = folder_ / kRequestsFile;
  std::string kept;
  for (const std::string& line : split(try_read_file(index).value_or(""), '\n'))
    if (const Json entry = parse_line(line);
        !entry.is_null() && names.erase(entry["custom_id"].get<std::string>()) > 0)
      kept += line + '\n';
  write_file_atomically(index, kept);
}

BatchFolder::Answers BatchFolder::answers(const std::vector<int64_t>& numbers) const {
  std::map<std::string, int64_t> wanted;
  for (const int64_t number : numbers) wanted[name(number)] = number;

  Answers answers;
  for (const Path& path : files_in(folder_ / kRepliesFolder)) {
    if (path.extension() == ".jsonl") {
      read_results(path, wanted, answers);
    } else if (const auto found = wanted.find(path.stem().string()); found != wanted.end()) {
      try {
        std::string text = read_text_file(path);
        if (!trim(text).empty())
          answers.by_number.insert_or_assign(found->second, Reply{.text = std::move(text)});
      } catch (const UserError& error) {
        answers.problems.emplace_back(error.what());
      }
    } else if (!path.filename().string().starts_with(op_ + '-') &&
               !path.filename().string().starts_with('.')) {
      answers.problems.push_back(
          fmt::format("{}: a reply is named for its request, as in {}.txt", path.string(), name(1)));
    }
  }
  return answers;
}

void BatchFolder::read_results(const Path& path, const std::map<std::string, int64_t>& wanted,
                               Answers& answers) const {
  std::ifstream file(path);
  if (!file) answers.problems.push_back(path.string() + ": cannot be read");
  bool complained = false;
  std::string line;
  for (int number = 1; std::getline(file, line); ++number) {
    if (trim(line).empty()) continue;
    Json entry = parse_line(line);
    if (entry.is_null() || !(entry.contains("response") || entry.contains("error"))) {
      if (!std::exchange(complained, true))
        answers.problems.push_back(
            fmt::format("{}:{}: this is no line of a batch's results", path.string(), number));
      continue;
    }
    const auto found = wanted.find(entry["custom_id"].get<std::string>());
    if (found == wanted.end()) continue;
    const auto known = answers.by_number.find(found->second);
    if (known == answers.by_number.end() || std::holds_alternative<ModelFailure>(known->second))
      answers.by_number.insert_or_assign(found->second, answer_of(std::move(entry)));
  }
}

Path BatchFolder::request_path(int64_t number) const {
  return folder_ / kRequestsFolder / (name(number) + ".txt");
}

}  // namespace stoker

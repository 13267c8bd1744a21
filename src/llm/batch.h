#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/files.h"
#include "llm/model.h"

namespace stoker {

struct BatchRequest {
  int64_t number = 0;
  std::string model;
  Prompt prompt;
};

// The folder of --batch. docs/models.md gives its layout.
class BatchFolder {
 public:
  // Makes the folder. Throws UserError.
  BatchFolder(Path folder, std::string op, std::string effort);

  // "rmsnorm-007": the custom_id of the request, and the stem of its files.
  std::string name(int64_t number) const;

  // Whether the request's text file is there. To delete it withdraws the request.
  bool holds(int64_t number) const;

  // Writes the text file, and adds the request to the JSONL file.
  void add(const BatchRequest& request) const;

  // Leaves only these requests in the JSONL file.
  void keep_only(const std::vector<int64_t>& numbers) const;

  struct Answers {
    std::map<int64_t, Answer> by_number;
    std::vector<std::string> problems;  // files and lines that cannot be read
  };

  // Those that the folder has for these requests. A reply counts before a failure.
  Answers answers(const std::vector<int64_t>& numbers) const;

 private:
  void read_results(const Path& path, const std::map<std::string, int64_t>& wanted, Answers& answers) const;
  Path request_path(int64_t number) const;

  Path folder_;
  std::string op_;
  std::string effort_;
};

}  // namespace stoker

#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/files.h"
#include "store/database.h"
#include "store/records.h"

namespace stoker {

inline constexpr int kJournalVersion = 3;

// What a run is about. Its results mean nothing for another subject.
struct RunSubject {
  std::string op;
  std::string dims;   // as messages show them: "M=64, N=128"
  std::string graph;  // the traced graph's JSON
  std::string spec;   // the spec's text when the run began; kept for reports and not compared
};

// The record of a run, in FOLDER/journal.sqlite. A write survives the end of the process, however abrupt,
// once its call returns. Any thread may call.
class Journal {
 public:
  // Begins a run or reopens one. Throws UserError if the folder holds a run of another subject or
  // format, or if another process has the run open.
  Journal(const Path& folder, const RunSubject& subject);

  // Each ignores the record's own id, and returns the new one.
  RowId add(const DesignRecord& design);
  RowId add(const CandidateRecord& candidate);
  RowId add(const CheckRecord& check);
  RowId add(const RequestRecord& request);

  void begin_command(const CommandRecord& command);
  void end_command(std::string_view ending);

  void add_reply(const ReplyRecord& reply);  // as it came, with nothing of what was made of it
  void add_champion(RowId candidate, double time_us);
  void revise_time(RowId candidate, double time_us);
  void refute(RowId candidate, const std::string& failure, const std::string& detail);
  void record_failure(const RequestRecord& request);  // and what it still holds
  void record_reading(const ReplyRecord& reply);
  void save(const Checkpoint& checkpoint);

  // In the order in which they were added.
  std::vector<DesignRecord> designs();
  std::vector<CandidateRecord> candidates();
  std::vector<RequestRecord> requests();
  std::vector<ReplyRecord> replies();
  std::vector<RowId> champions();  // their candidates

  int64_t check_count();
  Checkpoint checkpoint();

 private:
  void create(const RunSubject& subject);
  void require_subject(const Path& folder, const RunSubject& subject);

  Descriptor lock_;
  Database database_;
};

}  // namespace stoker

#pragma once

#include <string>
#include <vector>

#include "base/descriptor.h"
#include "base/files.h"
#include "store/database.h"
#include "store/records.h"
#include "store/reserve.h"
#include "store/subject.h"

namespace stoker {

inline constexpr const char* kJournalName = "journal.sqlite";  // in a run's folder

// Users keep runs of format 3, so a later one needs a migration, and a dump in tests/data/runs.
inline constexpr int kJournalVersion = 3;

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
  void add_champion(RowId candidate, double time_us, std::string_view card = {});
  void revise_time(RowId candidate, double time_us);
  void refute(RowId candidate, const std::string& failure, const std::string& detail);
  void record_failure(const RequestRecord& request);  // and what it still holds
  void record_reading(const ReplyRecord& reply);
  void save(const SearchState& checkpoint);

  // In the order in which they were added.
  std::vector<DesignRecord> designs();
  std::vector<CandidateRecord> candidates();
  std::vector<RequestRecord> requests();  // these two without their texts
  std::vector<ReplyRecord> replies();
  std::vector<RowId> champions();  // their candidates

  ExchangeTexts texts(RowId request);
  int64_t check_count();
  SearchState checkpoint();

  // Whether the disk has filled, so that only a few more writes will fit. The run should then end.
  bool is_full() const { return reserve_.is_released(); }

 private:
  void keep(const std::function<void()>& writes);
  int64_t write(std::string_view sql, const Database::Values& values);
  void create(const RunSubject& subject);
  void require_subject(const Path& folder, const RunSubject& subject);

  Descriptor lock_;
  Reserve reserve_;
  Database database_;
};

}  // namespace stoker

#include "process/runner/prefix_search.h"

#include <algorithm>
#include <array>
#include <nlohmann/json.hpp>

#include "services/telemetry/redactor.h"

namespace proxyd::runner {
namespace {

using jobs::State;

// Pages through every job's status, and fails if two IDs match the prefix.
class FindJobByPrefix final : public JobCommandExecutor {
 public:
  FindJobByPrefix(Params params, std::string prefix, DescribeJob describe)
      : JobCommandExecutor(std::move(params)), prefix_(std::move(prefix)), describe_(describe) {}

 private:
  // Small pages leave room in the store's queue for clients' operations.
  static constexpr uint32_t kPageSize = jobs::op::kChunk / 4;
  // States are in life-cycle order, so that a job that advances during the search is still found.
  static constexpr std::array kStates{State::queued, State::running, State::done, State::dead,
                                      State::cancelled};

  void visit_queue() override { read_page(0, {}, kPageSize); }

  void read_page(size_t state, WallTime from, uint32_t page_limit) {
    if (state == kStates.size()) return next_queue();
    perform(jobs::op::List{kStates[state], page_limit, from},
            [this, state, page_limit](const jobs::Reply& page) {
              for (const jobs::Job& job : page.jobs) {
                if (!consider(job.status)) return;
              }
              if (page.jobs.size() < page_limit) return read_page(state + 1, {}, kPageSize);
              // The next page repeats the jobs that have the same received time as this page's last job.
              const WallTime last = page.jobs.back().status.received;
              const auto is_read_again = [last](const jobs::Job& job) { return job.status.received == last; };
              read_page(state, last,
                        kPageSize + static_cast<uint32_t>(std::ranges::count_if(page.jobs, is_read_again)));
            });
  }

  // Returns false if the search has ended.
  bool consider(const jobs::Status& job) {
    if (!job.id.text().starts_with(prefix_)) return true;
    if (found_.is_null() || json::text(found_, "id") == job.id.text()) {
      found_ = describe_(queue(), job);
      return true;
    }
    finish(Error{concat("both ", json::text(found_, "id"), " and ", job.id.text(), " start with ", prefix_)});
    return false;
  }

  Result<Json> make_result() override {
    if (!found_.is_null()) return with_warnings(std::move(found_), "another job may match in ");
    if (has_failures()) return Error{concat("cannot look for job ", prefix_, "... in ", describe_failures())};
    return Error{concat("there is no job ", prefix_, "... in ", scope())};
  }

  std::string prefix_;
  DescribeJob describe_;
  Json found_;
};

}  // namespace

std::string id_prefix_in(std::string_view text) {
  if (text.ends_with("...")) text.remove_suffix(3);
  const bool fits = text.size() >= telemetry::kShownIdDigits && text.size() < jobs::Id::kLength;
  return fits && std::ranges::all_of(text, [](char c) { return hex_value(c) >= 0; }) ? lowercase(text) : "";
}

ExecutorPtr find_job_by_prefix(JobCommandExecutor::Params params, std::string prefix, DescribeJob describe) {
  return std::make_shared<FindJobByPrefix>(std::move(params), std::move(prefix), describe);
}

}  // namespace proxyd::runner

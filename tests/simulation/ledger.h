#pragma once

#include <deque>
#include <map>
#include <string_view>

#include "simulation/message.h"
#include "simulation/request.h"
#include "simulation/response_checker.h"

namespace proxyd::sim {

// Records every request of a seed. The peers report what they see, and the ledger checks it.
class Ledger : Pinned {
 public:
  explicit Ledger(World& world) : world_(world) {}

  Request& open(const Peer* client, bool can_upgrade);

  // Servers call these as a request arrives.
  Request& check_request_head(const Message& message);
  void check_request_body(const Request& request, const Message& message, bool whole) const;

  // Clients call these. `response` is as much of the final response as has arrived, and `status` is 0 until
  // its head has.
  void check_response(Request& request, const Message& response, size_t status);
  void end(Request& request, Ending ending, const Message& response, size_t status = 0);
  void end_tunnel(Request& request, Ending ending);

  // Whether a response has begun to arrive and has not ended, for one client or for any.
  bool has_response_in_progress(const Peer* client = nullptr) const;
  // Counts "`event` during KIND" for each response in progress, of one client or of all.
  void count_during_responses(std::string_view event, const Peer* client = nullptr) const;
  // The checks that must wait until all peers have finished.
  void audit() const;

 private:
  void record_ending(Request& request, Ending ending, std::string_view error);

  World& world_;
  RequestGenerator generator_{world_};
  std::deque<Request> requests_;
  std::map<size_t, ResponseChecker> responses_;  // the responses in progress, by request ID
};

}  // namespace proxyd::sim

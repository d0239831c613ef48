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

  Request& open(const Peer* client, Ability ability);
  size_t request_count() const { return requests_.size(); }

  // Servers call these as a request arrives. One that will not act on the request only finds it.
  Request& find(const Message& message);
  Request& check_request_head(const Message& message, Protocol protocol);
  void check_request_body(const Request& request, const Message& message, bool whole) const;
  // An HTTP/2 server has spoilt a whole connection, and cannot know which requests are on their way to it.
  void note_malformed_connection() { has_malformed_connection_ = true; }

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
  void end_call(Request& request, Ending ending, const Message& response, size_t status);
  void record_ending(Request& request, Ending ending, std::string_view error);

  World& world_;
  RequestGenerator generator_{world_};
  std::deque<Request> requests_;
  std::map<size_t, ResponseChecker> responses_;  // the responses in progress, by request ID
  bool has_malformed_connection_ = false;
};

}  // namespace proxyd::sim

#pragma once

#include <deque>
#include <string>
#include <string_view>

#include "simulation/message.h"

namespace proxyd::sim {

enum class Ending : uint8_t {
  none,
  answered,   // a whole response, the backend's or proxyd's own
  aborted,    // the client could see that it got no whole response
  declined,   // the client was told that it would not be acted on
  abandoned,  // the client left
};

// What a request and its answer consist of, and how far they have come.
struct Request {
  bool is_head() const { return method == "HEAD"; }
  bool has_upload() const { return method == "POST" || method == "PUT"; }
  bool answer_has_body() const { return !is_head() && status != 204; }
  std::string target() const { return concat(is_streamed ? "/streamed/" : "/buffered/", id); }

  size_t id = 0;
  const void* client = nullptr;  // the connection that it came on
  std::string_view method;
  bool logs_in = false;  // by NTLM, so that the server's connection is that client's from then on
  bool is_streamed = false;
  size_t status = 0;
  std::string_view upload;  // no two requests have the same bytes in either of these
  std::string_view answer;

  bool sent_whole = false;
  bool answered_whole = false;  // by a server
  size_t times_seen = 0;        // likewise
  bool met_stray_text = false;  // a server sent what is not HTTP ahead of its answer
  bool was_cut_short = false;   // proxyd closed cleanly in mid-upload, on a server that had accepted it
  Ending ending = Ending::none;
  bool succeeded = false;  // the client has a server's whole answer
};

// Every request of a seed. The peers report what they see, and this holds proxyd to its promises.
class Ledger : Pinned {
 public:
  explicit Ledger(World& world) : world_(world) {}

  Request& open(const void* client);

  // For servers.
  Request& see_head(const Message& message);
  void see_body(const Request& request, const Message& message, bool whole) const;

  // For clients. `response` is as much as came of the final one.
  void end(Request& request, Ending ending, const Message& response, size_t status = 0);

  void audit() const;

 private:
  std::string_view make_body();
  void check_answer(const Request& request, const Message& response, size_t status, bool whole) const;

  World& world_;
  std::deque<Request> requests_;
  size_t bodies_ = 0;
};

}  // namespace proxyd::sim

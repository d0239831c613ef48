#pragma once

#include <deque>

#include "proxy/context.h"

namespace proxyd::proxy {

// Decides whether a connection that has been accepted is served. When there is no place, it waits briefly on
// the doorstep while one is made.
class Reception : Pinned {
 public:
  Reception(Context& context, Callback on_empty) : context_(context), on_empty_(on_empty) {}

  void greet(os::Fd socket, const std::shared_ptr<const ListenerState>& listener);
  bool has_doorstep() const { return !doorstep_.empty(); }

 private:
  struct Newcomer {
    Visitor visitor;
    int descriptor = -1;  // of its socket
    bool sends_proxy_header = false;
    Instant arrived;
    Instant next_request_for_room;
  };

  void let_in(Newcomer newcomer);
  void serve_doorstep();
  bool find_place(Newcomer& newcomer);

  Context& context_;
  Callback on_empty_;
  std::deque<Newcomer> doorstep_;
  bool search_failed_ = false;  // in this pass over the doorstep; a search costs system calls
  Timer retry_{Callback::to<&Reception::serve_doorstep>(this)};
};

}  // namespace proxyd::proxy

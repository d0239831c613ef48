#pragma once

#include <map>
#include <string>

#include "simulation/serial_server.h"

namespace proxyd::sim {

// The base of the FastCGI and uwsgi servers. It checks a request's variables, and that the connection
// carries that one request and is never left idle.
class CgiServer : public SerialServer {
 protected:
  CgiServer(World& world, Ledger& ledger, TcpEnd tcp, Protocol protocol);

  void add_variable(std::string_view name, std::string_view value);
  // Called after the last variable.
  void end_variables();
  bool has_variables() const { return has_variables_; }

 private:
  bool read_head() final { return has_variables_; }
  void on_request() final;
  bool may_be_reused() const final { return false; }

  // Returns an empty value if the variable is absent.
  std::string_view variable(std::string_view name) const;
  void watch_for_idleness(bool was_idle);

  std::map<std::string, std::string, std::less<>> variables_;
  bool has_variables_ = false;
};

}  // namespace proxyd::sim

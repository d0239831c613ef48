#include "simulation/cgi_server.h"

#include <algorithm>

namespace proxyd::sim {
namespace {

// This is well below the longest `keepalive` that a seed draws.
constexpr Duration kIdleCheckInterval = 200ms;
constexpr std::string_view kFieldPrefix = "HTTP_";

}  // namespace

CgiServer::CgiServer(World& world, Ledger& ledger, TcpEnd tcp, Protocol protocol)
    : SerialServer(world, ledger, std::move(tcp), protocol) {
  watch_for_idleness(/*was_idle=*/false);
}

void CgiServer::add_variable(std::string_view name, std::string_view value) {
  world_.require(!name.empty() && variables_.emplace(name, value).second, "variable '", name,
                 "' has no name or was sent twice");
}

std::string_view CgiServer::variable(std::string_view name) const {
  const auto found = variables_.find(name);
  return found != variables_.end() ? std::string_view(found->second) : "";
}

void CgiServer::end_variables() {
  has_variables_ = true;
  message_.first_line = request_line(variable("REQUEST_METHOD"), variable("REQUEST_URI"));
  if (const std::string_view length = variable("CONTENT_LENGTH"); !length.empty())
    message_.fields = field_line("content-length", length);
  for (const auto& [name, value] : variables_) {
    if (!name.starts_with(kFieldPrefix)) continue;
    std::string field = name.substr(kFieldPrefix.size());
    std::ranges::replace(field, '_', '-');
    message_.fields += field_line(field, value);
  }
}

void CgiServer::on_request() {
  const auto expect = [this](std::string_view name, std::string_view value) {
    world_.require(variable(name) == value, "request ", request_->id, " has ", name, " '", variable(name),
                   "', not '", value, "'");
  };
  const std::string_view target = request_->target;
  const size_t mark = target.find('?');
  expect("PATH_INFO", target.substr(0, mark));
  expect("QUERY_STRING", mark == kNowhere ? "" : target.substr(mark + 1));
  expect("SERVER_NAME", "example.test");
  expect("HTTP_TRANSFER_ENCODING", "");
  if (!request_->upload.empty() || variables_.contains("CONTENT_LENGTH"))
    expect("CONTENT_LENGTH", concat(request_->upload.size()));
  if (variables_.contains("HTTP_CONTENT_LENGTH")) expect("HTTP_CONTENT_LENGTH", variable("CONTENT_LENGTH"));
}

// Until a client has its response, proxyd may still be working through what it has read.
void CgiServer::watch_for_idleness(bool was_idle) {
  if (done_ || tcp_.is_closed_by_other_end() || tcp_.is_reset()) return;
  const bool is_idle = tcp_.bytes_arrived() == 0 || (is_exchange_over() && request_->ending != Ending::none);
  world_.require(!was_idle || !is_idle, "a FastCGI or uwsgi connection was left idle");
  world_.after(kIdleCheckInterval, [this, is_idle] { watch_for_idleness(is_idle); });
}

}  // namespace proxyd::sim

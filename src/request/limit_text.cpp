#include "request/limit_text.h"

#include "config/quantity.h"
#include "core/base/text.h"

namespace proxyd::request {
namespace {

std::string limit_text(uint32_t count) { return count == kUnlimited ? "" : concat(count); }
std::string limit_text(Duration time) { return time == kForever ? "" : config::format_duration(time); }

}  // namespace

// The text has the bytes too, for comparing with a body's size.
std::string limit_text(ByteSize size) {
  if (size == ByteSize::unlimited()) return {};
  const std::string text = config::format_size(size);
  return text.ends_with("iB") ? concat(text, " (", size.bytes, " bytes)") : concat(size.bytes, " bytes");
}

std::string limit_text(const config::Rate& rate, std::optional<uint32_t> burst) {
  return concat(rate.count, " in ", config::format_duration(rate.period), ", with a burst of ",
                burst.value_or(rate.one_seconds_worth()));
}

std::string limit_text(const config::Config& config, std::string_view setting) {
  const config::Clients& clients = config.clients;
  const config::PerIp& per_ip = clients.per_ip;
  if (setting == "clients.max_body") return limit_text(clients.max_body);
  if (setting == "clients.max_header") return limit_text(clients.max_header);
  if (setting == "clients.header_timeout") return limit_text(clients.header_timeout);
  if (setting == "clients.io_timeout") return limit_text(clients.io_timeout);
  if (setting == "clients.min_rate") return concat(clients.min_rate.bytes, " bytes a second");
  if (setting == "clients.per_ip.connections") return limit_text(per_ip.connections);
  if (setting == "clients.per_ip.requests") return limit_text(per_ip.requests);
  if (setting == "clients.per_ip.spool") return limit_text(per_ip.spool);
  if (setting == "clients.per_ip.rate" && per_ip.rate) return limit_text(*per_ip.rate, per_ip.burst);
  if (setting == "buffers.disk") return limit_text(config.buffers.disk);
  if (setting == "buffers.memory") return limit_text(config.buffers.memory);
  return {};
}

}  // namespace proxyd::request

#include "services/control/worker_protocol.h"

#include <nlohmann/json.hpp>
#include <type_traits>

#include "core/base/text.h"

namespace proxyd::control {
namespace {

constexpr size_t kMaxText = 4 * kKiB;

std::string printable(std::string_view text) {
  std::string result(text.substr(0, kMaxText));
  for (char& c : result) {
    if ((static_cast<unsigned char>(c) < ' ' && c != '\n') || c == '\x7f') c = '?';
  }
  return result;
}

// A message whose fields are still being written.
struct MessageBuilder {
  Json fields;
  std::shared_ptr<const std::string> payload;
  std::vector<os::SharedFd> descriptors;
};

Json attach(const os::SharedFd& fd, MessageBuilder& message) {
  if (!fd) return {};
  message.descriptors.push_back(fd);
  return message.descriptors.size() - 1;
}

os::SharedFd attached(const Json& index, const Message& message) {
  if (index.is_null() || json::count(index) >= message.descriptors.size()) return nullptr;
  return message.descriptors[json::count(index)];
}

// A path need not be UTF-8, so a name travels as a list of bytes.
Json attach(const std::vector<order::RouteLog>& logs, MessageBuilder& message) {
  Json list = Json::array();
  for (const order::RouteLog& log : logs) {
    list.push_back(Json::object(
        {{"name", std::vector<uint8_t>(log.name.begin(), log.name.end())}, {"fd", attach(log.fd, message)}}));
  }
  return list;
}

std::vector<order::RouteLog> route_logs_in(const Message& message) {
  std::vector<order::RouteLog> logs;
  for (const Json& item : json::items(*message.fields, "route_logs")) {
    logs.push_back({.fd = attached(json::field(item, "fd"), message)});
    for (const Json& byte : json::items(item, "name"))
      logs.back().name += static_cast<char>(json::count(byte));
  }
  return logs;
}

std::shared_ptr<const std::string> payload_of(const Message& message) {
  return message.payload ? message.payload : std::make_shared<const std::string>();
}

template <class T>
concept Empty = std::is_empty_v<T>;

void write(const Empty auto& /*value*/, MessageBuilder& /*message*/) {}
void read(Empty auto& /*value*/, const Message& /*message*/) {}

void write(const order::Prepare& value, MessageBuilder& message) {
  Json sockets = Json::array();
  for (const order::Socket& socket : value.sockets) {
    sockets.push_back(
        Json::object({{"id", socket.id}, {"listener", socket.listener}, {"fd", attach(socket.fd, message)}}));
  }
  message.fields["attempt"] = value.attempt;
  message.fields["generation"] = value.generation;
  message.fields["is_steward"] = value.runs_backend_monitor;
  message.fields["sockets"] = std::move(sockets);
  message.fields["access_log"] = attach(value.access_log, message);
  message.fields["error_log"] = attach(value.error_log, message);
  message.fields["route_logs"] = attach(value.route_logs, message);
  message.fields["spool_dir"] = attach(value.spool_dir, message);
  message.fields["cache_dir"] = attach(value.cache_dir, message);
  message.fields["door_outside"] = attach(value.runner_socket_client, message);
  message.fields["door_inside"] = attach(value.runner_socket_server, message);
  message.fields["jobs_dir"] = attach(value.jobs_dir, message);
  message.fields["certificates_dir"] = attach(value.certificates_dir, message);
  message.fields["descriptors"] = message.descriptors.size();
  message.payload = value.wire;
}

void read(order::Prepare& value, const Message& message) {
  const Json& fields = *message.fields;
  for (const Json& socket : json::items(fields, "sockets")) {
    value.sockets.push_back({json::count(socket, "id"), json::count(socket, "listener"),
                             attached(json::field(socket, "fd"), message)});
  }
  value.attempt = json::count(fields, "attempt");
  value.generation = json::count(fields, "generation");
  value.runs_backend_monitor = json::flag(fields, "is_steward");
  value.access_log = attached(json::field(fields, "access_log"), message);
  value.error_log = attached(json::field(fields, "error_log"), message);
  value.route_logs = route_logs_in(message);
  value.spool_dir = attached(json::field(fields, "spool_dir"), message);
  value.cache_dir = attached(json::field(fields, "cache_dir"), message);
  value.runner_socket_client = attached(json::field(fields, "door_outside"), message);
  value.runner_socket_server = attached(json::field(fields, "door_inside"), message);
  value.jobs_dir = attached(json::field(fields, "jobs_dir"), message);
  value.certificates_dir = attached(json::field(fields, "certificates_dir"), message);
  value.descriptors_lost = json::count(fields, "descriptors") != message.descriptors.size();
  value.wire = payload_of(message);
}

void write(const order::Commit& value, MessageBuilder& message) {
  message.fields["server_states"] = *value.server_states;
}

void read(order::Commit& value, const Message& message) {
  value = {json::share(json::field(*message.fields, "server_states"))};
}

void write(const order::Drain& value, MessageBuilder& message) {
  message.fields["idle_grace_ns"] = static_cast<uint64_t>(value.idle_grace.count());
  message.fields["inherited_sockets"] = value.inherited_sockets;
}

void read(order::Drain& value, const Message& message) {
  value.idle_grace = Duration(json::count(*message.fields, "idle_grace_ns"));
  for (const Json& id : json::items(*message.fields, "inherited_sockets"))
    value.inherited_sockets.push_back(json::count(id));
}

void write(const order::Query& value, MessageBuilder& message) {
  message.fields["id"] = value.id;
  message.fields["expiry_ns"] = static_cast<uint64_t>(value.expiry.time_since_epoch().count());
  message.fields["topic"] = value.topic;
  message.fields["details"] = *value.details;
}

void read(order::Query& value, const Message& message) {
  const Json& fields = *message.fields;
  value = {json::count(fields, "id"), Instant(Duration(json::count(fields, "expiry_ns"))),
           json::text(fields, "topic"), json::share(json::field(fields, "details"))};
}

void write(const order::Reopen& value, MessageBuilder& message) {
  message.fields["round"] = value.round;
  message.fields["access_log"] = attach(value.access_log, message);
  message.fields["error_log"] = attach(value.error_log, message);
  message.fields["route_logs"] = attach(value.route_logs, message);
  message.fields["descriptors"] = message.descriptors.size();
}

void read(order::Reopen& value, const Message& message) {
  const Json& fields = *message.fields;
  value = {json::count(fields, "round"), attached(json::field(fields, "access_log"), message),
           attached(json::field(fields, "error_log"), message), route_logs_in(message),
           json::count(fields, "descriptors") != message.descriptors.size()};
}

void write(const order::Folder& value, MessageBuilder& message) {
  message.fields["fd"] = attach(value.fd, message);
}
void read(order::Folder& value, const Message& message) {
  value = {attached(json::field(*message.fields, "fd"), message)};
}

void write(const order::Certificates& value, MessageBuilder& message) { message.payload = value.update; }
void read(order::Certificates& value, const Message& message) { value = {payload_of(message)}; }

void write(const order::CertificatesRelayed& value, MessageBuilder& message) {
  message.fields["count"] = value.count;
}
void read(order::CertificatesRelayed& value, const Message& message) {
  value = {json::count(*message.fields, "count")};
}

void write(const notice::Certificates& value, MessageBuilder& message) { message.payload = value.update; }
void read(notice::Certificates& value, const Message& message) { value = {payload_of(message)}; }

void write(const notice::Reopened& value, MessageBuilder& message) {
  message.fields["round"] = value.round;
  message.fields["failure"] = value.failure;
}

void read(notice::Reopened& value, const Message& message) {
  value = {json::count(*message.fields, "round"), printable(json::text(*message.fields, "failure"))};
}

void write(const notice::ReplacementWanted& value, MessageBuilder& message) {
  message.fields["reason"] = value.reason;
  message.fields["can_wait"] = value.can_wait;
}

void read(notice::ReplacementWanted& value, const Message& message) {
  value = {printable(json::text(*message.fields, "reason")), json::flag(*message.fields, "can_wait")};
}

void write(const notice::Answer& value, MessageBuilder& message) {
  message.fields["id"] = value.id;
  if (value.outcome) {
    message.fields["result"] = **value.outcome;
  } else {
    message.fields["error"] = printable(value.outcome.error().message);
  }
}

void read(notice::Answer& value, const Message& message) {
  const Json& fields = *message.fields;
  value = {json::count(fields, "id"), json::share(json::field(fields, "result"))};
  if (!json::field(fields, "error").is_null()) value.outcome = Error{printable(json::text(fields, "error"))};
}

void write(const notice::Started& value, MessageBuilder& message) {
  message.fields["io"] = name_of(value.io);
  message.fields["fallback_reason"] = printable(value.fallback_reason);
}

void read(notice::Started& value, const Message& message) {
  value = {io_named(json::text(*message.fields, "io")),
           printable(json::text(*message.fields, "fallback_reason"))};
}

void write(const notice::Prepared& value, MessageBuilder& message) {
  message.fields["attempt"] = value.attempt;
}
void read(notice::Prepared& value, const Message& message) {
  value = {json::count(*message.fields, "attempt")};
}

void write(const notice::Refused& value, MessageBuilder& message) {
  message.fields["attempt"] = value.attempt;
  message.fields["reason"] = printable(value.reason);
}

void read(notice::Refused& value, const Message& message) {
  value = {json::count(*message.fields, "attempt"), printable(json::text(*message.fields, "reason"))};
}

void write(const notice::Report& value, MessageBuilder& message) {
  message.fields["connections"] = value.connections;
  message.fields["lag_us"] = value.lag_us;
  message.fields["utilisation_percent"] = value.utilisation_percent;
  message.fields["slow_callbacks"] = value.slow_callbacks;
}
void read(notice::Report& value, const Message& message) {
  const Json& fields = *message.fields;
  value = {json::count(fields, "connections"), json::count(fields, "lag_us"),
           json::count(fields, "utilisation_percent"), json::count(fields, "slow_callbacks")};
}

void write(const notice::Stopped& value, MessageBuilder& message) {
  message.fields["closed"] = value.connections_closed;
}
void read(notice::Stopped& value, const Message& message) {
  value = {json::count(*message.fields, "closed")};
}

template <class Variant>
Message encode(const Variant& variant) {
  MessageBuilder message{Json::object({{"type", variant.index() + 1}})};
  std::visit([&message](const auto& value) { write(value, message); }, variant);
  return {json::share(std::move(message.fields)), std::move(message.payload), std::move(message.descriptors)};
}

template <class Variant, size_t Index = 0>
std::optional<Variant> decode(const Message& message) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    if (json::count(*message.fields, "type") != Index + 1) return decode<Variant, Index + 1>(message);
    std::optional<Variant> variant(std::in_place, std::in_place_index<Index>);
    read(std::get<Index>(*variant), message);
    return variant;
  }
}

}  // namespace

notice::Answer make_answer(uint64_t id, Result<Json> outcome) {
  if (!outcome) return {id, outcome.error()};
  return {id, json::share(std::move(*outcome))};
}

Message encode_order(const Order& order) { return encode(order); }
Message encode_notice(const Notice& notice) { return encode(notice); }
std::optional<Order> decode_order(const Message& message) { return decode<Order>(message); }
std::optional<Notice> decode_notice(const Message& message) { return decode<Notice>(message); }

config::Io io_named(std::string_view name) {
  if (name == name_of(config::Io::io_uring)) return config::Io::io_uring;
  return name == name_of(config::Io::epoll) ? config::Io::epoll : config::Io::automatic;
}

std::string_view name_of(config::Io io) {
  switch (io) {
    case config::Io::io_uring: return "io_uring";
    case config::Io::epoll: return "epoll";
    case config::Io::automatic: break;
  }
  return "auto";
}

}  // namespace proxyd::control

#include "services/control/worker_protocol.h"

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

Json attach(const os::SharedFd& fd, Message& message) {
  if (!fd) return {};
  message.descriptors.push_back(fd);
  return message.descriptors.size() - 1;
}

os::SharedFd attached(const Json& index, const Message& message) {
  if (index.is_null() || index.count() >= message.descriptors.size()) return nullptr;
  return message.descriptors[index.count()];
}

template <class T>
concept Empty = std::is_empty_v<T>;

void write(const Empty auto& /*value*/, Message& /*message*/) {}
void read(Empty auto& /*value*/, const Message& /*message*/) {}

void write(const order::Prepare& value, Message& message) {
  Json sockets = Json::array();
  for (const order::Socket& socket : value.sockets) {
    sockets.push(
        Json::object({{"id", socket.id}, {"listener", socket.listener}, {"fd", attach(socket.fd, message)}}));
  }
  message.fields.add("attempt", value.attempt);
  message.fields.add("generation", value.generation);
  message.fields.add("is_steward", value.runs_backend_monitor);
  message.fields.add("sockets", std::move(sockets));
  message.fields.add("access_log", attach(value.access_log, message));
  message.fields.add("error_log", attach(value.error_log, message));
  message.fields.add("spool_dir", attach(value.spool_dir, message));
  message.fields.add("door_outside", attach(value.runner_socket_client, message));
  message.fields.add("door_inside", attach(value.runner_socket_server, message));
  message.fields.add("jobs_dir", attach(value.jobs_dir, message));
  message.fields.add("descriptors", message.descriptors.size());
  message.payload = value.wire;
}

void read(order::Prepare& value, const Message& message) {
  const Json& fields = message.fields;
  for (const Json& socket : fields["sockets"].items()) {
    value.sockets.push_back(
        {socket["id"].count(), socket["listener"].count(), attached(socket["fd"], message)});
  }
  value.attempt = fields["attempt"].count();
  value.generation = fields["generation"].count();
  value.runs_backend_monitor = fields["is_steward"].flag();
  value.access_log = attached(fields["access_log"], message);
  value.error_log = attached(fields["error_log"], message);
  value.spool_dir = attached(fields["spool_dir"], message);
  value.runner_socket_client = attached(fields["door_outside"], message);
  value.runner_socket_server = attached(fields["door_inside"], message);
  value.jobs_dir = attached(fields["jobs_dir"], message);
  value.descriptors_lost = fields["descriptors"].count() != message.descriptors.size();
  value.wire = message.payload ? message.payload : std::make_shared<const std::string>();
}

void write(const order::Commit& value, Message& message) {
  message.fields.add("server_states", value.server_states);
}

void read(order::Commit& value, const Message& message) { value = {message.fields["server_states"]}; }

void write(const order::Drain& value, Message& message) {
  message.fields.add("idle_grace_ns", value.idle_grace.count());
  message.fields.add("inherited_sockets", Json::array_of(value.inherited_sockets));
}

void read(order::Drain& value, const Message& message) {
  value.idle_grace = Duration(message.fields["idle_grace_ns"].count());
  for (const Json& id : message.fields["inherited_sockets"].items())
    value.inherited_sockets.push_back(id.count());
}

void write(const order::Ask& value, Message& message) {
  message.fields.add("id", value.id);
  message.fields.add("expiry_ns", value.expiry.time_since_epoch().count());
  message.fields.add("topic", value.topic);
  message.fields.add("details", value.details);
}

void read(order::Ask& value, const Message& message) {
  const Json& fields = message.fields;
  value = {fields["id"].count(), Instant(Duration(fields["expiry_ns"].count())), fields["topic"].text(),
           fields["details"]};
}

void write(const order::Reopen& value, Message& message) {
  message.fields.add("round", value.round);
  message.fields.add("access_log", attach(value.access_log, message));
  message.fields.add("error_log", attach(value.error_log, message));
  message.fields.add("descriptors", message.descriptors.size());
}

void read(order::Reopen& value, const Message& message) {
  const Json& fields = message.fields;
  value = {fields["round"].count(), attached(fields["access_log"], message),
           attached(fields["error_log"], message),
           fields["descriptors"].count() != message.descriptors.size()};
}

void write(const order::SpoolDir& value, Message& message) {
  message.fields.add("fd", attach(value.fd, message));
}
void read(order::SpoolDir& value, const Message& message) {
  value = {attached(message.fields["fd"], message)};
}

void write(const notice::Reopened& value, Message& message) {
  message.fields.add("round", value.round);
  message.fields.add("failure", value.failure);
}

void read(notice::Reopened& value, const Message& message) {
  value = {message.fields["round"].count(), printable(message.fields["failure"].text())};
}

void write(const notice::Resigning& value, Message& message) {
  message.fields.add("reason", value.reason);
  message.fields.add("can_wait", value.can_wait);
}

void read(notice::Resigning& value, const Message& message) {
  value = {printable(message.fields["reason"].text()), message.fields["can_wait"].flag()};
}

void write(const notice::Answer& value, Message& message) {
  message.fields.add("id", value.id);
  if (!value.outcome) return message.fields.add("error", printable(value.outcome.error().message));
  message.fields.add("result", *value.outcome);
}

void read(notice::Answer& value, const Message& message) {
  const Json& fields = message.fields;
  value = {fields["id"].count(), fields["result"]};
  if (!fields["error"].is_null()) value.outcome = Error{printable(fields["error"].text())};
}

void write(const notice::Started& value, Message& message) {
  message.fields.add("io", name_of(value.io));
  message.fields.add("fallback_reason", printable(value.fallback_reason));
}

void read(notice::Started& value, const Message& message) {
  value = {io_named(message.fields["io"].text()), printable(message.fields["fallback_reason"].text())};
}

void write(const notice::Prepared& value, Message& message) { message.fields.add("attempt", value.attempt); }
void read(notice::Prepared& value, const Message& message) { value = {message.fields["attempt"].count()}; }

void write(const notice::Refused& value, Message& message) {
  message.fields.add("attempt", value.attempt);
  message.fields.add("reason", printable(value.reason));
}

void read(notice::Refused& value, const Message& message) {
  value = {message.fields["attempt"].count(), printable(message.fields["reason"].text())};
}

void write(const notice::Report& value, Message& message) {
  message.fields.add("connections", value.connections);
  message.fields.add("lag_us", value.lag_us);
  message.fields.add("utilisation_percent", value.utilisation_percent);
  message.fields.add("slow_callbacks", value.slow_callbacks);
}
void read(notice::Report& value, const Message& message) {
  const Json& fields = message.fields;
  value = {fields["connections"].count(), fields["lag_us"].count(), fields["utilisation_percent"].count(),
           fields["slow_callbacks"].count()};
}

void write(const notice::Stopped& value, Message& message) {
  message.fields.add("closed", value.connections_closed);
}
void read(notice::Stopped& value, const Message& message) { value = {message.fields["closed"].count()}; }

template <class Variant>
Message encode(const Variant& variant) {
  Message message{Json::object({{"type", variant.index() + 1}})};
  std::visit([&message](const auto& value) { write(value, message); }, variant);
  return message;
}

template <class Variant, size_t Index = 0>
std::optional<Variant> decode(const Message& message) {
  if constexpr (Index == std::variant_size_v<Variant>) {
    return std::nullopt;
  } else {
    if (message.fields["type"].count() != Index + 1) return decode<Variant, Index + 1>(message);
    std::optional<Variant> variant(std::in_place, std::in_place_index<Index>);
    read(std::get<Index>(*variant), message);
    return variant;
  }
}

}  // namespace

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

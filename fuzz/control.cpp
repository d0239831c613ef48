// The input is a run of frames, or the JSON of one message. Any split gives the same messages, each survives
// a round trip as whatever it can be read as, and text from a worker arrives printable.
#include <sys/socket.h>

#include <nlohmann/json.hpp>

#include "services/control/commands.h"
#include "services/control/job_command.h"
#include "services/control/worker_protocol.h"
#include "support/input.h"

namespace proxyd::fuzz {
namespace {

using namespace control;

constexpr MessageLimits kLimits{.bytes = 16 * kKiB, .descriptors = 300};

struct SocketPair {
  SocketPair() {
    std::array<int, 2> ends{};
    PROXYD_CHECK(socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK, 0, ends.data()) == 0);
    near.reset(ends[0]);
    far.reset(ends[1]);
  }

  os::Fd near;
  os::Fd far;
};

std::string text_of(const Message& message) {
  return json::dump(*message.fields) + '\n' + (message.payload ? *message.payload : "");
}

struct Received {
  std::vector<Message> messages;
  std::string transcript;  // of the messages, and then any error
};

Received receive(std::string_view bytes, size_t piece) {
  const SocketPair pair;
  FrameReader reader(kLimits);
  Received received;
  for (;;) {
    Result<std::optional<Message>> read = reader.read_from(pair.far.get());
    if (read && *read) {
      received.transcript += text_of(received.messages.emplace_back(std::move(**read)));
    } else if (read && !bytes.empty()) {
      const ssize_t sent = send(pair.near.get(), bytes.data(), std::min(piece, bytes.size()), 0);
      PROXYD_CHECK(sent > 0);
      bytes.remove_prefix(sent);
    } else {
      received.transcript += read.error().message;
      return received;
    }
  }
}

void check_framing(const Message& message) {
  if (text_of(message).size() > kLimits.bytes) return;
  const SocketPair pair;
  const Result<bool> written = FrameWriter(message).write_to(pair.near.get());
  PROXYD_CHECK(written && *written);
  FrameReader reader(kLimits);
  const Result<std::optional<Message>> read = reader.read_from(pair.far.get());
  PROXYD_CHECK(read && *read && text_of(**read) == text_of(message) && reader.is_between_frames());
}

template <class Decode, class Encode>
void check_round_trip(const Message& message, Decode decode, Encode encode) {
  const auto value = decode(message);
  if (!value) return;
  const Message sent = encode(*value);
  const auto again = decode(sent);
  PROXYD_CHECK(again && text_of(encode(*again)) == text_of(sent));
}

std::string text_in(const Notice& received) {
  if (const auto* started = std::get_if<notice::Started>(&received)) return started->fallback_reason;
  if (const auto* refused = std::get_if<notice::Refused>(&received)) return refused->reason;
  if (const auto* resigning = std::get_if<notice::ReplacementWanted>(&received)) return resigning->reason;
  if (const auto* reopened = std::get_if<notice::Reopened>(&received)) return reopened->failure;
  const auto* answer = std::get_if<notice::Answer>(&received);
  return answer != nullptr ? answer->outcome.error().message : "";
}

void check_message(Message message) {
  check_framing(message);
  // An order refers to descriptors by index, so it needs some.
  message.descriptors = {os::share({}), os::share({})};
  check_round_trip(message, decode_order, encode_order);
  check_round_trip(message, decode_notice, encode_notice);
  check_round_trip(message, decode_request, encode_request);
  check_round_trip(message, decode_reply, encode_reply);
  if (const std::optional<Notice> received = decode_notice(message))
    PROXYD_CHECK(!has_control(text_in(*received), "\n"));
  const Json details = JobCommand::from_json(json::field(*message.fields, "details")).to_json();
  PROXYD_CHECK(JobCommand::from_json(details).to_json() == details);
}

}  // namespace

void check_input(std::string_view bytes) {
  if (const std::optional<Json> fields = json::parse(bytes)) return check_message({json::share(*fields)});
  const Received received = receive(bytes, kAllAtOnce);
  for (const size_t piece : piece_sizes(bytes))
    PROXYD_CHECK(receive(bytes, piece).transcript == received.transcript);
  for (const Message& message : received.messages) check_message(message);
}

}  // namespace proxyd::fuzz

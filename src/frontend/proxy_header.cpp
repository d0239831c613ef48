#include "frontend/proxy_header.h"

#include <algorithm>
#include <array>
#include <limits>

#include "core/base/text.h"

namespace proxyd::frontend {
namespace {

using namespace std::string_view_literals;
using Outcome = ProxyHeader::Outcome;

constexpr ProxyHeader kIncomplete{.outcome = Outcome::incomplete};
constexpr ProxyHeader kMalformedHeader{.outcome = Outcome::malformed};

enum class Family : uint8_t { unspecified, v4, v6, unix_socket };

ProxyHeader without_client(size_t size) { return {.outcome = Outcome::complete, .size = size}; }

ProxyHeader with_client(size_t size, const os::IpAddress& client, uint16_t client_port,
                        uint16_t server_port) {
  // "::" is the unspecified address, and IpAddress would mistake it for a Unix socket peer.
  if (client.is_unix()) return without_client(size);
  return {.outcome = Outcome::complete,
          .size = size,
          .client = client,
          .server_port = server_port,
          .client_port = client_port};
}

// Whether `input` and `prefix` are equal over the length of the shorter.
bool may_start_with(std::string_view input, std::string_view prefix) {
  return prefix.starts_with(input.substr(0, prefix.size()));
}

std::optional<os::IpAddress> parse_address(std::string_view text, Family family) {
  const bool has_colon = text.find(':') != std::string_view::npos;
  return has_colon == (family == Family::v6) ? os::IpAddress::parse(text) : std::nullopt;
}

bool may_become_address(std::string_view text, Family family) {
  // Every prefix of a valid address is completed by one of these endings.
  constexpr std::array kEndings{""sv,    "0"sv,    ":"sv,     "::"sv,     ".0"sv,
                                "0.0"sv, ".0.0"sv, "0.0.0"sv, ".0.0.0"sv, "0.0.0.0"sv};
  return std::ranges::any_of(kEndings, [&](std::string_view ending) {
    return parse_address(concat(text, ending), family).has_value();
  });
}

std::optional<uint16_t> parse_port(std::string_view text) {
  const std::optional<uint64_t> port = parse_decimal(text);
  if (!port || *port > std::numeric_limits<uint16_t>::max()) return std::nullopt;
  if (text.size() > 1 && text.front() == '0') return std::nullopt;
  return static_cast<uint16_t>(*port);
}

// Reads the fields of a version 1 line. It stops at the first field that is incomplete or malformed.
class LineReader {
 public:
  explicit LineReader(std::string_view line) : rest_(line) {}

  Outcome outcome() const { return outcome_; }
  std::string_view rest() const { return rest_; }

  void expect(std::string_view text) {
    if (stopped()) return;
    if (!rest_.starts_with(text)) return stop(may_start_with(rest_, text));
    rest_.remove_prefix(text.size());
  }

  // Reads an address and the space after it.
  os::IpAddress address(Family family) {
    if (stopped()) return {};
    const bool ended = has(' ');
    const std::string_view text = take_until(rest_, ' ');
    const std::optional<os::IpAddress> parsed = parse_address(text, family);
    if (!ended || !parsed) stop(!ended && may_become_address(text, family));
    return parsed.value_or(os::IpAddress());
  }

  uint16_t port(char separator) {
    if (stopped()) return 0;
    const bool ended = has(separator);
    const std::string_view text = take_until(rest_, separator);
    const std::optional<uint16_t> parsed = parse_port(text);
    if (!ended || !parsed) stop(!ended && (parsed || text.empty()));
    return parsed.value_or(0);
  }

  void skip_to_line_end() { rest_.remove_prefix(std::min(rest_.find_first_of("\r\n"), rest_.size())); }

 private:
  bool has(char c) const { return rest_.find(c) != std::string_view::npos; }
  bool stopped() const { return outcome_ != Outcome::complete; }
  void stop(bool may_go_on) { outcome_ = may_go_on ? Outcome::incomplete : Outcome::malformed; }

  std::string_view rest_;
  Outcome outcome_ = Outcome::complete;
};

ProxyHeader parse_unknown_line(std::string_view line) {
  LineReader reader(line);
  reader.expect("PROXY UNKNOWN");
  if (reader.rest().starts_with(' ')) reader.skip_to_line_end();
  reader.expect("\r\n");
  if (reader.outcome() != Outcome::complete) return {.outcome = reader.outcome()};
  return without_client(line.size() - reader.rest().size());
}

ProxyHeader parse_tcp_line(std::string_view line) {
  const Family family = line.starts_with("PROXY TCP6") ? Family::v6 : Family::v4;
  LineReader reader(line);
  reader.expect(family == Family::v6 ? "PROXY TCP6 " : "PROXY TCP4 ");
  const os::IpAddress client = reader.address(family);
  reader.address(family);
  const uint16_t client_port = reader.port(' ');
  const uint16_t server_port = reader.port('\r');
  reader.expect("\n");
  if (reader.outcome() != Outcome::complete) return {.outcome = reader.outcome()};
  return with_client(line.size() - reader.rest().size(), client, client_port, server_port);
}

ProxyHeader parse_version_1(std::string_view input) {
  constexpr size_t kLongestLine = 107;
  const std::string_view line = input.substr(0, kLongestLine);
  const ProxyHeader header = line.starts_with("PROXY U") ? parse_unknown_line(line) : parse_tcp_line(line);
  return header.outcome == Outcome::incomplete && line.size() == kLongestLine ? kMalformedHeader : header;
}

// Version 2: the signature, version and command, family and transport, a length, and that many bytes.
constexpr std::string_view kSignature = "\r\n\r\n\0\r\nQUIT\n"sv;
constexpr size_t kCommandAt = 12;
constexpr size_t kProtocolAt = 13;
constexpr size_t kLengthAt = 14;
constexpr size_t kFixedSize = 16;
constexpr uint8_t kLocalCommand = 0x20;
constexpr uint8_t kProxyCommand = 0x21;
constexpr uint8_t kTcpOverV4 = 0x11;
constexpr uint8_t kTcpOverV6 = 0x21;
constexpr unsigned kLastTransport = 2;
constexpr std::array<size_t, 4> kAddressBlockSizes{0, 12, 36, 216};  // by Family

// Returns zero past the end. A zero never causes an early rejection in any field but the command.
uint8_t byte_at(std::string_view bytes, size_t at) { return at < bytes.size() ? bytes[at] : 0; }

uint16_t number_at(std::string_view bytes, size_t at) {
  return static_cast<uint16_t>(byte_at(bytes, at) << 8 | byte_at(bytes, at + 1));
}

// After the fixed part come both addresses, then both ports, the client's first.
ProxyHeader read_addresses(std::string_view header, Family family) {
  const size_t width = family == Family::v4 ? 4 : 16;
  os::IpAddress::Bytes bytes{};
  std::copy_n(header.begin() + kFixedSize, width, bytes.begin());
  const os::IpAddress client =
      family == Family::v4 ? os::IpAddress::from_v4(std::span(bytes).first<4>()) : os::IpAddress(bytes);
  const size_t ports = kFixedSize + 2 * width;
  return with_client(header.size(), client, number_at(header, ports),
                     number_at(header, ports + sizeof(uint16_t)));
}

ProxyHeader parse_version_2(std::string_view input) {
  if (input.size() <= kCommandAt) return kIncomplete;
  const uint8_t command = byte_at(input, kCommandAt);
  if (command != kLocalCommand && command != kProxyCommand) return kMalformedHeader;
  // With the LOCAL command, the protocol byte is ignored.
  const unsigned protocol = command == kProxyCommand ? byte_at(input, kProtocolAt) : 0;
  const unsigned family = protocol >> 4;
  if (family >= kAddressBlockSizes.size() || (protocol & 0xf) > kLastTransport) return kMalformedHeader;
  const size_t size = kFixedSize + number_at(input, kLengthAt);
  if (size > kLongestProxyHeader) return kMalformedHeader;
  if (input.size() < kFixedSize) return kIncomplete;
  if (size < kFixedSize + kAddressBlockSizes[family]) return kMalformedHeader;
  if (input.size() < size) return kIncomplete;
  if (protocol != kTcpOverV4 && protocol != kTcpOverV6) return without_client(size);
  return read_addresses(input.substr(0, size), static_cast<Family>(family));
}

}  // namespace

ProxyHeader parse_proxy_header(std::string_view input) {
  return may_start_with(input, kSignature) ? parse_version_2(input) : parse_version_1(input);
}

}  // namespace proxyd::frontend

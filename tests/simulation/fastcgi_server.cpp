#include "simulation/cgi_server.h"
#include "simulation/fastcgi_record.h"
#include "simulation/fastcgi_reply.h"

namespace proxyd::sim {
namespace {

using namespace std::string_view_literals;
using Type = FastcgiRecord::Type;

// Asks for the role of responder, and not to keep the connection.
constexpr std::string_view kBeginContent = "\0\1\0\0\0\0\0\0"sv;

// Reads the records of one request, and requires them in the order in which PHP-FPM does.
class FastcgiServer final : public CgiServer {
 public:
  FastcgiServer(World& world, Ledger& ledger, TcpEnd tcp)
      : CgiServer(world, ledger, std::move(tcp), Protocol::fastcgi) {}

 private:
  void take(std::string_view bytes) override {
    input_ += bytes;
    while (const std::optional<FastcgiRecord> record = FastcgiRecord::take_from(input_)) take_record(*record);
  }

  void take_record(const FastcgiRecord& record) {
    if (expected_ == Type::begin) request_id_ = record.request_id;
    world_.require(record.version == 1 && record.request_id == request_id_ && request_id_ != 0,
                   "a FastCGI record has the wrong version or request ID");
    world_.require(expected_.has_value(), "a FastCGI connection was used after its request");
    world_.require(record.type == expected_, "a FastCGI record of type ", static_cast<size_t>(record.type),
                   " is out of place");
    if (record.type == Type::begin) {
      world_.require(record.content == kBeginContent, "a FastCGI request has the wrong role or flags");
      expected_ = Type::params;
    } else if (record.type == Type::params) {
      take_params(record.content);
    } else {
      take_input(record.content);
    }
  }

  // PHP-FPM parses each record by itself, so no variable may span two.
  void take_params(std::string_view content) {
    if (content.empty()) {
      end_variables();
      expected_ = Type::input;
    }
    while (!content.empty()) {
      const size_t name_size = take_size(content);
      const size_t value_size = take_size(content);
      const std::string_view name = take_bytes(content, name_size);
      add_variable(name, take_bytes(content, value_size));
    }
  }

  size_t take_size(std::string_view& content) const {
    size_t size = static_cast<uint8_t>(take_bytes(content, 1)[0]);
    if (size < 128) return size;
    size -= 128;
    for (const char byte : take_bytes(content, 3)) size = 256 * size + static_cast<uint8_t>(byte);
    return size;
  }

  std::string_view take_bytes(std::string_view& content, size_t size) const {
    world_.require(size <= content.size(), "a FastCGI variable runs past its record");
    return std::exchange(content, content.substr(size)).substr(0, size);
  }

  void take_input(std::string_view content) {
    reader_.add(content);
    body_size_ += content.size();
    const size_t stated = message_.content_length().value_or(0);
    world_.require(content.empty() ? body_size_ == stated : body_size_ <= stated, "CONTENT_LENGTH is ",
                   stated, " for a body of ", body_size_, " bytes");
    if (content.empty()) expected_.reset();
  }

  bool is_body_terminated() const override { return !expected_; }
  Reply compose_reply() override { return compose_fastcgi_reply(world_, *request_, request_id_); }

  std::string input_;
  std::optional<Type> expected_ = Type::begin;  // empty once the request has ended
  size_t request_id_ = 0;
  size_t body_size_ = 0;
};

}  // namespace

std::unique_ptr<Server> make_fastcgi_server(World& world, Ledger& ledger, TcpEnd tcp) {
  return std::make_unique<FastcgiServer>(world, ledger, std::move(tcp));
}

}  // namespace proxyd::sim

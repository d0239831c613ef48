// Any split of a client's bytes gives the same requests, and what is written for a backend reads back as
// exactly one, equal, request.
#include <string>
#include <vector>

#include "base/check.h"
#include "http/target.h"
#include "http1/request_parser.h"
#include "http1/writer.h"

namespace proxyd {
namespace {

constexpr size_t kMaxHeader = 1024;

struct Seen {
  std::string_view fault;
  std::string forwarded_head;
  std::string body;
  std::string forwarded_end;
  bool chunked = false;
  bool whole = false;
  bool operator==(const Seen&) const = default;
};

class Reader {
 public:
  Reader(std::string_view bytes, size_t piece, size_t max_header)
      : rest_(bytes), piece_(piece), max_header_(max_header) {}

  std::vector<Seen> read_all() {
    std::vector<Seen> requests;
    while ((requests.empty() || requests.back().whole) && find_head()) requests.push_back(read_request());
    return requests;
  }

  bool used_everything() const { return rest_.empty() && input_.empty(); }

 private:
  bool receive() {
    const std::string_view piece = rest_.substr(0, piece_);
    input_.append(piece);
    rest_.remove_prefix(piece.size());
    return !piece.empty();
  }

  bool find_head() {
    while (!parser_.scan(input_, max_header_)) {
      if (!receive()) return false;
    }
    return true;
  }

  Seen read_request() {
    Arena arena;
    http::RequestHead head(arena);
    if (const http::Fault* fault = parser_.parse(input_, head).fault) return {.fault = fault->cause};
    check_target(head.target, arena);
    Chain out;
    http1::write_request_head(out, head, "default", true);
    Seen seen{.forwarded_head = out.to_string(),
              .chunked = http1::delimiter_of(head) == http1::Delimiter::chunks};
    read_body(head, seen);
    return seen;
  }

  void read_body(const http::RequestHead& head, Seen& seen) {
    http1::BodyDecoder decoder(http1::Sender::client, head.fields.arena());
    decoder.begin(http1::delimiter_of(head), head.framing, max_header_);
    while (!decoder.ended() && !decoder.malformed() && (!input_.empty() || receive())) {
      seen.body += decoder.decode(input_, piece_).view();
    }
    seen.whole = decoder.ended();
    Chain out;
    if (seen.whole) http1::write_end(out, decoder.trailers(), http1::delimiter_of(head));
    seen.forwarded_end = out.to_string();
  }

  static void check_target(std::string_view target, Arena& arena) {
    const std::optional<http::Target> once = http::normalize_target(target, arena);
    if (!once) return;
    const std::optional<http::Target> twice = http::normalize_target(once->forwarded, arena);
    PROXYD_CHECK(twice && twice->forwarded == once->forwarded && twice->path == once->path);
    PROXYD_CHECK(once->path.find("/../") == std::string_view::npos &&
                 once->path.find("//") == std::string_view::npos);
  }

  std::string_view rest_;
  size_t piece_;
  size_t max_header_;
  Slice input_;
  http1::RequestParser parser_;
};

void check_round_trip(const Seen& request) {
  Chain out;
  out.append(request.forwarded_head);
  http1::write_data(out, Slice::copy_of(request.body),
                    request.chunked ? http1::Delimiter::chunks : http1::Delimiter::length);
  out.append(request.forwarded_end);
  const std::string bytes = out.to_string();
  Reader reader(bytes, bytes.size(), 4 * kMaxHeader);
  PROXYD_CHECK(reader.read_all() == std::vector{request} && reader.used_everything());
}

}  // namespace
}  // namespace proxyd

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace proxyd;
  const std::string_view bytes(reinterpret_cast<const char*>(data), size);
  const std::vector<Seen> requests = Reader(bytes, size + 1, kMaxHeader).read_all();
  for (const size_t piece : {size_t{1}, size % 23 + 2})
    PROXYD_CHECK(Reader(bytes, piece, kMaxHeader).read_all() == requests);
  for (const Seen& request : requests) {
    if (request.whole) check_round_trip(request);
  }
  return 0;
}
